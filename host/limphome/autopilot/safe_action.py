"""Giving up: noticing that a goal is out of reach, and what is done then."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from limphome.arrays import Array
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.state import ANGULAR, LINEAR, POSITION, over_ground
from limphome.planning.allocation import Allocator, full_allocator
from limphome.planning.pilot import Pilot, Situation, Target
from limphome.planning.receding import RecedingPilot
from limphome.planning.rollouts import usable_thrusters
from limphome.planning.tracking import TrackingPilot

_LEAST_PATIENCE_S, _MOST_PATIENCE_S = 60.0, 180.0
_AT_SURFACE_M = 0.3
_SECOND_CHANCES = 1


class Patience:
    """Runs out when a figure that should fall has not done so for a while."""

    def __init__(self, dynamics: Dynamics, time_s: float, step: float) -> None:
        turning_s = scales.travel_time_s(dynamics, np.array([1.0, 0.0, 0.0]))
        self.lasts_s = min(max(2.5 * turning_s, _LEAST_PATIENCE_S), _MOST_PATIENCE_S)
        self._step, self._best, self._worst = step, math.inf, -math.inf
        self._last_s, self._waited_s, self._second_chances = time_s, 0.0, _SECOND_CHANCES

    def has_run_out(self, time_s: float, figure: float, good_enough: float) -> bool:
        self._waited_s += min(time_s - self._last_s, 0.5)  # time without navigation does not count
        self._last_s, self._worst = time_s, max(self._worst, figure)
        # One that was set back and is making it up gets longer; one that circles, not for ever.
        is_catching_up = self._waited_s > self.lasts_s and figure < self._worst - 10 * self._step
        if is_catching_up and self._second_chances:
            self._second_chances -= 1
            self._best = math.inf
        if figure < self._best - self._step or figure <= good_enough:
            self._best, self._worst, self._waited_s = figure, figure, 0.0
        if figure <= good_enough:
            self._second_chances = _SECOND_CHANCES
        return self._waited_s > self.lasts_s


class SafeAction:
    """A submersible surfaces and stays there; a boat or a free-flyer slows as far as it can.

    Either ends with thrust off once it stops making headway.
    """

    def __init__(
        self, dynamics: Dynamics, time_s: float, surface_m: float, random: np.random.Generator
    ) -> None:
        self.surfaces = dynamics.is_submersible
        self._surface_m = surface_m
        self._depth_m: float | None = None
        headway = 0.1 if self.surfaces else 0.05 * scales.top_speed_mps(dynamics)  # m, or m/s
        self._patience = Patience(dynamics, time_s, headway)
        self._random = random
        self._stop = Target(np.zeros(3), None, math.inf, only_slows=True)
        self.is_over = False
        self.refit(dynamics)

    def refit(self, dynamics: Dynamics) -> None:
        self._pilot: Pilot
        if self.surfaces:
            # Heave, with as much of the attitude as can be held along with it.
            choices = (Allocator(dynamics, axes) for axes in ((2, 3, 4), (2, 3), (2, 4), (2,)))
            climbing = max(choices, key=lambda each: each.pure_wrench()[0, 2] > 0)
            self._pilot = TrackingPilot(dynamics, climbing)
        elif allocator := full_allocator(dynamics):
            self._pilot = TrackingPilot(dynamics, allocator)
        else:
            self._pilot = RecedingPilot(dynamics, self._random)
        self._has_thrust = len(usable_thrusters(dynamics)) > 0

    def steer(self, situation: Situation, in_time: Callable[[], bool]) -> Array | None:
        """None once there is nothing more to be gained."""
        state, goal_m = situation.state, situation.state[POSITION].copy()
        if self.surfaces:
            if self._depth_m is None:  # one that is higher already is not sent down
                self._depth_m = min(self._surface_m + _AT_SURFACE_M / 2, float(goal_m[2]))
            goal_m[2] = self._depth_m
            target = Target(goal_m, None, situation.target.cruise_speed_mps)
            figure, good_enough = float(state[2]), self._surface_m + _AT_SURFACE_M
        else:
            self._stop.position_ned_m[:] = goal_m
            ground = over_ground(state, situation.dynamics.current_ned_mps)
            target, good_enough = self._stop, -math.inf
            figure = float(np.linalg.norm(ground[LINEAR]) + 0.1 * np.linalg.norm(ground[ANGULAR]))
        self.is_over |= not self._has_thrust
        self.is_over |= self._patience.has_run_out(situation.time_s, figure, good_enough)
        return (
            None if self.is_over else self._pilot.steer(replace(situation, target=target), in_time)
        )
