"""What the benchmark scripts share: shapes, results, and running the programs on PATH."""

from __future__ import annotations

import csv
import ctypes
import io
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

COLUMNS = ("peer", "shape", "pass", "microseconds", "error")


class Shape(NamedTuple):
    name: str
    kind: str  # "prefill" or "decode"
    batch: int
    q_heads: int
    kv_heads: int
    q_len: int
    k_len: int
    head_size: int
    causal: int

    def work(self) -> str:
        """Its kind, or "draft" for a decode of several tokens, which peers serve differently."""
        return "draft" if self.kind == "decode" and self.q_len > 1 else self.kind

    def flops(self, direction: str) -> float:
        """Two products in forward and five in backward, over the pairs that are seen."""
        pairs = self.q_len * self.k_len
        if self.causal:
            rows = min(self.q_len, self.k_len)
            pairs = rows * self.k_len - rows * (rows - 1) // 2
        products = 2 if direction == "forward" else 5
        return 2.0 * products * self.batch * self.q_heads * pairs * self.head_size

    def forward_bytes(self) -> float:
        """Q, K, V and O in fp16, once each."""
        rows = self.q_heads * self.q_len + self.kv_heads * self.k_len
        return 4.0 * self.batch * rows * self.head_size

    def calls_to_time(self) -> int:
        """How many calls keep a large GPU busy for some milliseconds."""
        return max(1, min(500, int(3e12 / (self.flops("forward") + 100 * self.forward_bytes()))))


class Result(NamedTuple):
    peer: str
    shape: str
    direction: str
    microseconds: float
    error: str  # Relative L2 against fp64, or empty.


def run(command: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
    """Return what a program prints. If it fails, pass on why and return what there is."""
    if not shutil.which(command[0]):
        sys.exit(
            f"{command[0]} is not on PATH. Run `./dev build vkattn_bench`, "
            "then start this script through `./dev run` or `./dev python`."
        )
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        reason = "\n".join(done.stderr.splitlines()[-3:])
        print(f"{' '.join(command[:4])} ... failed:\n{reason}", file=sys.stderr)
    return done.stdout


def read_rows(text: str) -> list[list[str]]:
    """The rows of a CSV text, without its heading."""
    return list(csv.reader(io.StringIO(text)))[1:]


def parse_results(text: str) -> list[Result]:
    rows = (row for row in read_rows(text) if len(row) == len(COLUMNS))
    return [Result(peer, shape, way, float(time), error) for peer, shape, way, time, error in rows]


def format_results(results: Iterable[Result]) -> str:
    lines = (f"{r.peer},{r.shape},{r.direction},{r.microseconds:.1f},{r.error}" for r in results)
    return "\n".join([",".join(COLUMNS), *lines]) + "\n"


def list_shapes(names: Sequence[str]) -> list[Shape]:
    """The shapes that `vkattn bench` makes of its arguments; with none, the built-in ones."""
    rows = read_rows(run(["vkattn", "bench", "--list", *names]))
    if not rows:
        sys.exit(2)
    return [Shape(row[0], row[1], *map(int, row[2:])) for row in rows]


def bench(*arguments: str) -> list[Result]:
    return parse_results(run(["vkattn", "bench", "--csv", *arguments]))


def read_quantities(
    command: list[str], environment: Mapping[str, str] | None = None
) -> dict[str, float]:
    return {name: float(value) for name, value in read_rows(run(command, environment))}


def hold_clocks() -> bool:
    """NVIDIA's driver lets the clocks fall between Vulkan submits, unless CUDA is in use."""
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    context = ctypes.c_void_p()
    return not (cuda.cuInit(0) or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0))


def markdown_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
