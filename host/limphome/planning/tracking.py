"""The ordinary controller: asks for the wrench that follows a speed profile to the target.

Its gains come from the vehicle's figures. It needs every axis, so an underactuated vehicle
searches instead.
"""

import math
from bisect import bisect
from collections.abc import Callable, Sequence

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.model import equations as eq
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.state import ATTITUDE, POSITION, euler_from_quaternion, read_motion
from limphome.planning import strain
from limphome.planning.allocation import Allocator
from limphome.planning.pilot import CYCLE_S, Situation
from limphome.planning.rollouts import usable_thrusters
from limphome.planning.strain import level_at, level_share, tilting_nm

_BRAKING_SHARE = 0.4  # of the deceleration there is; the rest absorbs error and lag
# Errors that call for full thrust, in m/s and rad/s, and in m and rad: they must be well above
# the noise, which in water is eddies and navigation's wandering.
_SATURATING_IN_AIR, _SATURATING_IN_WATER = np.repeat([0.03, 0.05], 3), np.repeat([0.3, 0.1], 3)
_SATURATING_OFFSET_IN_WATER = np.repeat([0.8, 0.5], 3)
_LEAST_BANDWIDTH_IN_WATER, _LEAST_CLOSING_PER_S = 0.8, 0.25
_FACE_TRAVEL_BEYOND_M = 1.5
_ANY_RATE_RPS = 3.0
_GROWTH_WHILE_BLIND = 0.7  # e-foldings
# Staying level never slows it below the first; below the second it would rather go crabwise.
_LEAST_LEVEL_MPS, _FAIR_MPS = 0.2, 0.3
_SLOWS_FROM_RAD, _STOPS_AFTER_RAD = math.radians(8.0), math.radians(15.0)  # of tilt, and of more
_LEAP_MPS = 0.25
_JOLT_RAD, _JOLT_ON_STATION_RAD = 0.07, 0.25  # the steady tilt that correcting a speed may add
_SWING_DAMPING, _SHORT_LEVER_M = 0.4, 0.03
_EASY_THRUST = 0.6  # of the most there is
_EASY, _BEARABLE = 0.55, 0.9  # strains: it turns back under the first, and away over the second
_TURN_RAD = math.radians(15.0)
_TURNS_RAD = _TURN_RAD * np.arange(-11, 13)
_STRAIN_PER_RAD = 0.1  # what a turn must gain
_RECONSIDERS_S = 1.0

# Rows of the table of gains; its columns are the six axes.
_BANDWIDTH, _CLOSING, _BRAKING, _TOP_SPEED, _DAMPING = range(5)


class TrackingPilot:
    def __init__(self, dynamics: Dynamics, allocator: Allocator) -> None:
        self._allocator, self._in_fluid = allocator, dynamics.in_fluid
        self._delay_s = dynamics.lag_s.max() + CYCLE_S
        pure = allocator.pure_wrench()
        self._limits = _limits_of(dynamics, allocator.axes, pure)
        self._gains = _gains_of(dynamics, allocator.axes, pure.min(axis=0), self._delay_s)
        self._speeds_mps = scales.top_speed_mps(dynamics) * np.linspace(0.1, 1.0, 19)
        self._growth_per_s = [scales.growth_rate_per_s(dynamics, v) for v in self._speeds_mps]
        self._heading_rad: float | None = None
        self._crab_rad, self._considered_s = 0.0, -math.inf
        self._dynamics, self._body = dynamics, dynamics.general_body()
        self._seen_n = dynamics.force_high_n
        self._ranges_n = np.concatenate((dynamics.force_low_n, dynamics.force_high_n))
        self._range_tolerance_n = 0.015 * np.abs(self._ranges_n).max()
        self._goal = np.r_[np.zeros(6), self._in_fluid]

    def steer(self, situation: Situation, in_time: Callable[[], bool]) -> Array:
        return self.allocate(situation.dynamics, self.wrench(situation))

    def allocate(self, dynamics: Dynamics, wrench: Array) -> Array:
        """Among the thrusters as they are now known."""
        if dynamics.force_high_n is not self._seen_n:
            self._seen_n = dynamics.force_high_n
            ranges_n = np.concatenate((dynamics.force_low_n, dynamics.force_high_n))
            if np.abs(ranges_n - self._ranges_n).max() > self._range_tolerance_n:
                self._allocator, self._ranges_n = self._allocator.refitted(dynamics), ranges_n
                self._limits[strain.STUCK] = _stuck_moments(dynamics, self._limits)
        is_sound = math.isfinite(wrench @ wrench)
        return self._allocator.allocate(wrench if is_sound else np.zeros(6)).force_n

    def wrench(self, situation: Situation) -> Array:
        if situation.dynamics is not self._dynamics:
            self._dynamics, self._body = situation.dynamics, situation.dynamics.general_body()
        target = situation.target
        cruise_mps = min(target.cruise_speed_mps, self.safe_speed_mps(situation.blind_s))
        self._goal[:3] = target.position_ned_m
        self._goal[3:6] = self._heading(situation, cruise_mps), cruise_mps, target.arrival_speed_mps
        return _wrench(
            self._body, situation.state, self._goal, self._gains, self._limits, situation.walls
        )

    def safe_speed_mps(self, blind_s: float) -> float:
        """A hull that turns broadside faster than navigation can tell must go more slowly."""
        fastest_per_s = _GROWTH_WHILE_BLIND / (blind_s + self._delay_s)
        return float(self._speeds_mps[max(bisect(self._growth_per_s, fastest_per_s) - 1, 0)])

    def _heading(self, situation: Situation, cruise_mps: float) -> float:
        """Face the way ahead, as hulls are built to; nearby, take the heading asked for.

        Where neither is asked, or facing ahead is a strain, turn to where it is least.
        """
        target, offset_m = situation.target, self._goal[:3] - situation.state[POSITION]
        north_m, east_m, _ = offset_m.tolist()
        is_due = self._in_fluid and situation.time_s > self._considered_s + _RECONSIDERS_S
        if is_due:
            self._considered_s = situation.time_s
        if self._in_fluid and math.hypot(north_m, east_m) > _FACE_TRAVEL_BEYOND_M:
            ahead_rad = math.atan2(east_m, north_m)
            if is_due:
                velocity = offset_m * min(cruise_mps, _FAIR_MPS) / math.hypot(*offset_m)
                back_rad = -min(max(self._crab_rad, -_TURN_RAD), _TURN_RAD)
                heading_rad = ahead_rad + self._crab_rad
                is_easy = self._strains(np.array([heading_rad + back_rad]), velocity)[0] < _EASY
                turn_rad = back_rad if is_easy else self._easing_turn_rad(heading_rad, velocity)
                self._crab_rad = math.remainder(self._crab_rad + turn_rad, math.tau)
            self._heading_rad = ahead_rad + self._crab_rad
        elif target.heading_rad is not None:
            self._heading_rad = target.heading_rad
        elif self._heading_rad is None:
            self._heading_rad = float(euler_from_quaternion(situation.state[ATTITUDE])[2])
        elif is_due:
            self._heading_rad += self._easing_turn_rad(self._heading_rad, np.zeros(3))
        return self._heading_rad

    def _strains(self, headings_rad: Array, ground_ned_mps: Array) -> Array:
        thrust, tilt = strain.strains(self._body, self._limits, headings_rad, ground_ned_mps)
        # On station a tether's pull comes and goes, and is not worth turning for.
        return np.asarray(
            np.maximum(thrust / _EASY_THRUST, tilt / (1 if ground_ned_mps.any() else 2.0))
        )

    def _easing_turn_rad(self, heading_rad: float, ground_ned_mps: Array) -> float:
        strains = np.maximum(self._strains(heading_rad + _TURNS_RAD, ground_ned_mps), _BEARABLE)
        best_rad = _TURNS_RAD[(np.log(strains) + _STRAIN_PER_RAD * np.abs(_TURNS_RAD)).argmin()]
        return min(max(float(best_rad), -2 * _TURN_RAD), 2 * _TURN_RAD)


def _limits_of(dynamics: Dynamics, axes: Sequence[int], pure: Array) -> Array:
    """As `strain` reads them."""
    limits, usable = np.zeros((strain.LIMIT_ROWS, 6)), usable_thrusters(dynamics)
    limits[strain.MOST :] = pure
    if dynamics.planar or dynamics.righting_nm[2] <= 0 or not len(usable):
        return limits
    columns, steered = dynamics.wrench_per_n[:, usable], list(axes)
    for axis in {3, 4} - set(axes):
        tilting = columns[axis] @ np.linalg.pinv(columns[steered], 1e-3)
        limits[strain.TILTING + axis - 3, steered] = tilting
        limits[strain.PASSIVE, axis] = 1.0
    limits[strain.STUCK] = _stuck_moments(dynamics, limits)
    return limits


def _stuck_moments(dynamics: Dynamics, limits: Array) -> Array:
    """On each axis that is left to buoyancy, once the other thrusters have offset their push."""
    is_stuck = dynamics.force_low_n == dynamics.force_high_n
    stuck = dynamics.wrench_per_n @ (is_stuck * dynamics.force_low_n)
    stuck[3:5] -= limits[strain.TILTING : strain.STUCK] @ stuck
    return np.asarray(stuck * limits[strain.PASSIVE])


def _gains_of(dynamics: Dynamics, axes: Sequence[int], pure: Array, delay_s: float) -> Array:
    some = 0.3 * scales.gross_wrench(dynamics).min(axis=0)
    push = np.where(pure > 0, pure, some)
    push[~np.isin(range(6), axes)] = 0.0
    masses, drags = dynamics.mass.diagonal(), dynamics.linear_drag.diagonal()
    acceleration = push / masses
    bandwidth = np.minimum(np.repeat([0.4, 0.6], 3) / delay_s, acceleration / _SATURATING_IN_AIR)
    closing = bandwidth / 3
    if dynamics.in_fluid:
        firm = np.maximum(push, some)  # what only tilt holds back is still there to lean on
        gentle = np.maximum(firm / masses / _SATURATING_IN_WATER, _LEAST_BANDWIDTH_IN_WATER)
        bandwidth = np.minimum(bandwidth, gentle)
        gentle = firm / (_SATURATING_OFFSET_IN_WATER * (masses * bandwidth + drags + 1e-12))
        closing = np.minimum(bandwidth / 3, np.maximum(gentle, _LEAST_CLOSING_PER_S))
    top_speeds = scales.top_speeds(dynamics, push) * (0.9, 0.9, 0.9, 0.4, 0.4, 0.4)
    top_speeds[5] = scales.top_speeds(dynamics, 0.4 * push)[5]
    wanted = 2 * _SWING_DAMPING * np.sqrt(masses * max(dynamics.righting_nm[2], 0.0))
    damping = np.maximum(wanted - drags, 0.0)
    return np.array([bandwidth, closing, _BRAKING_SHARE * acceleration, top_speeds, damping])


@inlined
def _closing_velocity(
    error: eq.Triple, gains: Array, first_axis: int, most: float, at_end: float
) -> eq.Triple:
    """Straight along the error, as fast as each axis can go and still stop in time."""
    size = math.sqrt(error[0] ** 2 + error[1] ** 2 + error[2] ** 2) + 1e-12
    speed = most
    for at in range(3):
        _, closing, braking, top, _ = gains[:, first_axis + at]
        share = abs(error[at]) / size + 1e-9
        if closing > 0.0:
            # Linear near the goal, and joined smoothly to constant braking farther out.
            knee = braking / (share * closing)
            stopping = math.sqrt(knee**2 + 2.0 * braking / share * size) - knee
            speed = min(speed, top / share, max(stopping, at_end))
    return eq.add3((0.0, 0.0, 0.0), speed / size, error)


@inlined
def _steadied(
    body: eq.GeneralBody,
    gains: Array,
    limits: Array,
    motion: eq.Motion,
    steady: eq.Six,
    jolt: eq.Six,
    most_rad: float,
) -> eq.Six:
    """The sum of both wrenches. On an axis that is left to buoyancy the jolt is eased, and what
    thrust does to that axis is used to damp its swing, and to bring it back from a tilt.
    """
    down = eq.down_in_body(motion[1])
    for axis in range(3, 5):
        if limits[strain.PASSIVE, axis]:
            most_nm = most_rad * body.values[eq.RIGHTING_MOMENT + 2]
            given_nm = tilting_nm(limits, axis, jolt[:3] + (0.0, 0.0, 0.0))  # noqa: RUF005
            wanted_nm = min(max(given_nm, -most_nm), most_nm)
            wanted_nm -= gains[_DAMPING, axis] * motion[2][axis]
            tilt_rad = down[1] if axis == 3 else -down[0]
            net_nm = tilting_nm(limits, axis, steady) + limits[strain.STUCK, axis] - steady[axis]
            if net_nm * tilt_rad < 0.0:
                wanted_nm += net_nm * min(abs(tilt_rad) / strain.LEVEL_RAD, 2.0)
            # A short lever would take a great force, so it is used less.
            levers_m = eq.triple_at(limits[strain.TILTING + axis - 3], 0)
            squared = levers_m[0] ** 2 + levers_m[1] ** 2 + levers_m[2] ** 2 + _SHORT_LEVER_M**2
            jolt = eq.add3(jolt[:3], (wanted_nm - given_nm) / squared, levers_m) + jolt[3:]
    return eq.add6(steady, 1.0, jolt)


@inlined
def _level_velocity(
    body: eq.GeneralBody, limits: Array, attitude: eq.Quaternion, heading_rad: float, way: eq.Triple
) -> eq.Triple:
    """As much of this velocity as a hull in water can make and stay level."""
    speed_mps = math.sqrt(way[0] ** 2 + way[1] ** 2 + way[2] ** 2)
    if speed_mps <= _LEAST_LEVEL_MPS:
        return way
    north, east, _ = eq.forward_in_ned(attitude)
    facing_rad, least = math.atan2(east, north), _LEAST_LEVEL_MPS / speed_mps
    share = max(0.5 + 0.5 * math.cos(heading_rad - facing_rad), 0.0) ** 2  # turn first
    share = max(share, min(_FAIR_MPS / speed_mps, 1.0))
    tilt_rad = math.acos(min(max(eq.down_in_body(attitude)[2], -1.0), 1.0))
    share = min(share, max(1.0 - (tilt_rad - _SLOWS_FROM_RAD) / _STOPS_AFTER_RAD, least))
    if limits[strain.PASSIVE, 3] or limits[strain.PASSIVE, 4]:
        share = min(share, level_share(body, limits, facing_rad, eq.to_ned(attitude, way), least))
    return eq.add3((0.0, 0.0, 0.0), share, way)


@compiled
def _wrench(
    body: eq.GeneralBody, state: Array, goal: Array, gains: Array, limits: Array, walls: Array
) -> Array:
    position, attitude, velocity = read_motion(state)
    heading_rad, cruise_mps, arrival_mps = goal[3], goal[4], goal[5]
    offset = eq.add3(eq.triple_at(goal, 0), -1.0, position)
    if gains[_BANDWIDTH, 2] == 0.0:
        offset = offset[0], offset[1], 0.0
    closing = _closing_velocity(eq.to_body(attitude, offset), gains, 0, cruise_mps, arrival_mps)
    in_fluid = goal[6] > 0.0
    if in_fluid:
        closing = _level_velocity(body, limits, attitude, heading_rad, closing)
    for at in range(2 * len(walls) - 1, -1, -1):  # twice over, and the nearest last
        inward = eq.to_body(attitude, eq.triple_at(walls[at % len(walls)], 0))
        room = eq.add3((0.0, 0.0, 0.0), -walls[at % len(walls), 3], inward)
        allowed = _closing_velocity(room, gains, 0, cruise_mps, 0.0)
        spare = eq.add3(closing, -1.0, allowed)
        spare_mps = spare[0] * inward[0] + spare[1] * inward[1] + spare[2] * inward[2]
        closing = eq.add3(closing, max(-spare_mps, 0.0), inward)
    current = eq.to_body(attitude, eq.triple_at(body.values, eq.CURRENT_NED))
    turn = eq.multiply(eq.conjugate(attitude), level_at(heading_rad))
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
    if in_fluid:  # motors do not all start at once, so a leap would throw the hull about
        size_mps = math.sqrt(gap[0] ** 2 + gap[1] ** 2 + gap[2] ** 2)
        leap = max(1.0 - _LEAP_MPS / (size_mps + 1e-12), 0.0)
        wanted = eq.add3(wanted[:3], -leap, gap[:3]) + rates
        gap = eq.add6(wanted, -1.0, velocity)
    k = gains[_BANDWIDTH]
    # Body axes turn under a steady velocity; this much change needs no force.
    turning = eq.cross(velocity[:3], velocity[3:]) + (0.0, 0.0, 0.0)  # noqa: RUF005
    change = (
        k[0] * gap[0],
        k[1] * gap[1],
        k[2] * gap[2],
        k[3] * gap[3],
        k[4] * gap[4],
        k[5] * gap[5],
    )
    # Drag at the wanted velocity, so that the hull's own damping is kept and not cancelled.
    steady = eq.add6(eq.times_mass(body, turning), 1.0, eq.drag_wrench(body, wanted))
    steady = eq.add6(steady, 1.0, eq.coriolis_wrench(velocity, eq.times_mass(body, velocity)))
    steady = eq.add6(steady, -1.0, eq.restoring_wrench(body, attitude))
    steady = eq.add6(steady, -1.0, eq.six_at(body.values, eq.BIAS_WRENCH))
    motion = position, attitude, velocity
    is_near = offset[0] ** 2 + offset[1] ** 2 + offset[2] ** 2 < _FACE_TRAVEL_BEYOND_M**2
    jolt, most_rad = eq.times_mass(body, change), _JOLT_ON_STATION_RAD if is_near else _JOLT_RAD
    return np.array(_steadied(body, gains, limits, motion, steady, jolt, most_rad))
