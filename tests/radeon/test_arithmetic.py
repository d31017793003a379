"""Each family's expressions give the same on the simulator as on lavapipe."""

import functools

import numpy as np
import pytest
from families import FAMILIES, OPERANDS
from shaders import GPUS, GROUP_SIZE, HERE, Job, run_jobs

ROWS = 1024  # Every pair of a family's values, and then random triples of them.
# How an invocation finds its rows. What a whole workgroup shares, the scalar unit computes.
FORMS = {
    "vector": "uint row = gl_GlobalInvocationID.x;",
    "scalar": f"for (uint row = gl_WorkGroupID.x * {GROUP_SIZE}, end = row + {GROUP_SIZE};"
    "row < end; row++)",
}
VARIANTS = [("vector", 32), ("vector", 64), ("scalar", 64)]


def operands_of(family):
    values = family.values
    rows = np.random.default_rng(0).choice(values, (ROWS, 4))
    rows[: values.size**2, :2] = np.stack(np.meshgrid(values, values), -1).reshape(-1, 2)
    rows[:, 3] = 0
    return rows


def job_of(family, form, wave):
    kind, make = OPERANDS[family.operands]
    declare = ", ".join(f"{n} = {make.replace('@', bits)}" for n, bits in ["ax", "by", "cz"])
    # Each expression reads another row, or the compiler would share work between them.
    blocks = [
        f"""{{
            uint i = (row + {k}) % {ROWS};
            uvec4 operands = FixedQuads(address).at[i];
            uint x = operands.x, y = operands.y, z = operands.z;
            {kind} {declare};
            words[{(4 + k) * ROWS} + i] = bits({expression});
        }}"""
        for k, expression in enumerate(family.expressions)
    ]
    helpers = f"#define {family.modes or 'USUAL'}\n" + (HERE / "expressions.glsl").read_text()
    source = f"{helpers}\nvoid main() {{ {FORMS[form]} {{ {''.join(blocks)} }} }}"
    data = np.append(operands_of(family), np.full(len(blocks) * ROWS, 0xA5A5A5A5, np.uint32))
    return Job(source, data, ROWS // GROUP_SIZE, wave)


def results_in(buffer):
    return buffer[4 * ROWS :].reshape(-1, ROWS)


@functools.cache
def on_lavapipe():
    run = run_jobs(None, [job_of(family, "vector", 0) for family in FAMILIES.values()])
    return dict(zip(FAMILIES, map(results_in, run.outputs), strict=True))


@functools.cache
def simulated(gpu):
    keys = [(name, *variant) for name in FAMILIES for variant in VARIANTS]
    run = run_jobs(gpu, [job_of(FAMILIES[name], form, wave) for name, form, wave in keys])
    return dict(zip(keys, map(results_in, run.outputs), strict=True)), run.opcodes


def agree(family, found, expected):
    if family.result == "word":
        return found == expected
    dtype = "f4" if family.result == "float" else "f2"
    x, y = (words.view(dtype).reshape(*words.shape, -1) for words in (found, expected))
    with np.errstate(invalid="ignore", over="ignore"):
        same = (x == y) & (family.ignores_sign_of_zero | (np.signbit(x) == np.signbit(y)))
        close = np.abs(x - y) < family.tolerance * np.maximum(np.abs(y), 1)
    return (same | close | np.isnan(x) & np.isnan(y)).all(-1)


@pytest.mark.parametrize("gpu", GPUS)
@pytest.mark.parametrize("name", FAMILIES)
def test_family_agrees_with_lavapipe(name, gpu):
    family, expected, faults = FAMILIES[name], on_lavapipe()[name], []
    assert not (expected == 0xA5A5A5A5).all(1).any()
    for form, wave in VARIANTS:
        found = simulated(gpu)[0][name, form, wave]
        for k, agreed in enumerate(agree(family, found, expected)):
            if not agreed.all():
                row = np.argmin(agreed)
                operands = " ".join(f"{word:x}" for word in operands_of(family)[row, :3])
                faults.append(
                    f"{form} wave{wave}: {family.expressions[k]} of {operands} is "
                    f"{found[k, row]:x}, not {expected[k, row]:x} ({(~agreed).sum()} rows differ)"
                )
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize("name", FAMILIES)
def test_family_reaches_its_instructions(name):
    executed = set().union(*(simulated(gpu)[1] for gpu in GPUS))
    assert [opcode for opcode in FAMILIES[name].opcodes.split() if opcode not in executed] == []
