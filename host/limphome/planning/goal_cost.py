"""The cost of not being at rest at a goal, as residuals at chosen steps."""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32, Indices
from limphome.compiled import inlined
from limphome.lanes import Real, load, spread, store
from limphome.model.equations import Motion, add3, down_in_body, forward_in_ned, ground_velocity_ned
from limphome.planning.pilot import NO_WALLS
from limphome.planning.rollouts import HIGH_N, LOW_N, Flight

# Columns of GoalCost.weights. Each multiplies a residual, so it enters the cost squared.
PLACE, SPEED, SPIN, TILT, HEADING, OVERSPEED, EFFORT, TRESPASS, OVERTILT = range(9)
WEIGHT_COUNT = 9
_STATE_ROWS = 17
NEAR_RAD = 0.05  # to heading what `near_m` is to position


@inlined
def _easing(error_squared: Real, near: float) -> Real:
    return 1.0 / math.sqrt(math.sqrt(1.0 + error_squared * (1.0 / (near * near))))


class GoalCost(NamedTuple):
    sample_of_step: Indices  # -1 where a step is not sampled
    weights: Array32  # (samples, WEIGHT_COUNT)
    goal_m: Array32
    heading: Array32  # cosine and sine
    # Position costs its square within this distance, and grows in proportion beyond it. So a
    # far goal does not drown the other terms, and minimising it arrives soonest.
    near_m: float
    near_mps: float  # likewise for speed
    speed_limit_mps: float
    least_upright: float  # the cosine of the largest tilt allowed
    walls: Array32  # as in Situation, seen from the origin
    thruster_count: int

    def residual_count(self) -> int:
        return len(self.weights) * (_STATE_ROWS + self.thruster_count)

    def observe(
        self,
        flight: Flight,
        step: int,
        motion: Motion,
        demand_n: Array32,
        residuals: Array32,
        memory: Array32,
    ) -> bool:
        sample = self.sample_of_step[step]
        if sample < 0:
            return True
        weights, row = self.weights[sample], sample * (_STATE_ROWS + self.thruster_count)
        position, attitude, velocity = motion
        error = add3(position, -1.0, (self.goal_m[0], self.goal_m[1], self.goal_m[2]))
        squared = error[0] * error[0] + error[1] * error[1] + error[2] * error[2]
        place = weights[PLACE] * _easing(squared, self.near_m)
        ground = ground_velocity_ned(flight.body, attitude, velocity)
        down, forward = down_in_body(attitude), forward_in_ned(attitude)
        speed_squared = ground[0] * ground[0] + ground[1] * ground[1] + ground[2] * ground[2]
        drift = weights[SPEED] * _easing(speed_squared, self.near_mps)
        for axis in range(3):
            store(residuals, row + axis, place * error[axis])
            store(residuals, row + 3 + axis, drift * ground[axis])
            store(residuals, row + 6 + axis, weights[SPIN] * velocity[3 + axis])
            store(residuals, row + 9 + axis, weights[TILT] * (down[axis] - (axis == 2)))
        chord = forward[0] - self.heading[0], forward[1] - self.heading[1]
        turn = weights[HEADING] * _easing(chord[0] * chord[0] + chord[1] * chord[1], NEAR_RAD)
        store(residuals, row + 12, turn * chord[0])
        store(residuals, row + 13, turn * chord[1])
        speed = math.sqrt(speed_squared)
        store(residuals, row + 14, weights[OVERSPEED] * max(speed - self.speed_limit_mps, 0.0))
        store(residuals, row + 15, weights[OVERTILT] * max(self.least_upright - down[2], 0.0))
        beyond = spread(0.0)
        for at in range(len(self.walls)):
            wall = self.walls[at]
            room = wall[3] + wall[0] * position[0] + wall[1] * position[1] + wall[2] * position[2]
            beyond += max(-room, 0.0)
        store(residuals, row + 16, weights[TRESPASS] * beyond)
        table = flight.thrusters.table
        for at in range(self.thruster_count):
            per_n = weights[EFFORT] / max(table[at, HIGH_N], -table[at, LOW_N])
            store(residuals, row + _STATE_ROWS + at, per_n * load(demand_n, at))
        return True


def goal_cost(
    flight: Flight,
    sampled_steps: Indices,
    weights: Array,
    goal_m: Array,
    *,
    heading_rad: float = 0.0,
    near_m: float = 1e6,
    near_mps: float = 1e6,
    speed_limit_mps: float = 1e6,
    max_tilt_rad: float = math.pi,
    walls: Array = NO_WALLS,
) -> GoalCost:
    sample_of_step = np.full(len(flight.step_s), -1)
    sample_of_step[sampled_steps] = np.arange(len(sampled_steps))
    return GoalCost(
        sample_of_step,
        weights.astype(np.float32),
        goal_m.astype(np.float32),
        np.array([math.cos(heading_rad), math.sin(heading_rad)], np.float32),
        float(near_m),
        float(near_mps),
        float(min(speed_limit_mps, 1e6)),
        math.cos(max_tilt_rad),
        walls.astype(np.float32),
        len(flight.thrusters.table),
    )
