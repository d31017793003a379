"""Not the SageAttention project: another name for vkattn.sageattention, which does not quantise."""

import sys

from vkattn import sageattention as core
from vkattn.sageattention import *  # noqa: F403

__version__ = "2.2.0"

sys.modules["sageattention.core"] = core
