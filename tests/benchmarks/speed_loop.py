"""The control cycle, the lockstep bench and a campaign, beside the clock."""

import tempfile
import time
from itertools import combinations
from unittest.mock import patch

import numpy as np
from timing import header, row

from flying import scenario_of
from limphome import load_vehicle
from limphome.autopilot.supervisor import Autopilot
from limphome.daemon.loop import Daemon
from limphome.planning.allocation import full_allocator
from limphome.planning.pilot import CYCLE_S
from limphome_hil.bench import bench
from limphome_hil.campaign.runner import campaign
from vehicles import random_vehicle


def worst_loss(vehicle):
    """The fewest dead thrusters that leave it to the search, which is the dearest way to steer."""
    names = vehicle.thruster_names
    losses = (lost for count in range(1, len(names)) for lost in combinations(names, count))
    return next(lost for lost in losses if full_allocator(vehicle.without(lost)) is None)


def recovery(vehicle, lost, duration_s=60):
    in_fluid, depth_m = vehicle.dynamics.in_fluid, 0 if vehicle.dynamics.planar else 8
    return scenario_of(
        vehicle,
        duration_s=duration_s,
        start={"position_m": [0, 0, depth_m]},
        waypoint=[{"position_m": [6 if in_fluid else 2, 0, depth_m]}],
        home={"position_m": [0, 1, depth_m]},
        fault=[
            {"at_s": 3 + 3 * at, "thruster": name, "kind": "dead"} for at, name in enumerate(lost)
        ],
        world={"model_error": 0.2, "current_mps": [0.1 * in_fluid, 0, 0]},
    )


def cycle_times_ms(scenario):
    """In lockstep, so that no deadline cuts the search short; with the link and the log."""
    times_s, cycle = [], Daemon.cycle

    def timed(daemon, *arguments):
        began_s = time.perf_counter()
        decision = cycle(daemon, *arguments)
        if isinstance(daemon.autopilot, Autopilot):  # the report flies baselines too
            times_s.append(time.perf_counter() - began_s)
        return decision

    with tempfile.TemporaryDirectory() as folder, patch.object(Daemon, "cycle", timed):
        flown = bench(scenario, folder).flown
    assert abs(len(times_s) * CYCLE_S - scenario.file.duration_s) < 1
    return 1e3 * np.array(times_s), flown


def cycles(seed):
    header("A cycle, on one core", "Dead", "Median (ms)", "99%", "Worst", "Ends from home (m)")
    for vehicle in (
        load_vehicle("bluerov2-heavy"),
        load_vehicle("atmos"),
        random_vehicle(seed, thrusters=8, coupled=True),
        load_vehicle("astrobee"),
    ):
        lost = worst_loss(vehicle)
        times_ms, flown = cycle_times_ms(recovery(vehicle, lost))
        figures = (f"{each:.1f}" for each in np.percentile(times_ms, [50, 99, 100]))
        name = f"{vehicle.name}, {len(vehicle.thruster_names)} thrusters"
        row(name, len(lost), *figures, f"{flown.distance_m[-1]:.2f}")


def against_the_clock(seed):
    header("Times real time", "Bench", "With log and report", "Campaign, a core", "Got home")
    for vehicle in (
        load_vehicle("girona500"),
        load_vehicle("bluerov2-heavy"),
        load_vehicle("atmos"),
        random_vehicle(seed, thrusters=4),
        random_vehicle(seed + 1, thrusters=16, coupled=True),
    ):
        scenario, speeds = recovery(vehicle, vehicle.thruster_names[:1], 180), []
        bench(scenario.changed(duration_s=1, fault=[]))
        with tempfile.TemporaryDirectory() as folder:
            for out in (None, folder):
                began_s = time.perf_counter()
                bench(scenario, out)
                speeds.append(180 / (time.perf_counter() - began_s))
            began_s = time.perf_counter()
            result = campaign(scenario, folder, runs=5, baselines=False, workers=1)
            speeds.append(5 * 180 / (time.perf_counter() - began_s))
        home = sum(each.success for each in result.outcomes["limphome"])
        name = f"{vehicle.name}, {len(vehicle.thruster_names)} thrusters"
        row(name, *(f"{each:.0f}×" for each in speeds), f"{home}/5")


def run(seed):
    cycles(seed)
    against_the_clock(seed)
