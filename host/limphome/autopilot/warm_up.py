"""Compiles or loads every kernel beforehand, so that no cycle ever waits for one."""

import numpy as np

from limphome.autopilot.mission import Mission
from limphome.autopilot.supervisor import Autopilot
from limphome.board.status import BoardStatus
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome.model.state import ATTITUDE, make_state, over_ground, rotated_to_ned
from limphome.model.vehicle import Vehicle
from limphome.planning.allocation import best_allocator
from limphome.planning.controller_file import Controller
from limphome.planning.methods import PlannerKeys, search_pilot
from limphome.planning.pilot import CYCLE_S, Situation, Target
from limphome.planning.tracking import TrackingPilot


def warm_up(vehicle: Vehicle, planner: PlannerKeys, controller: Controller | None = None) -> None:
    """Flies a throw-away autopilot whose thrusters push while the vehicle stays still."""
    autopilot = Autopilot(vehicle, Mission(), planner, controller)
    count = len(vehicle.thruster_names)
    board = BoardStatus(True, True, "", False, (1.0,) + (0.0,) * (count - 1), True, ())
    still = make_state(velocity=(1e-6,) * 6)
    level = np.array([0.0, 0.0, -vehicle.file.gravity_mps2])
    for cycle in range(140):
        time_s = cycle * CYCLE_S
        imu = [ImuSample(time_s, np.zeros(3), level)] * (cycle > 30)
        autopilot.step(time_s, Measurements([NavSample(time_s, still)], imu), board)
    dynamics = vehicle.dynamics
    rotated_to_ned(over_ground(still, dynamics.current_ned_mps)[ATTITUDE], np.zeros(3))
    situation = Situation(0.0, dynamics, still, np.zeros(count), Target(np.full(3, 2.0), None, 0.1))
    TrackingPilot(dynamics, best_allocator(dynamics)).steer(situation, lambda: True)
    for keys in {planner, PlannerKeys()}:
        search_pilot(keys, dynamics, np.random.default_rng(0)).steer(situation, lambda: True)
