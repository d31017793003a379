"""Time the way to a first result with a cold and a warm pipeline cache, and small calls after it.

The drivers' own shader caches are off in both runs, so all that is gained is vkattn's doing.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile

import common

NO_DRIVER_CACHES = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}


def format_time(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, **NO_DRIVER_CACHES, "VKATTN_CACHE_DIR": folder}
        cold, warm = (common.read_quantities(["vkattn_latency"], environment) for _ in range(2))
    if not cold or cold.keys() != warm.keys():
        sys.exit(1)
    rows = ([name, format_time(cold[name]), format_time(warm[name])] for name in cold)
    print(common.markdown_table(["Host time", "Cold", "Warm"], rows), end="")


if __name__ == "__main__":
    main()
