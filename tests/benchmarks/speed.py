"""Times limphome beside its peers, in one run on the same work.

uv run --group benchmark python tests/benchmarks/speed.py [PART ...] [--seed N]

Each part is a process of its own. All but the commands are held to one core, peers and all.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PARTS = sorted(path.stem.removeprefix("speed_") for path in HERE.glob("speed_*.py"))

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seed", type=int, default=700, help="for the generated vehicles")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}. Give any of {', '.join(PARTS)}.")
    cores = os.sched_getaffinity(0)
    for part in options.parts or PARTS:
        used = cores if part == "commands" else {max(cores)}
        os.sched_setaffinity(0, used)
        paths = os.pathsep.join(map(str, (HERE.resolve(), HERE.resolve().parent)))
        environment = os.environ | {"PYTHONPATH": paths, "NUMBA_NUM_THREADS": str(len(used))}
        program = f"from speed_{part} import run; run({options.seed})"
        subprocess.run([sys.executable, "-c", program], env=environment, check=True)
