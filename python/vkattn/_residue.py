"""Lets an LSE carry its residue, what rounding took from it, from `attention` to `merge`.

Under a bias such as -1e30, one float32 cannot hold both the largest score and the logarithm of the
sum, and a merge needs both. The residue is tied to the LSE's memory, so views keep it and copies
lose it. `vkattn.torch` does the same for tensors.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkattn._errors import warn_once

Floats = NDArray[np.float32]

# No residue is a larger share of its LSE. One that is belongs to a value since overwritten.
MOST_SHARE = 2.0**-23
# From here on, rounding an LSE can move its part's weight by more than a bfloat16 can.
_LARGE_LSE = 2.0**17


class _Both(np.ndarray[Any, np.dtype[np.float32]]):
    """Owns an LSE and, right after it, the residue."""


def empty_lse(shape: Sequence[int]) -> tuple[Floats, Floats]:
    """An LSE, and the residue that `carried_by` will find for it."""
    lse, residue = np.asarray(_Both((2, *shape), np.float32))
    return lse, residue


def carried_by(lse: Floats) -> Floats | None:
    owner = lse.base
    while isinstance(owner, np.ndarray) and not isinstance(owner, _Both):
        owner = owner.base
    if not isinstance(owner, _Both) or lse.size == 0:
        return None
    offset = lse.ctypes.data - owner.ctypes.data + owner.nbytes // 2
    residue: Floats = np.ndarray(lse.shape, np.float32, owner, offset, lse.strides)
    return np.where(np.abs(residue) <= MOST_SHARE * np.abs(lse), residue, np.float32(0))


def warn_if_missed(lses: Sequence[Floats]) -> None:
    """For a merge of parts, some without residues: warns if those would have mattered."""
    if len(lses) < 2:
        return
    second, first = np.sort(np.stack(lses), axis=0)[-2:].astype(np.float64)
    large = np.isfinite(second) & (np.abs(first) >= _LARGE_LSE)
    # A part that is e^20 times lighter than the heaviest adds nothing.
    if (first[large] - second[large] < 20 + MOST_SHARE * np.abs(first[large])).any():
        warn_once(
            "merge cannot weigh the parts of some rows rightly: their LSEs are huge, and are "
            "copies, which have lost the residue. Pass the LSEs as attention returned them"
        )
