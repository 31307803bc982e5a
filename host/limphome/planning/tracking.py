"""The ordinary controller: asks for the wrench that follows a speed profile to the target.

Its gains come from the vehicle's figures. It needs every axis, so an underactuated vehicle
searches instead.
"""

import math
from bisect import bisect
from collections.abc import Callable

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.model import equations as eq
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.state import ATTITUDE, POSITION, euler_from_quaternion, read_motion
from limphome.planning.allocation import Allocator
from limphome.planning.pilot import CYCLE_S, Situation

_BRAKING_SHARE = 0.4  # of the deceleration there is; the rest absorbs error and lag
_SATURATING_ERROR = np.array([0.03, 0.03, 0.03, 0.05, 0.05, 0.05])  # m/s, rad/s: above the noise
_FACE_TRAVEL_BEYOND_M = 1.5
_ANY_RATE_RPS = 3.0
_GROWTH_WHILE_BLIND = 0.7  # e-foldings

# Rows of the table of gains; its columns are the six axes.
_BANDWIDTH, _BRAKING, _TOP_SPEED = range(3)


class TrackingPilot:
    def __init__(self, dynamics: Dynamics, allocator: Allocator) -> None:
        self._allocator = allocator
        pure = allocator.pure_wrench().min(axis=0)
        push = np.where(pure > 0, pure, 0.3 * scales.gross_wrench(dynamics).min(axis=0))
        push[~np.isin(range(6), allocator.axes)] = 0.0
        acceleration = push / dynamics.mass.diagonal()
        delay_s = dynamics.lag_s.max() + CYCLE_S
        bandwidth = np.repeat([0.4 / delay_s, 0.6 / delay_s], 3)
        top_speeds = scales.top_speeds(dynamics, push) * (0.9, 0.9, 0.9, 0.4, 0.4, 0.4)
        top_speeds[5] = scales.top_speeds(dynamics, 0.4 * push)[5]
        self._gains = np.array([
            np.minimum(bandwidth, acceleration / _SATURATING_ERROR),
            _BRAKING_SHARE * acceleration,
            top_speeds,
        ])  # fmt: skip
        self._delay_s = delay_s
        self._speeds_mps = scales.top_speed_mps(dynamics) * np.linspace(0.1, 1.0, 19)
        self._growth_per_s = [scales.growth_rate_per_s(dynamics, v) for v in self._speeds_mps]
        self._in_fluid = dynamics.in_fluid
        self._heading_rad: float | None = None
        self._seen_n = dynamics.force_high_n
        self._ranges_n = np.concatenate((dynamics.force_low_n, dynamics.force_high_n))
        self._range_tolerance_n = 0.015 * np.abs(self._ranges_n).max()
        self._goal = np.zeros(6)

    def steer(self, situation: Situation, in_time: Callable[[], bool]) -> Array:
        return self.allocate(situation.dynamics, self.wrench(situation))

    def allocate(self, dynamics: Dynamics, wrench: Array) -> Array:
        """Among the thrusters as they are now known."""
        if dynamics.force_high_n is not self._seen_n:
            self._seen_n = dynamics.force_high_n
            ranges_n = np.concatenate((dynamics.force_low_n, dynamics.force_high_n))
            if np.abs(ranges_n - self._ranges_n).max() > self._range_tolerance_n:
                self._allocator, self._ranges_n = (
                    self._allocator.refitted(dynamics),
                    ranges_n,
                )
        is_sound = math.isfinite(wrench @ wrench)
        return self._allocator.allocate(wrench if is_sound else np.zeros(6)).force_n

    def wrench(self, situation: Situation) -> Array:
        target = situation.target
        self._goal[:3] = target.position_ned_m
        cruise_mps = min(target.cruise_speed_mps, self.safe_speed_mps(situation.blind_s))
        self._goal[3:] = self._heading(situation), cruise_mps, target.arrival_speed_mps
        return _wrench(
            situation.dynamics.general_body(),
            situation.state,
            self._goal,
            self._gains,
            situation.walls,
        )

    def safe_speed_mps(self, blind_s: float) -> float:
        """A hull that turns broadside faster than navigation can tell must go more slowly."""
        fastest_per_s = _GROWTH_WHILE_BLIND / (blind_s + self._delay_s)
        return float(self._speeds_mps[max(bisect(self._growth_per_s, fastest_per_s) - 1, 0)])

    def _heading(self, situation: Situation) -> float:
        """Face the way ahead, as hulls are built to; nearby, take the heading asked for."""
        target = situation.target
        north_m, east_m, _ = (target.position_ned_m - situation.state[POSITION]).tolist()
        if self._in_fluid and math.hypot(north_m, east_m) > _FACE_TRAVEL_BEYOND_M:
            self._heading_rad = math.atan2(east_m, north_m)
        elif target.heading_rad is not None:
            self._heading_rad = target.heading_rad
        elif self._heading_rad is None:
            self._heading_rad = float(euler_from_quaternion(situation.state[ATTITUDE])[2])
        return self._heading_rad


@inlined
def _closing_velocity(
    error: eq.Triple, gains: Array, first_axis: int, most: float, at_end: float
) -> eq.Triple:
    """Straight along the error, as fast as each axis can go and still stop in time."""
    size = math.sqrt(error[0] ** 2 + error[1] ** 2 + error[2] ** 2) + 1e-12
    speed = most
    for at in range(3):
        bandwidth, braking, top = gains[:, first_axis + at]
        share = abs(error[at]) / size + 1e-9
        if bandwidth > 0.0:
            # Linear near the goal, and joined smoothly to constant braking farther out.
            knee = 3.0 * braking / (share * bandwidth)
            stopping = math.sqrt(knee**2 + 2.0 * braking / share * size) - knee
            speed = min(speed, top / share, max(stopping, at_end))
    return eq.add3((0.0, 0.0, 0.0), speed / size, error)


@compiled
def _wrench(body: eq.GeneralBody, state: Array, goal: Array, gains: Array, walls: Array) -> Array:
    position, attitude, velocity = read_motion(state)
    heading_rad, cruise_mps, arrival_mps = goal[3], goal[4], goal[5]
    offset = eq.add3(eq.triple_at(goal, 0), -1.0, position)
    if gains[_BANDWIDTH, 2] == 0.0:
        offset = offset[0], offset[1], 0.0
    closing = _closing_velocity(eq.to_body(attitude, offset), gains, 0, cruise_mps, arrival_mps)
    for at in range(2 * len(walls) - 1, -1, -1):  # twice over, and the nearest last
        inward = eq.to_body(attitude, eq.triple_at(walls[at % len(walls)], 0))
        room = eq.add3((0.0, 0.0, 0.0), -walls[at % len(walls), 3], inward)
        allowed = _closing_velocity(room, gains, 0, cruise_mps, 0.0)
        spare = eq.add3(closing, -1.0, allowed)
        spare_mps = spare[0] * inward[0] + spare[1] * inward[1] + spare[2] * inward[2]
        closing = eq.add3(closing, max(-spare_mps, 0.0), inward)
    current = eq.to_body(attitude, eq.triple_at(body.values, eq.CURRENT_NED))
    level = math.cos(0.5 * heading_rad), 0.0, 0.0, math.sin(0.5 * heading_rad)
    turn = eq.multiply(eq.conjugate(attitude), level)
    angles = eq.add3((0.0, 0.0, 0.0), math.copysign(2.0, turn[0]), turn[1:])
    # Tilt is righted at once, however long the heading takes.
    down = eq.down_in_body(attitude)
    yaw_rad = angles[0] * down[0] + angles[1] * down[1] + angles[2] * down[2]
    rates = eq.add3(
        _closing_velocity((-down[1], down[0], 0.0), gains, 3, _ANY_RATE_RPS, 0.0),
        _closing_velocity((0.0, 0.0, yaw_rad), gains, 3, _ANY_RATE_RPS, 0.0)[2],
        down,
    )
    wanted = eq.add3(closing, -1.0, current) + rates

    gap = eq.add6(wanted, -1.0, velocity)
    k = gains[_BANDWIDTH]
    # Body axes turn under a steady velocity; this much change needs no force.
    turning = eq.cross(velocity[:3], velocity[3:])
    change = eq.add3((k[0] * gap[0], k[1] * gap[1], k[2] * gap[2]), 1.0, turning)
    wrench = eq.times_mass(body, change + (k[3] * gap[3], k[4] * gap[4], k[5] * gap[5]))  # noqa: RUF005
    # Drag at the wanted velocity, so that the hull's own damping is kept and not cancelled.
    wrench = eq.add6(wrench, 1.0, eq.drag_wrench(body, wanted))
    wrench = eq.add6(wrench, 1.0, eq.coriolis_wrench(velocity, eq.times_mass(body, velocity)))
    wrench = eq.add6(wrench, -1.0, eq.restoring_wrench(body, attitude))
    return np.array(eq.add6(wrench, -1.0, eq.six_at(body.values, eq.BIAS_WRENCH)))
