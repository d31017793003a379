"""Draws a comparison as the README's chart."""

from __future__ import annotations

from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from report import BEST_GGML, SECTIONS, Comparison

SERIES = (
    ("vkattn", "vkattn (Vulkan)", "#c8372d"),
    ("torch-fa2", "FlashAttention-2 (CUDA)", "#5b7fa6"),
    (BEST_GGML, "ggml, best of {ggml_paths} (Vulkan)", "#b5b5b5"),
)


def draw_section(axes: Axes, comparison: Comparison, index: int) -> None:
    title, kind, _ = SECTIONS[index]
    shapes = list(comparison.section("vkattn", index))
    series = [entry for entry in SERIES if comparison.section(entry[0], index)]
    unit, size = ("TFLOP/s", 1e12) if kind == "prefill" else ("GB/s", 1e9)
    thickness = 0.8 / len(series)
    peers = {peer for peer, _, _ in comparison.times if peer.startswith("ggml-")}
    ggml_paths = ", ".join(sorted({peer.split("-")[1] for peer in peers} - {"best"}))
    for place, (peer, label, colour) in enumerate(series):
        rates = comparison.rates(peer, index)
        values = [rates.get(shape, 0) / size for shape in shapes]
        middles = [row - 0.4 + (place + 0.5) * thickness for row in range(len(shapes))]
        name = label.format(ggml_paths=ggml_paths)
        bars = axes.barh(middles, values, thickness, label=name, color=colour)
        labels = [f"{value:.0f}" if value else "cannot run" for value in values]
        axes.bar_label(bars, labels, padding=2, fontsize=7)
    axes.set_yticks(range(len(shapes)), [shape.name for shape in shapes])
    axes.set_ylim(len(shapes) - 0.5, -0.5)
    axes.margins(x=0.12)
    axes.set_title(f"{title}, {unit}", loc="left", fontsize=10, fontweight="bold")
    axes.tick_params(length=0, labelbottom=False, labelsize=9)
    axes.spines[["top", "right", "bottom"]].set_visible(False)


def draw(comparison: Comparison, device: str, path: Path) -> None:
    figure = Figure(figsize=(10, 7.5), layout="constrained", facecolor="white")
    grid = figure.add_gridspec(3, 2, height_ratios=(9, 3, 1))
    for index, place in enumerate((grid[:, 0], grid[0, 1], grid[1, 1], grid[2, 1])):
        if comparison.section("vkattn", index):
            draw_section(figure.add_subplot(place), comparison, index)
    figure.suptitle(f"Attention in fp16 on {device}: longer is faster")
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=3, frameon=False)
    # The same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "vkattn", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
