"""Replay of simulated flights in coastal water, half of them flown by PID as in watch mode.

python tests/benchmarks/passive.py [--runs N] [--first SEED]
"""

import argparse
import math
import sys
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from timing import header, row

sys.path.insert(0, str(Path(__file__).parents[1]))

import limphome
from diagnosis import EVENTS, MARINE, SUBMERSIBLES, event_keys, fault_keys, tour, vehicle_of
from flying import scenario_of
from limphome.autopilot.supervisor import Autopilot
from limphome.logs.recording import Recording
from limphome_hil.baselines import PidAutopilot
from limphome_hil.flight import fly_scenario
from limphome_hil.rig import open_rig

COASTAL = {"water": "coastal"}


def flown_log(vehicle, keys, by_pid):
    """PID is not told of the fault. Times count from arming, as the scenario's do."""
    scenario = scenario_of(vehicle, **keys)
    if by_pid:
        autopilot = PidAutopilot(scenario_of(vehicle, **keys | {"fault": []}), reallocates=False)
    else:
        autopilot = Autopilot(vehicle, scenario.file.mission(), seed=scenario.file.seed)
    nav, imu, cycles, step = [], [], [], autopilot.step

    def overheard(time_s, measured, board, in_time):
        if board.armed:
            nav.extend(np.r_[each.time_s, each.state] for each in measured.nav)
            imu.extend(np.r_[each] for each in measured.imu)
            cycles.append((time_s, *board.applied))
        return step(time_s, measured, board, in_time)

    autopilot.step = overheard
    with open_rig(vehicle.wiring, in_process=True) as rig:
        fly_scenario(scenario, autopilot, rig)
    nav, imu, cycles = np.array(nav), np.array(imu), np.array(cycles)
    start_s = cycles[0, 0]
    return Recording(
        "flight", nav[:, 0] - start_s, nav[:, 1:], cycles[:-1, 0] - start_s, cycles[1:, 1:],
        imu_time_s=imu[:, 0] - start_s, imu=imu[:, 1:],
    )  # fmt: skip


def sensed(log, has_imu, has_position):
    states = log.states.copy()
    states[:, [0, 1, 7, 8, 9]] *= 1.0 if has_position else np.nan
    felt = slice(None if has_imu else 0)
    return replace(log, states=states, imu_time_s=log.imu_time_s[felt], imu=log.imu[felt])


def sound_row(label, flights):
    """Each flight is replayed with and without IMU, and with and without position."""
    blamed, logged_s = [], 0.0
    for at, (vehicle, keys) in enumerate(flights):
        log = flown_log(vehicle, keys, by_pid=at % 2)
        logged_s += log.duration_s
        logs = [sensed(log, *has) for has in product((True, False), repeat=2)]
        blamed.append([bool(limphome.replay(vehicle, each).diagnoses) for each in logs])
    row(label, len(blamed), f"{logged_s / 60:.0f}", *np.sum(blamed, axis=0))


def fault_row(kind, seeds, from_the_start):
    runs = []
    for at, (seed, name) in enumerate(product(seeds, MARINE)):
        vehicle, index, keys = fault_keys(COASTAL, name, kind, seed)
        fault = keys["fault"][0]
        if from_the_start:
            fault["at_s"], keys["duration_s"] = 0.0, 50.0
        found = limphome.replay(vehicle, flown_log(vehicle, keys, by_pid=at % 2)).diagnoses
        named_s = [each.time_s for each in found if each.thruster == vehicle.thruster_names[index]]
        runs.append((min(named_s, default=math.inf) - fault["at_s"], len(named_s) < len(found)))
    delays_s, is_wrong = np.array(runs).T
    row(
        kind + ", from the start" * from_the_start, len(runs), np.isfinite(delays_s).sum(),
        f"{np.median(delays_s):.1f}", int(is_wrong.sum()),
    )  # fmt: skip


def main(seeds):
    header("Flights", "Runs", "Minutes", "All sensors", "No position", "No IMU", "Neither")
    vehicles = [(vehicle_of(name, seed), seed) for seed, name in product(seeds, MARINE)]
    sound_row("Sound", [
        (vehicle, tour(vehicle, np.random.default_rng([seed, 99]), 200.0, COASTAL))
        for vehicle, seed in vehicles
    ])  # fmt: skip
    sound_row("Sound, with an event", [
        event_keys(COASTAL, SUBMERSIBLES[(seed + at) % 3], kind, seed)
        for seed in seeds for at, kind in enumerate(EVENTS)
    ])  # fmt: skip
    header("Fault", "Runs", "Named", "Median s", "Another named")
    for from_the_start, kind in product((False, True), ("dead", "reversed", "stuck")):
        fault_row(kind, seeds, from_the_start)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--first", type=int, default=1000)
    options = parser.parse_args()
    main(range(options.first, options.first + options.runs))
