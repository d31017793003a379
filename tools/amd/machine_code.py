"""Counts the instructions that one ordinary step of a kernel runs, from RADV's disassembly."""

import heapq
import re
from collections import Counter
from dataclasses import dataclass, field

# The first pattern that matches names an instruction's kind. The disassembler does not know the
# forms that use half of a vector register.
KINDS = {
    "wmma": re.compile(r"v_wmma"),
    "short_loads": re.compile(r"ds_(load|read)_[ui]16"),
    "staged": re.compile(r"ds_(store|write)"),
    "shared": re.compile(r"ds_"),
    "fetches": re.compile(r"global_load"),
    "barriers": re.compile(r"s_barrier(_signal)?$"),
    "vector": re.compile(r"v_|\(invalid"),
}
FULL_WAIT = re.compile(r"vmcnt\(0\)|s_wait_loadcnt 0x0")
WORK = ("wmma", "short_loads", "staged", "shared", "fetches", "barriers")


@dataclass
class Block:
    """Instructions with no branch or label among them."""

    counts: Counter[str] = field(default_factory=Counter)
    branch: str = ""
    label: str = ""  # Where the branch goes.
    target: int = -1
    is_fetching: bool = False  # Rows are on their way, and no product has run since.


def follow_fetches(block: Block, line: str) -> None:
    if "global_load_b128" in line:
        block.is_fetching = True
    elif "v_wmma" in line:
        block.is_fetching = False
    elif block.is_fetching and FULL_WAIT.search(line):
        block.counts["stalls"] += 1
        block.is_fetching = False


def read_blocks(assembly: str) -> list[Block]:
    blocks, labels = [Block()], {}
    for line in assembly.splitlines():
        words = line.partition(";")[0].split()
        if not words:
            continue
        if words[0].endswith(":"):
            labels[words[0][:-1]] = len(blocks)
            blocks.append(Block())
        elif words[0].startswith(("s_branch", "s_cbranch")):
            blocks[-1].branch, blocks[-1].label = words[:2]
            blocks.append(Block())
        else:
            kind = next((k for k, pattern in KINDS.items() if pattern.match(words[0])), "scalar")
            blocks[-1].counts[kind] += 1
            follow_fetches(blocks[-1], line)
    for block in blocks:
        block.target = labels.get(block.label, -1)
    return blocks


def total(blocks: list[Block]) -> Counter[str]:
    return sum((block.counts for block in blocks), Counter())


def find_loops(blocks: list[Block]) -> list[range]:
    """Innermost first."""
    ends = {b.target: i for i, b in enumerate(blocks) if 0 <= b.target <= i}
    return sorted((range(first, last + 1) for first, last in ends.items()), key=len)


def successors(blocks: list[Block], i: int) -> list[int]:
    block = blocks[i]
    following = [] if block.branch == "s_branch" and block.target > i else [i + 1]
    if block.target <= i:
        return following
    # Some lane nearly always takes a divergent branch that moves data.
    skipped = total(blocks[i + 1 : block.target])
    if "exec" in block.branch and any(skipped[kind] for kind in WORK):
        return following
    return [*following, block.target]


def cheapest_way(blocks: list[Block], loop: range) -> list[int]:
    """Once round a loop, past what only borders, masks and growing maxima need."""
    ways, seen = [(0, [loop.start])], set()
    while ways:
        cost, way = heapq.heappop(ways)
        if way[-1] == loop[-1]:
            return way
        if way[-1] not in seen:
            seen.add(way[-1])
            for i in successors(blocks, way[-1]):
                if i in loop:
                    heapq.heappush(ways, (cost + blocks[i].counts.total(), [*way, i]))
    raise ValueError("the main loop cannot be followed")


def count_step(assembly: str, strips: int) -> Counter[str]:
    """The main loop is the innermost that both fetches rows and stages them."""
    blocks = read_blocks(assembly)
    loops = [(loop, total(blocks[loop.start : loop.stop])) for loop in find_loops(blocks)]
    steps = [loop for loop, counts in loops if counts["fetches"] and counts["staged"]]
    if not steps:
        raise ValueError("the machine code has no main loop")
    inner = [loop for loop, counts in loops if counts["shared"] and len(loop) < len(steps[0])]
    step: Counter[str] = Counter()
    for i in cheapest_way(blocks, steps[0]):
        for _ in range(strips if any(i in loop for loop in inner) else 1):
            step += blocks[i].counts
    step["shared"] += step["staged"] + step["short_loads"]
    # No path through the loop may have these.
    step["short_loads"] = total(blocks[steps[0].start : steps[0].stop])["short_loads"]
    return step


def count_truncations(assembly: str) -> int:
    return len(re.findall(r"v_cvt_pk_?rtz", assembly))
