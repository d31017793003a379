"""Runs a program with and without the switch."""

import re
import warnings

import torch
from torch.utils._pytree import tree_leaves

import vkattn
from reference import normal
from vkattn.torch import patch_sdpa

# Most tests of the switch keep to this head size and to fp32, and so share their pipelines.
HEAD_SIZE = 8


def qkv(leading=(1, 2), dtype=torch.float32, **options):
    return [normal(*leading, n, HEAD_SIZE, dtype=dtype, **options) for n in (20, 24, 24)]


def under_the_switch(program):
    """The program's result, vkattn's calls, and its warnings."""
    with patch_sdpa(), vkattn.trace() as calls, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", vkattn.VkattnWarning)
        result = program()
    messages = [str(each.message) for each in caught if each.category is vkattn.VkattnWarning]
    return result, calls, [message for message in messages if "runs on the CPU" not in message]


def same_under_the_switch(program, reason=None):
    """The results agree, and vkattn served the program, or else said once why it did not."""
    wanted = program()
    found, calls, messages = under_the_switch(program)
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-5, equal_nan=True)
    assert list(map(type, tree_leaves(found))) == list(map(type, tree_leaves(wanted)))
    if reason is None:
        assert calls
        assert not messages
    else:
        assert len(messages) == 1
        assert re.search(reason, messages[0])
    return found
