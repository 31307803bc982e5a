"""Closes the loop by searching again and again, each time from the last plan."""

import math
from collections.abc import Callable

import numpy as np

from limphome.arrays import Array, Array32
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.equations import BIAS_WRENCH
from limphome.model.state import POSITION
from limphome.planning import goal_cost as costs
from limphome.planning.gauss_newton import GaussNewton
from limphome.planning.pilot import CYCLE_S, Situation, Target
from limphome.planning.rollouts import (
    Problem,
    idle_force_n,
    make_flight,
    usable_thrusters,
)
from limphome.planning.search import Search
from limphome.planning.spline import idle_levels, spline_policy

_KNOTS = 8
# A lone thruster in water makes way by pulsing: drag resists a fast turn more than a slow one.
_LONE_KNOTS, _LONE_HORIZONS = 48, 4.0
_ITERATIONS = 8
_FRESH_STARTS = 2
_FIRST_STARTS = 8
_MOST_IN_A_ROUND = 400  # rollouts: a round cannot be interrupted
_REPLANS_PER_FRESH_LOOK = 5
_SWITCH_BELOW = 0.95  # of the incumbent's cost: two plans of like cost must not take turns
_NEAR_M = 0.1
_MOST_URGENCY, _URGENCY_LASTS = 8.0, 4.0  # times the weight on position; horizons
_RESTLESS_SWELL_M, _RESTLESS_NEAR_M = (0.01, 0.03), 0.4
_PASSING = np.array([1.0, 1.0, 0.0, 0.0, 0.0, 0.5])  # the share of a disturbance that is eddies
_EDDIES_MPS2 = 0.04  # and the most that they push
_LEAST_SPEED = 0.05  # m/s and rad/s


class RecedingPilot:
    """Multi-start Gauss-Newton on a spline whose knots are dense near the present."""

    def __init__(self, dynamics: Dynamics, random: np.random.Generator) -> None:
        self._random = random
        self._usable = usable_thrusters(dynamics)
        is_lone = len(self._usable) == 1 and dynamics.in_fluid
        knots, horizons = (_LONE_KNOTS, _LONE_HORIZONS) if is_lone else (_KNOTS, 1.0)
        turning_s = scales.travel_time_s(dynamics, np.array([1.0, 0, 0]))
        self.turning_s = min(max(turning_s, 2.0), 40.0)
        self.horizon_s = horizons * self.turning_s
        self.replan_s = CYCLE_S * float(np.clip(round(self.horizon_s / 100 / CYCLE_S), 1, 4))
        self._knot_s = self.horizon_s * np.linspace(0.0, 1.0, knots) ** 1.8
        half_spans_s = np.repeat(np.diff(self._knot_s) / 2, 2)
        steps = np.ceil(half_spans_s / scales.rollout_step_s(dynamics)).astype(np.int64)
        self._step_s = np.repeat(half_spans_s / steps, steps)
        self._sampled = np.cumsum(steps) - 1
        self._sample_weight = np.sqrt(half_spans_s / self.horizon_s)
        self._policy = spline_policy(self._knot_s, self._step_s, len(self._usable))
        self._braking_mps2 = float(
            0.25 * (scales.gross_wrench(dynamics).max(axis=0) / dynamics.mass.diagonal())[:2].max()
        )
        self._eddies = np.r_[_EDDIES_MPS2 * dynamics.mass.diagonal()[:3], np.full(3, np.inf)]
        self._speeds = scales.top_speeds(dynamics)
        damping = (
            dynamics.linear_drag.diagonal() + dynamics.quadratic_drag.diagonal() * self._speeds
        )
        self._coast_s = dynamics.mass.diagonal() / (damping + 1e-12)
        self._drift_s = float(min(5 * self.horizon_s, self._coast_s[:2].max()))
        # In water, a crippled vehicle often must take the heading that the current allows.
        self._heading_weight = 4.0 if dynamics.in_fluid else 20.0
        # Without drag, the least slip in a plan grows for ever, so it is worth polishing.
        self._small_cost = 3.0 if dynamics.in_fluid else 0.05
        self._levels: Array32 | None = None  # (knots, usable)
        self._planned_s = -math.inf
        self._target: Target | None = None
        self._replans = 0
        self._urgency, self._nearest_m, self._nearer_s = 1.0, math.inf, 0.0
        self.evaluations, self.cost = 0, math.inf

    def steer(self, situation: Situation, in_time: Callable[[], bool]) -> Array | None:
        if not len(self._usable):
            return None
        if situation.time_s - self._planned_s > self.replan_s - CYCLE_S / 2:
            self.replan(situation, in_time)
        if self._levels is None:
            return None
        dynamics = situation.dynamics
        level = self._levels_at(situation.time_s + np.array([CYCLE_S / 2]))[0]
        low_n, high_n = dynamics.force_low_n[self._usable], dynamics.force_high_n[self._usable]
        force_n = idle_force_n(dynamics)
        force_n[self._usable] = (level * (high_n - low_n) + high_n + low_n) / 2
        return force_n

    def replan(self, situation: Situation, in_time: Callable[[], bool] = lambda: True) -> None:
        self._note_headway(situation)
        problem = self.problem(situation)
        idle = np.tile(idle_levels(problem.flight), len(self._knot_s))
        is_new = self._levels is None or situation.target is not self._target
        warm = idle if self._levels is None else self._levels_at(situation.time_s + self._knot_s)
        best = self._search(problem, warm.reshape(1, -1), in_time)
        if (is_new or self._replans % _REPLANS_PER_FRESH_LOOK == 0) and in_time():
            count = _FIRST_STARTS if is_new else _FRESH_STARTS
            sizes = np.exp(self._random.uniform(math.log(0.05), math.log(0.7), (count, 1)))
            starts = (idle + sizes * self._random.normal(size=(count, len(idle)))).astype(
                np.float32
            )
            to_beat = _SWITCH_BELOW * best.best_cost
            together = max(_MOST_IN_A_ROUND // len(idle), 1)
            for first in range(0, count, together):
                fresh = self._search(problem, starts[first : first + together], in_time)
                if fresh.best_cost < to_beat:
                    best, to_beat = fresh, fresh.best_cost
                if not in_time():
                    break
        is_sound = math.isfinite(best.best_cost)
        self._levels = best.best.reshape(len(self._knot_s), -1) if is_sound else None
        self._planned_s, self._target, self.cost = (
            situation.time_s,
            situation.target,
            best.best_cost,
        )
        self._replans += 1

    def _note_headway(self, situation: Situation) -> None:
        """A free-flyer at rest is in a local minimum: each way to the goal first costs more."""
        target, axes = situation.target, 2 if situation.dynamics.planar else 3
        distance_m = math.dist(target.position_ned_m[:axes], situation.state[:axes])
        if target is not self._target or situation.dynamics.in_fluid or target.only_slows:
            self._urgency, self._nearest_m = 1.0, math.inf
        elif (
            distance_m < 1.5 * _NEAR_M
        ):  # it fades slowly, or a stuck thruster would widen an orbit
            fading = math.exp(-self.replan_s / (_URGENCY_LASTS * self.horizon_s))
            self._urgency, self._nearest_m = max(fading * self._urgency, 1.0), math.inf
        if distance_m < self._nearest_m - min(
            _NEAR_M, target.cruise_speed_mps * self.horizon_s / 8
        ):
            self._nearest_m, self._nearer_s = distance_m, situation.time_s
        elif situation.time_s - self._nearer_s > self.horizon_s / 2:
            self._urgency, self._nearer_s = min(2 * self._urgency, _MOST_URGENCY), situation.time_s

    def problem(self, situation: Situation) -> Problem:
        """Relative to the vehicle's position, since the kernel works in float32."""
        target, start = situation.target, situation.state.copy()
        goal_m = target.position_ned_m - start[POSITION]
        start[POSITION] = 0.0
        if situation.dynamics.planar:
            goal_m[2] = 0.0
        # To arrive with speed, aim to stop that much farther on.
        beyond_m = target.arrival_speed_mps**2 / (2 * self._braking_mps2 + 1e-12)
        goal_m *= 1.0 + beyond_m / max(float(np.linalg.norm(goal_m)), 1e-6)
        # In restless water no error lasts, so a small one is not worth a wide manoeuvre; nor
        # does an eddy's push, which must not be planned against for the whole horizon.
        restless = float(np.interp(situation.swell_m, _RESTLESS_SWELL_M, (0.0, 1.0)))
        near_m = _NEAR_M + restless * (_RESTLESS_NEAR_M - _NEAR_M)
        flight = make_flight(situation.dynamics, start, self._step_s, situation.force_n)
        passing = situation.dynamics.bias_wrench.clip(-self._eddies, self._eddies)
        flight.body.values[BIAS_WRENCH:] -= restless * _PASSING * passing
        cost = costs.goal_cost(
            flight,
            self._sampled,
            self._weights(target, float(np.linalg.norm(goal_m)), near_m, restless),
            goal_m,
            heading_rad=target.heading_rad or 0.0,
            near_m=near_m,
            near_mps=near_m / self._drift_s,
            speed_limit_mps=target.cruise_speed_mps,
            max_tilt_rad=min(0.7 * situation.max_tilt_rad, math.pi),
            walls=situation.walls,
        )
        return Problem(flight, self._policy, cost)

    def _weights(self, target: Target, distance_m: float, near_m: float, restless: float) -> Array:
        """In units where being _NEAR_M from the goal costs about 1."""
        # An axis that nothing drives has no speed of its own, and must not get a boundless weight.
        speed_mps = max(self._speeds[:2].max(), 0.3 * self._speeds[2], _LEAST_SPEED)
        turn_rps = max(self._speeds[5], 0.3 * self._speeds[3:].max(), _LEAST_SPEED)
        each = np.zeros(costs.WEIGHT_COUNT)
        each[costs.PLACE] = 1.0 / math.sqrt(_NEAR_M * near_m)  # the same when far away
        each[costs.SPEED] = 0.5 / speed_mps
        each[costs.SPIN] = (1.0 if target.heading_rad is None else 0.3) / turn_rps / (1 + restless)
        each[costs.TILT] = 4.0
        each[costs.HEADING] = 0.0 if target.heading_rad is None else self._heading_weight
        each[costs.OVERSPEED] = 60.0 / speed_mps
        each[costs.EFFORT] = 0.3 + 1.5 * restless / (1.0 + (distance_m / (2 * near_m)) ** 4)
        each[[costs.TRESPASS, costs.OVERTILT]] = 100.0, 200.0
        weights = np.outer(self._sample_weight, each)
        # Position comes first: no heading is worth staying away from the goal for.
        weights[:, costs.HEADING] /= math.sqrt(1.0 + (distance_m / (1.4 * _NEAR_M)) ** 4)
        # The last sample stands for all later time: motion left over counts as the drift it causes.
        place, heading = each[costs.PLACE], each[costs.HEADING]
        weights[-1, [costs.PLACE, costs.HEADING]] = 0.6 * place, 0.6 * heading
        weights[-1, costs.SPEED] = place * self._drift_s * _NEAR_M / near_m
        weights[-1, costs.SPIN] = (
            10.0 * min(0.25 * self.horizon_s, self._coast_s[5]) / (1 + restless)
        )
        weights[:, costs.PLACE] *= 0.0 if target.only_slows else self._urgency
        at_end = self._urgency if distance_m > 5 * _NEAR_M else 1.0  # nearer, it would never arrive
        weights[-1, costs.PLACE] *= at_end
        weights[:, [costs.OVERSPEED, costs.TRESPASS, costs.OVERTILT]] *= self._urgency * at_end
        return weights

    def _search(self, problem: Problem, starts: Array32, in_time: Callable[[], bool]) -> Search:
        search = Search(
            GaussNewton(starts, tolerance=3e-3, small_cost=self._small_cost), problem.score
        )
        search.run(_ITERATIONS * (starts.size + 17 * len(starts)), in_time)
        self.evaluations += search.evaluations
        return search

    def _levels_at(self, time_s: Array) -> Array32:
        assert self._levels is not None
        place = np.interp(time_s - self._planned_s, self._knot_s, np.arange(len(self._knot_s)))
        before = np.minimum(place.astype(np.int64), len(self._knot_s) - 2)
        share = (place - before).astype(np.float32)[:, None]
        return np.asarray((1 - share) * self._levels[before] + share * self._levels[before + 1])
