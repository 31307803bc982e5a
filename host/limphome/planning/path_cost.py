"""The recovery paper's cost (its equation 4), for a goal at the origin.

It is the distance to the goal, summed over steps of 0.1 s, plus w times the error in velocity at
the end. A flight ends at the horizon, or on coming within 0.2 m of the goal.
"""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32
from limphome.compiled import inlined
from limphome.lanes import Real, any_lane, below, choose, load, store
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.equations import Motion, Triple, add3, ground_velocity_ned, triple_at
from limphome.planning.rollouts import Flight

PAPER_STEP_S = 0.1
PAPER_HORIZON_S = 60.0
PAPER_RADIUS_M = 0.2
VELOCITY_WEIGHT = 100.0  # the paper's w, which it does not print
TEMPERATURE = 10.0  # where annealing starts, on this cost
_KNOTS = 7  # with two thrusters, a Jacobian then fits one block of lanes
_RUNS = 60  # of steps; each run has one residual vector

_ARRIVED, _RUN_SUM = 0, 1  # rows of memory


@inlined
def _length(x: Triple) -> Real:
    return math.sqrt(x[0] * x[0] + x[1] * x[1] + x[2] * x[2] + 1e-12)


class PathCost(NamedTuple):
    """Each residual vector points along its error, and its square is exactly its share of cost."""

    goal_velocity_mps: Array32
    radius_m: float
    velocity_weight: float
    steps_per_run: int

    def residual_count(self) -> int:
        return 3 * (_RUNS + 1)

    def observe(
        self,
        flight: Flight,
        step: int,
        motion: Motion,
        demand_n: Array32,
        residuals: Array32,
        memory: Array32,
    ) -> bool:
        position, attitude, velocity = motion
        flying = 1.0 - load(memory, _ARRIVED)
        distance_m = _length(position)
        is_last = step == len(flight.step_s) - 1
        ends = flying if is_last else flying * below(distance_m, self.radius_m)
        goes_on = flying - ends
        share = flight.step_s[step] / PAPER_STEP_S
        run_sum = load(memory, _RUN_SUM) + choose(goes_on, share * distance_m, 0.0)
        store(memory, _ARRIVED, 1.0 - goes_on)
        store(memory, _RUN_SUM, run_sum)
        run, place = divmod(step, self.steps_per_run)
        run_ends, some_end = place == self.steps_per_run - 1, any_lane(ends)
        if run_ends or some_end:
            scale, row = math.sqrt(run_sum) / distance_m, 3 + 3 * run
            for axis in range(3):
                before = load(residuals, row + axis)
                store(residuals, row + axis, choose(flying, scale * position[axis], before))
        if run_ends:
            store(memory, _RUN_SUM, 0.0)
        if some_end:
            ground = ground_velocity_ned(flight.body, attitude, velocity)
            error = add3(ground, -1.0, triple_at(self.goal_velocity_mps, 0))
            scale = math.sqrt(self.velocity_weight / _length(error))
            for axis in range(3):
                store(residuals, axis, choose(ends, scale * error[axis], load(residuals, axis)))
        return bool(any_lane(goes_on))


def path_cost(
    flight: Flight,
    goal_velocity_mps: Array | None = None,
    radius_m: float = PAPER_RADIUS_M,
    velocity_weight: float = VELOCITY_WEIGHT,
) -> PathCost:
    velocity = np.zeros(3) if goal_velocity_mps is None else goal_velocity_mps
    steps_per_run = math.ceil(len(flight.step_s) / _RUNS)
    return PathCost(
        velocity.astype(np.float32), float(radius_m), float(velocity_weight), steps_per_run
    )


def trip_knots_s(dynamics: Dynamics, offset_m: Array, horizon_s: float) -> Array:
    """This cost ends on arrival, so a spline's knots span the trip and not the horizon."""
    trip_s = 0.9 * scales.travel_time_s(dynamics, offset_m, turn_rad=0.0)
    return np.linspace(0.0, float(np.clip(trip_s, horizon_s / 20, horizon_s)), _KNOTS)
