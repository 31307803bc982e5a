"""Sets our waters beside real logs: how much of the motion does a fitted model leave unexplained?

python tests/benchmarks/water.py VEHICLE COLUMNS LOG...

A plain loop makes our plant stay level and follow the velocities of each log, which is at 10 Hz.
The same regression is then fitted to the real log and to the simulated one.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from scipy.stats import kurtosis

sys.path.insert(0, str(Path(__file__).parents[1]))
sys.path.insert(0, str(Path(__file__).parents[1] / "bench"))
from water_kit import world_of

from limphome import load_vehicle
from limphome.logs.reading import read_log
from limphome.model.state import euler_from_quaternion

ROW_S, AHEAD_ROWS, LAG_ROWS, BURST_ROWS, DEPTH_M = 0.1, 5, 10, 30, 5.0


def simulated(vehicle, velocities, water, seed):
    """What navigation reports, and the commands as they were given."""
    keys = {"water": water, "model_error": 0.2}
    world = world_of(vehicle, seed=seed, duration_s=3600, world=keys)
    mixer, state = np.linalg.pinv(vehicle.dynamics.wrench_per_n), world.plant.state
    states, given = [], []
    dynamics = vehicle.dynamics
    for row, wanted in enumerate(velocities):
        state = [state, *(each.state for each in world.navigation(row * ROW_S).nav)][-1]
        tilt_rad = euler_from_quaternion(state[3:7])[:2]
        back = np.r_[0, 0, 0.1 * (DEPTH_M - state[2]), -2 * tilt_rad, 0]
        wrench = 2.5 * dynamics.mass @ (wanted + back - state[7:])
        wrench += dynamics.linear_drag @ wanted + dynamics.quadratic_drag @ (wanted * abs(wanted))
        world.rig.commands = vehicle.curves.command(mixer @ wrench)
        world.advance(ROW_S)
        states.append(state)
        given.append(world.rig.commands)
    return np.array(states), np.array(given)


def residuals(vehicle, states, commands):
    """Of each axis's change of velocity over half a second; and that change itself."""
    rows = np.arange(LAG_ROWS, len(states) - AHEAD_ROWS)
    velocity = states[:, 7:]
    wrench = vehicle.curves.force_n(commands) @ vehicle.dynamics.wrench_per_n.T
    now, (first, second) = velocity[rows], np.triu_indices(6, 1)
    tilt = np.sin(euler_from_quaternion(states[rows, 3:7])[:, :2])
    lagged = [wrench[rows + lag] for lag in range(-LAG_ROWS, AHEAD_ROWS, 2)]
    terms = np.column_stack(
        [np.ones(len(rows)), now, now * abs(now), now[:, first] * now[:, second], tilt, *lagged]
    )
    change = velocity[rows + AHEAD_ROWS] - now
    return change - terms @ np.linalg.lstsq(terms, change)[0], change


def figures(left, change):
    spells = left[: len(left) // BURST_ROWS * BURST_ROWS].reshape(-1, BURST_ROWS, 6)
    worst, usual, quiet = np.percentile(np.sqrt((spells**2).mean(axis=1)), [95, 50, 10], axis=0)
    return change.std(axis=0), left.std(axis=0), quiet, worst / usual, kurtosis(left)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "vehicle", "columns":
        parser.add_argument(name)
    parser.add_argument("logs", nargs="+")
    arguments = parser.parse_args()
    vehicle, found = load_vehicle(arguments.vehicle), {}
    for seed, path in enumerate(arguments.logs):
        log = read_log(vehicle, path, arguments.columns)
        runs = {"real": (log.states, log.commands)}
        runs |= {
            water: simulated(vehicle, log.states[:, 7:], water, seed) for water in ("ideal", "pool")
        }
        for name, run in runs.items():
            found.setdefault(name, []).append(figures(*residuals(vehicle, *run)))
    titles = (
        "RMS change",
        "RMS residual",
        "in quiet spells",
        "95th/median of 3 s",
        "excess kurtosis",
    )
    print("Medians over the logs, for surge, sway, heave, roll, pitch and yaw.")
    for at, title in enumerate(titles):
        for name, each in found.items():
            values = np.median(each, axis=0)[at]
            print(f"{title:<20} {name:<6}", *(f"{value:7.3f}" for value in values))


if __name__ == "__main__":
    main()
