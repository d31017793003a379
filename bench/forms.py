"""Time calls in the forms that programs send, each as a ratio to the plain call that it stands for.

Every pre-pass is included, and every result is checked. It fails if a ratio misses its target.
"""

from __future__ import annotations

import argparse
import functools
import math
import sys
from typing import NamedTuple

import common

FULL, CAUSAL = "--shape 1,32,32,4096,4096,128,0", "--shape 1,32,32,4096,4096,128,1"
VIDEO, DECODE = "wan-480p", "llama3-decode-32k"
ROUNDED = "--dtype fp32 --kv-dtype fp16 --compute-dtype fp16"


class Form(NamedTuple):
    name: str
    against: str
    call: str  # Arguments of `vkattn bench`,
    plain_call: str  # and those of the call that it is compared with.
    target: float | None  # The highest ratio of their times on an H100 or H200.
    passes: str = "forward"


def masked(
    name: str, mask: str, target: float | None, shape: str = FULL, passes: str = "forward"
) -> Form:
    return Form(name, "no mask", f"{shape} --mask {mask}", shape, target, passes)


def quantised(work: str, kind: str, target: float | None, shape: str) -> Form:
    return Form(f"{work} from {kind}", "fp16", f"{shape} --kv-dtype {kind}", shape, target)


FORMS = [
    Form("Causal as a boolean mask", "the flag", f"{FULL} --mask causal", CAUSAL, 1.25),
    Form("Causal as a mask of -inf", "the flag", f"{FULL} --mask causal-inf", CAUSAL, 1.3),
    Form("Causal as the lowest value", "the flag", f"{FULL} --mask causal-lowest", CAUSAL, 1.4),
    masked("Key padding as an additive mask", "padding", 1.05),
    masked("A dense bias for each head", "bias", 1.45),
    Form("fp32 Q, rounded, with fp16 K and V", "all fp16", f"{FULL} {ROUNDED}", FULL, 1.1),
    Form("Head size 100", "head size 128", FULL.replace(",128,", ",100,"), FULL, 1.4),
    masked("Both passes, causal as a mask of -inf", "causal-inf", 0.7, passes="both"),
    masked("Decode with a mask of -inf", "causal-inf", None, DECODE),
    quantised("Decode", "q8_0", 0.75, DECODE),
    quantised("Decode", "q4_0", None, DECODE),
    quantised("Prefill", "q8_0", 1.15, FULL),
    quantised("Prefill", "q4_0", 1.15, FULL),
    masked("All blocks kept", "all-blocks", 1.05, VIDEO),
    masked("All blocks kept, backward", "all-blocks", 1.05, VIDEO, "backward"),
    masked("A tenth of the blocks", "tenth-blocks", 1 / 7, VIDEO),
    masked("A tenth of the blocks, backward", "tenth-blocks", 1 / 6, VIDEO, "backward"),
    masked("A tenth of the blocks, in very unequal rows", "uneven-blocks", None, VIDEO),
]


@functools.cache
def microseconds(call: str, passes: str, *more: str) -> float:
    """NaN if a run failed or was wrong."""
    results = common.bench(*call.split(), "--pass", passes, *more)
    expected = 2 if passes == "both" else 1
    return sum(result.microseconds for result in results) if len(results) == expected else math.nan


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other options go to vkattn bench."
    )
    parser.add_argument(
        "--only", default="", metavar="TEXT", help="the forms with this in the name"
    )
    options, more = parser.parse_known_args()
    forms = [form for form in FORMS if options.only.lower() in form.name.lower()]
    if not forms:
        parser.error(f"no form's name has {options.only!r} in it")
    common.hold_clocks()
    rows, missed = [], False
    for form in forms:
        time = microseconds(form.call, form.passes, *more)
        ratio = time / microseconds(form.plain_call, form.passes, *more)
        is_met = ratio <= (form.target or math.inf)
        missed = missed or not is_met
        target = f"{form.target:.3g}" if form.target else ""
        figures = f"{time:.0f}", f"{ratio:.3f}" + ("" if is_met else " MISSED"), target
        rows.append([form.name, form.against, *figures])
    heading = ["Form", "Against", "Microseconds", "Ratio", "At most"]
    print(common.markdown_table(heading, rows), end="")
    sys.exit(missed)


if __name__ == "__main__":
    main()
