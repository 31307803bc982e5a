"""Chooses who steers: the ordinary controller, a search, or a saved controller."""

import math
from collections.abc import Callable

import numpy as np

from limphome.arrays import Array
from limphome.autopilot.safe_action import Patience
from limphome.model.dynamics import Dynamics
from limphome.model.state import POSITION
from limphome.planning.allocation import full_allocator, position_allocator
from limphome.planning.controller_file import Controller
from limphome.planning.methods import PlannerKeys, search_pilot
from limphome.planning.pilot import Pilot, Situation, Target
from limphome.planning.rollouts import usable_thrusters
from limphome.planning.tracking import TrackingPilot

_HEADWAY_M, _HELD_WITHIN_M = 0.1, 0.2
_SHARE_OF_PATIENCE = 1 / 6  # which leaves the search time, before the goal is given up


class Helm:
    """It always has an answer: when a search has none, plain allocation gives one."""

    def __init__(
        self, planner: PlannerKeys, controller: Controller | None, random: np.random.Generator
    ) -> None:
        self._planner, self._controller, self._random = planner, controller, random
        self.tracking: TrackingPilot | None = None
        self._searching: Pilot | None = None
        self._searches_by = PlannerKeys()
        self._usable: list[int] = []
        self._watched: tuple[Target, Patience] | None = None
        self._after_fault = self.has_stalled = self.is_underactuated = False

    @property
    def name(self) -> str:
        if self._controller:
            return "saved controller"
        if self._searching:
            return f"{self._searches_by.optimizer} search of a {self._searches_by.policy} policy"
        return "controller with allocation"

    def refit(self, dynamics: Dynamics, after_fault: bool, max_tilt_rad: float = np.pi) -> None:
        """To the thrusters that are left."""
        allocator = full_allocator(dynamics, max_tilt_rad)
        self.is_underactuated, self._after_fault = allocator is None, after_fault
        self.tracking = TrackingPilot(
            dynamics, allocator or position_allocator(dynamics, max_tilt_rad)
        )
        usable = usable_thrusters(dynamics).tolist()
        self.has_stalled &= usable == self._usable
        planner = self._planner if after_fault else PlannerKeys()
        if self._controller:
            self._searching = self._controller.pilot(dynamics)
        elif planner.is_default and not (self.is_underactuated or self.has_stalled):
            self._searching = None
        elif self._searching is None or (usable, planner) != (self._usable, self._searches_by):
            self._searching = search_pilot(planner, dynamics, self._random)
        self._usable, self._searches_by = usable, planner

    def steer(
        self, situation: Situation, probe_wrench: Array | None, in_time: Callable[[], bool]
    ) -> Array:
        """Each thruster's force. The controller offsets the push that a probe should give."""
        assert self.tracking is not None
        if self._searching is None and self._after_fault and self._makes_no_headway(situation):
            self.has_stalled = True
            self._searching = search_pilot(self._searches_by, situation.dynamics, self._random)
        force_n = self._searching.steer(situation, in_time) if self._searching else None
        if force_n is not None and np.isfinite(force_n).all():
            return force_n
        wrench = self.tracking.wrench(situation)
        if probe_wrench is not None:
            wrench -= probe_wrench
        return self.tracking.allocate(situation.dynamics, wrench)

    def _makes_no_headway(self, situation: Situation) -> bool:
        """An axis that is only weak can hold the controller at a heading that the current beats."""
        target, dynamics, time_s = situation.target, situation.dynamics, situation.time_s
        if self._watched is None or self._watched[0] is not target:
            self._watched = target, Patience(dynamics, time_s, _HEADWAY_M, _SHARE_OF_PATIENCE)
        offset_m = (target.position_ned_m - situation.state[POSITION]).tolist()
        distance_m = math.hypot(*offset_m[: 2 if dynamics.planar else 3])
        return (
            self._watched[1].has_run_out(time_s, distance_m, _HELD_WITHIN_M) and dynamics.in_fluid
        )
