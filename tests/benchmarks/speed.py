"""Times limphome beside its peers, in one run on the same work.

uv run --group benchmark python tests/benchmarks/speed.py [PART ...] [--seed N]
"""

import argparse
import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
PARTS = sorted(path.stem.removeprefix("speed_") for path in HERE.glob("speed_*.py"))

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--seed", type=int, default=100, help="for the generated vehicles")
    options = parser.parse_args()
    sys.path.insert(0, str(HERE.parent))
    for part in options.parts or PARTS:
        import_module(f"speed_{part}").run(options.seed)
