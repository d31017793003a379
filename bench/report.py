"""Turns a comparison's results into Markdown: times, shares of the ceilings, and the targets."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from common import Result, Shape, markdown_table

# The groups of results: a title, a kind of work and a pass.
SECTIONS = (
    ("Prefill, forward", "prefill", "forward"),
    ("Prefill, backward", "prefill", "backward"),
    ("Decode, one token", "decode", "forward"),
    ("Decode, a draft", "draft", "forward"),
)
BEST_GGML = "ggml-best"
KV_TYPES = ("q8_0", "q4_0")  # A peer's name ends in one of these if its cache is quantised.


class Target(NamedTuple):
    """Least ratios of our speed to a peer's: the geometric mean, and on the worst shape."""

    section: int
    ours: str
    theirs: str
    mean: float
    worst: float


TARGETS = (
    Target(0, "vkattn", "torch-fa2", 1.0, 0.82),
    Target(0, "vkattn", BEST_GGML, 2.0, 1.4),
    Target(1, "vkattn", "torch-fa2", 0.93, 0.75),
    Target(2, "vkattn", "torch-fa2", 1.03, 0.98),
    Target(2, "vkattn", BEST_GGML, 1.35, 1.3),
    Target(3, "vkattn", "torch-fa2", 1.0, 0),
    Target(3, "vkattn", BEST_GGML, 1.0, 0),
    Target(0, "vkattn-matrix-shared", "ggml-cm1", 2.97, 1.39),
    Target(0, "vkattn-portable", "ggml-scalar", 1.64, 1.0),
    *(Target(2, f"vkattn-{kind}", f"{BEST_GGML}-{kind}", 1.3, 1.3) for kind in KV_TYPES),
    *(Target(section, "vkattn-bf16", "vkattn", 1 / 1.05, 0) for section in range(3)),
    *(Target(section, "vkattn-bf16-on-f16", "vkattn", 1 / 1.15, 0) for section in range(3)),
)


class Comparison:
    def __init__(
        self, shapes: Sequence[Shape], results: Iterable[Result], ceilings: Mapping[str, float]
    ) -> None:
        self.shapes = shapes
        self.ceilings = ceilings
        self.times: dict[tuple[str, str, str], float] = {}
        for peer, shape, direction, microseconds, _ in results:
            if not 0 < microseconds < math.inf:
                continue
            self.times[peer, shape, direction] = microseconds
            if peer.startswith("ggml-"):
                best = ("-".join([BEST_GGML, *peer.split("-")[2:]]), shape, direction)
                self.times[best] = min(microseconds, self.times.get(best, math.inf))

    def section(self, peer: str, index: int) -> dict[Shape, float]:
        """A peer's microseconds on the shapes of a section that it could run."""
        _, kind, direction = SECTIONS[index]
        keys = {
            shape: (peer, shape.name, direction) for shape in self.shapes if shape.work() == kind
        }
        return {shape: self.times[key] for shape, key in keys.items() if key in self.times}

    def rates(self, peer: str, index: int) -> dict[Shape, float]:
        """Bytes a second in decode, which memory bounds; otherwise operations a second."""
        _, kind, direction = SECTIONS[index]
        return {
            shape: (shape.flops(direction) if kind == "prefill" else shape.forward_bytes())
            / (time * 1e-6)
            for shape, time in self.section(peer, index).items()
        }

    def ceiling(self, index: int) -> float | None:
        return self.ceilings.get(
            "matrix_flops" if SECTIONS[index][1] == "prefill" else "memory_bytes"
        )

    def times_table(self, index: int) -> str:
        everyone = dict.fromkeys(
            peer for peer, _, _ in self.times if not peer.startswith(BEST_GGML)
        )
        peers = [peer for peer in everyone if self.section(peer, index)]
        ceiling = self.ceiling(index)

        def cell(peer: str, shape: Shape) -> str:
            time = self.section(peer, index).get(shape)
            if time is None:
                return "-"
            if peer.endswith(KV_TYPES):  # The rates count fp16's bytes.
                return f"{time:.1f}"
            share = f" ({self.rates(peer, index)[shape] / ceiling:.0%})" if ceiling else ""
            return f"{time:.1f}{share}"

        shapes = [shape for shape in self.shapes if shape.work() == SECTIONS[index][1]]
        rows = ([shape.name, *(cell(peer, shape) for peer in peers)] for shape in shapes)
        return markdown_table([SECTIONS[index][0], *peers], rows) if peers else ""

    def target_row(self, target: Target) -> list[str] | None:
        ours, theirs = (self.section(peer, target.section) for peer in (target.ours, target.theirs))
        if not ours or not theirs:
            return None
        start = [SECTIONS[target.section][0], target.ours, target.theirs]
        if missing := [shape.name for shape in theirs if shape not in ours]:
            return [*start, "-", f"no result for {', '.join(missing)}", "missed"]
        ratios = {shape.name: time / ours[shape] for shape, time in theirs.items()}
        mean = statistics.geometric_mean(ratios.values())
        worst = min(ratios, key=ratios.__getitem__)
        met = mean >= target.mean and ratios[worst] >= target.worst
        least = f" ({target.worst:.2f})" if target.worst else ""
        return [
            *start,
            f"{mean:.2f} ({target.mean:.2f})",
            f"{ratios[worst]:.2f}{least} on {worst}",
            "met" if met else "missed",
        ]

    def markdown(self) -> str:
        units = {
            "vector_flops": "TFLOP/s in fp32",
            "matrix_flops": "TFLOP/s on the matrix units",
            "memory_bytes": "TB/s from memory",
        }
        found = [f"{value / 1e12:.3g} {units[name]}" for name, value in self.ceilings.items()]
        heading = ["Work", "Ours", "Against", "Mean speed (target)", "Worst shape (target)", ""]
        targets = list(filter(None, map(self.target_row, TARGETS)))
        parts = [
            f"Ceilings: {', '.join(found) or 'not measured'}.\n",
            "Microseconds, and the share of the ceiling (matrices; in decode, memory):\n",
            *map(self.times_table, range(len(SECTIONS))),
            markdown_table(heading, targets) if targets else "",
        ]
        return "\n".join(filter(None, parts))
