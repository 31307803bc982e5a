"""Flies a crippled vehicle to a goal on its own model, to see whether the search can do it."""

import math
from dataclasses import replace

import numpy as np

from limphome.arrays import Array
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.simulator import advance, machine_of
from limphome.model.state import POSITION, make_state
from limphome.planning.pilot import CYCLE_S, Situation, Target
from limphome.planning.receding import RecedingPilot
from limphome.planning.rollouts import idle_force_n

# Stricter than success: what barely holds on an exact model does not in the water.
_ARRIVES_WITHIN_M, _HOLDS_WITHIN_M = 0.15, 0.25
_MOST_SLIPS = 4


def arrives_and_holds(
    dynamics: Dynamics, goal_m: Array, current_mps: float, longest_s: float = 180.0
) -> bool:
    """The current crosses the way. It must hold for 10 to 30 s, as the search looks ahead."""
    across = np.array([-goal_m[1], goal_m[0], 0.0]) / math.hypot(goal_m[0], goal_m[1])
    dynamics = replace(dynamics, current_ned_mps=math.copysign(current_mps, goal_m[1]) * across)
    pilot, machine = RecedingPilot(dynamics, np.random.default_rng(0)), machine_of(dynamics)
    target = Target(goal_m, None, 0.7 * scales.top_speed_mps(dynamics))
    states, force_n = np.array([make_state()] * 2), idle_force_n(dynamics)
    arrived_s, nearest_m, nearer_s, slips = math.inf, math.inf, 0.0, 0
    time_s, distance_m = 0.0, math.inf
    while time_s < longest_s:
        wanted_n = pilot.steer(
            Situation(time_s, dynamics, states[0], force_n, target), lambda: True
        )
        if wanted_n is None:
            return False
        # In water, which forgives, it is coarser than the daemon's, for speed.
        cycle_s = (pilot.horizon_s if distance_m > 1.0 else pilot.turning_s) / 60
        cycle_s = max(cycle_s, 2 * CYCLE_S) if dynamics.in_fluid else pilot.replan_s
        advance(machine, states, force_n, wanted_n[None], np.array([cycle_s]))
        states[0], time_s = states[1], time_s + cycle_s
        distance_m = math.dist(states[0, POSITION], goal_m)
        if distance_m < max(nearest_m - 0.1, _HOLDS_WITHIN_M):
            nearest_m, nearer_s = distance_m, time_s
        if distance_m <= _ARRIVES_WITHIN_M:
            arrived_s = min(arrived_s, time_s)
        elif distance_m > _HOLDS_WITHIN_M:
            arrived_s, slips = math.inf, slips + (arrived_s < math.inf)
        if time_s - arrived_s > min(max(pilot.horizon_s, 10.0), 30.0):
            return True
        if slips > _MOST_SLIPS or time_s - nearer_s > max(2.0 * pilot.horizon_s, 20.0):
            break
    return False
