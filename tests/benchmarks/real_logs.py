"""Replay with stock files on other people's logs: the tables of docs/replay.md.

python tests/benchmarks/real_logs.py FOLDER

FOLDER holds tank/, blueboat/, sitl/ and ardusub/, as that page describes them.
"""

import math
import sys
import time
from pathlib import Path

import numpy as np
from timing import header, row

sys.path.insert(0, str(Path(__file__).parents[1]))

import limphome
from log_edits import EDITS, until

HEAVY = limphome.load_vehicle("bluerov2-heavy")
EDITED_FROM_S, MOTOR_DIES_AFTER_S = 90.0, 180.0


def read_tables(vehicle, folder):
    paths = sorted(folder.glob("*.csv"))
    return [limphome.read_log(vehicle, path, folder / "columns.toml") for path in paths]


def dies_s(log):
    return (log.armings_s or (0.0,))[0] + MOTOR_DIES_AFTER_S if "dead" in log.name else math.inf


def sound_table(sets):
    header("Logs", "Runs", "Minutes", "With a verdict", "Thrusters found sound", "Times real time")
    for name, vehicle, logs in sets:
        limphome.replay(vehicle, logs[0])  # loads the compiled code
        start_s = time.process_time()
        results = [limphome.replay(vehicle, log) for log in logs]
        spent_s, logged_s = time.process_time() - start_s, sum(log.duration_s for log in logs)
        row(
            name, len(logs), f"{logged_s / 60:.0f}", sum(bool(each.diagnoses) for each in results),
            f"{sum(len(each.sound) for each in results)} of "
            f"{sum(len(each.thrusters) for each in results)}", f"{logged_s / spent_s:.0f}",
        )  # fmt: skip


def edited_run(log, edit, channel):
    """The seconds until that channel is named, and whether another one is."""
    diagnoses = limphome.replay(HEAVY, edit(HEAVY, log, channel, EDITED_FROM_S)).diagnoses
    named_s = [each.time_s for each in diagnoses if each.thruster == HEAVY.thruster_names[channel]]
    return min(named_s, default=math.inf) - EDITED_FROM_S, len(named_s) < len(diagnoses)


def edited_table(tank):
    header("Channel", "Edit", "Runs", "Named", "Median s", "Another named")
    for name, channels in (("Horizontal", range(4)), ("Vertical", range(4, 8))):
        for label, edit in EDITS.items():
            runs = [edited_run(until(log, 200.0), edit, at) for log in tank for at in channels]
            delays_s, is_wrong = np.array(runs).T
            named, median_s = np.isfinite(delays_s).sum(), f"{np.median(delays_s):.1f}"
            row(name, label, len(runs), named, median_s, int(is_wrong.sum()))


def dead_motor_table(sitl):
    header("Log", "Verdicts, with the seconds since the motor died")
    for log in sitl:
        if math.isfinite(dies_s(log)):
            result = limphome.replay(HEAVY, log)
            told = [
                f"{each.thruster} {each.kind} ({each.time_s - dies_s(log):.1f})"
                for each in result.diagnoses
            ]
            row(log.name, ", ".join(told) or result.unjudged)


def main(folder):
    boat = limphome.load_vehicle(folder / "blueboat/blueboat.toml")
    tank = read_tables(HEAVY, folder / "tank")
    sitl, ardusub = (
        [limphome.read_log(HEAVY, path) for path in sorted((folder / name).iterdir())]
        for name in ("sitl", "ardusub")
    )
    sound_table([
        ("BlueROV2 Heavy in a tank", HEAVY, tank),
        ("BlueBoat in open water", boat, read_tables(boat, folder / "blueboat")),
        ("ArduSub's simulator, while sound", HEAVY, [until(log, dies_s(log)) for log in sitl]),
        ("Real ArduSub logs, slow or idle", HEAVY, ardusub),
    ])  # fmt: skip
    edited_table(tank)
    dead_motor_table(sitl)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
