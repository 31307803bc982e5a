"""A world with no board and no autopilot: a test sets the commands on the pins."""

from typing import NamedTuple

import numpy as np

from flying import scenario_of
from limphome_hil.world import SimulatedWorld, Truth

STEP_S = 0.05


class Pins:
    def __init__(self, count):
        self.commands = [0.0] * count

    def advance(self, duration_s):
        return self.commands

    def start_faults(self):
        pass


class Heard(NamedTuple):
    truth: Truth
    nav_s: np.ndarray
    nav: np.ndarray
    imu_s: np.ndarray
    imu: np.ndarray  # gyro, then specific force

    def true_at(self, time_s):
        return self.truth.states[np.searchsorted(self.truth.time_s, np.asarray(time_s) - 1e-6)]


def world_of(vehicle, **keys):
    scenario = scenario_of(vehicle, **{"start": {"position_m": [0, 0, 5]}} | keys)
    rig = Pins(len(scenario.vehicle.thruster_names))
    world = SimulatedWorld(scenario, rig)
    world.rig = rig
    world.start(0.0)
    return world


def drive(vehicle, duration_s, commands=0.0, step_s=STEP_S, **keys):
    """`commands` may be a function of time."""
    world, nav, imu, steps = world_of(vehicle, duration_s=duration_s, **keys), [], [], 0
    count = len(world.rig.commands)
    while not world.is_over:
        wanted = commands(steps * step_s) if callable(commands) else commands
        world.rig.commands = np.broadcast_to(wanted, count).astype(float)
        world.advance(step_s)
        steps += 1
        measured = world.navigation(steps * step_s)
        nav += measured.nav
        imu += measured.imu
    return Heard(
        world.truth(),
        np.array([each.time_s for each in nav]),
        np.array([each.state for each in nav]),
        np.array([each.time_s for each in imu]),
        np.array([np.r_[each.gyro_rps, each.accel_mps2] for each in imu]),
    )
