"""Not the FlashAttention project: vkattn.flash_attn, and what programs expect to find beside it."""

import os
import sys

from flash_attn import _extension
from vkattn.flash_attn import *  # noqa: F403
from vkattn.flash_attn import bert_padding, flash_attn_interface, layers
from vkattn.flash_attn.layers import rotary

# No local label, as in flash-attn's own wheels: programs call int() on the three parts.
__version__ = "2.8.4"

# xformers before 0.0.33 fails to import beside a version this new, unless this is set.
os.environ.setdefault("XFORMERS_IGNORE_FLASH_VERSION_CHECK", "1")

vars(flash_attn_interface)["flash_attn_gpu"] = _extension

for _module in (bert_padding, flash_attn_interface, layers, rotary):
    sys.modules[_module.__name__.removeprefix("vkattn.")] = _module
