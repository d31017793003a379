"""Finds instructions in RADV's disassembly. How often they run is for ./dev count to say."""

import re


def loops_in(assembly: str) -> list[str]:
    """The text from each label to the last branch back to it, shortest first."""
    labels = {m[1]: m.start() for m in re.finditer(r"^(\w+):", assembly, re.MULTILINE)}
    ends = {
        labels[m[1]]: m.end()
        for m in re.finditer(r"s_c?branch\w* (\w+)", assembly)
        if labels.get(m[1], m.start()) < m.start()
    }
    return sorted((assembly[start:end] for start, end in ends.items()), key=len)


def main_loop(assembly: str) -> str:
    """The innermost loop that both fetches rows and stages them."""
    for loop in loops_in(assembly):
        if "global_load" in loop and re.search(r"ds_(store|write)", loop):
            return loop
    raise ValueError("the machine code has no main loop")


def count_short_loads(assembly: str) -> int:
    return len(re.findall(r"ds_(load|read)_[ui]16", assembly))


def count_truncations(assembly: str) -> int:
    return len(re.findall(r"v_cvt_pk_?rtz", assembly))
