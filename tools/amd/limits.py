"""What the pipelines must keep to on AMD's GPUs."""

from collections.abc import Iterator
from typing import NamedTuple

ARCHITECTURES = {
    "navi31": "rdna3",
    "navi33": "rdna3",
    "strix1": "rdna3",
    "gfx1201": "rdna4",
    "navi21": "rdna2",
    "raphael_mendocino": "rdna2",
    "vega10": "rdna2",
}
SHARED_MEMORY = 32 * 1024  # All that AMD's Windows driver offers.
LEAST_SUBGROUPS = 4


class Pipeline(NamedTuple):
    """One row of the table."""

    gpu: str
    kernel: str
    dtype: str
    head_dim: int
    path: str
    vgprs: int
    spilled_vgprs: int
    lds_bytes: int
    has_wmma: bool  # In the main loop.
    short_loads: int  # Of two bytes from shared memory, in the main loop.
    truncations: int  # In the whole kernel.
    scratch_bytes: int
    wave: int
    subgroups: int  # On each SIMD.
    rows: int  # That a workgroup holds.
    variant: str
    architecture: str
    tiles: str


def broken_limits(p: Pipeline, asked_path: str) -> Iterator[str]:
    has_units = ARCHITECTURES[p.gpu] != "rdna2"
    on_matrices = has_units and asked_path != "portable" and p.dtype != "fp32"
    best_path = "matrix" if asked_path == "auto" else asked_path
    is_forward = not p.kernel.startswith("backward")

    if p.architecture != ARCHITECTURES[p.gpu]:
        yield f"takes the {p.architecture} table"
    if p.path != (best_path if on_matrices else "portable"):
        yield f"takes the {p.path} path"
    if on_matrices and not p.has_wmma:
        yield "has no v_wmma in its main loop"
    if (p.spilled_vgprs or p.scratch_bytes) and (
        p.head_dim <= (512 if is_forward else 128) or not has_units
    ):
        yield f"spills {p.spilled_vgprs} registers, with {p.scratch_bytes} bytes of scratch"
    if p.truncations:
        yield f"has {p.truncations} truncating conversions"
    if p.lds_bytes > SHARED_MEMORY:
        yield f"uses {p.lds_bytes} bytes of shared memory"
    if on_matrices and p.short_loads:
        yield f"has {p.short_loads} two-byte shared loads in its main loop"
    if p.gpu not in ("navi31", "gfx1201") or not on_matrices or p.head_dim > 128:
        return
    if p.kernel.startswith("forward") and p.subgroups < LEAST_SUBGROUPS:
        yield f"fits only {p.subgroups} subgroups on a SIMD"
