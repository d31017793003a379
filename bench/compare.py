"""Run vkattn, ggml's Vulkan paths and PyTorch's kernels side by side, and draw the chart.

Writes results.csv, device.json, report.md and chart.svg. A peer that cannot run is left out, with
the reason.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import common
from common import Result
from report import KV_TYPES, Comparison

HERE = Path(__file__).resolve().parent

OURS = {
    "vkattn": (),
    "vkattn-bf16": ("--dtype=bf16",),
    "vkattn-bf16-on-f16": ("--dtype=bf16", "--bf16-on-f16"),
    "vkattn-matrix-shared": ("--path=matrix-shared", "--pass=forward"),
    "vkattn-portable": ("--path=portable", "--pass=forward"),
}
USUAL_PEERS = (*OURS, "ggml-cm2", "ggml-cm1", "ggml-scalar", "torch-fa2", "torch-cudnn")

# On a quantised cache, with Q and O in fp32 as ggml has them.
QUANTISED = {
    f"vkattn-{kind}": (f"--kv-dtype={kind}", "--dtype=fp32", "--compute-dtype=fp16")
    for kind in KV_TYPES
}
QUANTISED_GGML = [f"ggml-{path}-{kind}" for kind in KV_TYPES for path in ("cm2", "cm1", "scalar")]
ALL_PEERS = (*USUAL_PEERS, "torch-efficient", *QUANTISED, *QUANTISED_GGML)


def run_script(name: str, *arguments: str) -> list[Result]:
    return common.parse_results(common.run([sys.executable, str(HERE / name), *arguments]))


def measure(options: argparse.Namespace, peers: Sequence[str]) -> Iterator[Result]:
    # With the clocks held up, there is little to warm.
    timing = [f"--time={options.time}", *(["--warm-up=0.02"] if common.hold_clocks() else [])]
    for peer in peers:
        family, _, variant = peer.partition("-")
        if family != "torch":
            print(f"timing {peer}", file=sys.stderr)
        if family == "vkattn":
            found = common.bench(*(OURS | QUANTISED)[peer], *timing, *options.shapes)
            yield from (result._replace(peer=peer) for result in found)
        elif family == "ggml":
            fetch = [str(HERE.parent / "tools" / "fetch"), "ggml"]
            options.ggml = options.ggml or common.run(fetch).strip()
            if options.ggml:
                path, *kinds = variant.split("-")
                cache = [f"--kv-dtype={kind}" for kind in kinds]
                yield from run_script("ggml_peer.py", *cache, options.ggml, path, *options.shapes)
    if kernels := [peer.replace("torch-", "--kernel=") for peer in peers if "torch-" in peer]:
        print("timing PyTorch", file=sys.stderr)
        yield from run_script("torch_peer.py", *kernels, *options.shapes)


def describe_device() -> dict[str, object]:
    info = common.run(["vkattn", "info"])
    found = re.search(r"^device \d+: (.*?)  \[in use\]\n.*\n +driver: +(.*)", info, re.MULTILINE)
    if not found:
        sys.exit(1)
    ceilings = common.read_quantities(["vkattn", "ceilings"])
    return {"name": found[1], "driver": found[2], "ceilings": ceilings}


def write_report(folder: Path) -> None:
    device = json.loads((folder / "device.json").read_text(encoding="utf-8"))
    results = common.parse_results((folder / "results.csv").read_text(encoding="utf-8"))
    comparison = Comparison(common.list_shapes(device["shapes"]), results, device["ceilings"])
    text = f"{device['name']}, with {device['driver']}.\n\n{comparison.markdown()}"
    (folder / "report.md").write_text(text, encoding="utf-8")
    print(text)
    if not any(result.peer == "vkattn" for result in results):
        return
    if importlib.util.find_spec("matplotlib"):
        importlib.import_module("chart").draw(comparison, device["name"], folder / "chart.svg")
    else:
        print("For the chart, install matplotlib and add --report-only.", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", help="as for `vkattn bench`; default: all built in")
    parser.add_argument("--peer", choices=ALL_PEERS, action="append", help="run only these")
    parser.add_argument("--output", type=Path, default=HERE.parent / "build" / "comparison")
    parser.add_argument("--ggml", help="the folder with ggml's libraries; default: fetch Debian's")
    parser.add_argument("--time", type=float, default=0.05, help="seconds for each vkattn case")
    parser.add_argument("--report-only", action="store_true", help="reuse the output's results")
    options = parser.parse_args()
    folder: Path = options.output
    if options.report_only and not (folder / "results.csv").exists():
        parser.error(f"{folder} has no results.csv")
    if not options.report_only:
        os.environ["VKATTN_NO_PROFILE"] = os.environ.get("VKATTN_NO_PROFILE", "1")
        common.list_shapes(options.shapes)  # Refuses a wrong one before anything is timed.
        folder.mkdir(parents=True, exist_ok=True)
        device = {**describe_device(), "shapes": options.shapes}
        results = common.format_results(measure(options, options.peer or USUAL_PEERS))
        (folder / "device.json").write_text(json.dumps(device, indent=2) + "\n", encoding="utf-8")
        (folder / "results.csv").write_text(results, encoding="utf-8")
    write_report(folder)


if __name__ == "__main__":
    main()
