"""Chooses who steers: the ordinary controller, a search, or a saved controller."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from limphome.arrays import Array
from limphome.autopilot.headway import Headway
from limphome.model.dynamics import Dynamics
from limphome.planning.allocation import full_allocator, position_allocator
from limphome.planning.controller_file import Controller
from limphome.planning.methods import PlannerKeys, search_pilot
from limphome.planning.pilot import Pilot, Situation
from limphome.planning.rollouts import usable_thrusters
from limphome.planning.tracking import TrackingPilot

_ROOM_OVER_GOAL_M = 0.5  # a boundary at the goal itself would hamper the search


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
        self._headway: Headway | None = None
        self.has_stalled = self.is_underactuated = False

    @property
    def name(self) -> str:
        if self._controller:
            return "saved controller"
        if self._searching:
            return f"{self._searches_by.optimizer} search of a {self._searches_by.policy} policy"
        return "controller with allocation"

    @property
    def has_controller(self) -> bool:
        return self._controller is not None

    def refit(self, dynamics: Dynamics, after_fault: bool, max_tilt_rad: float = np.pi) -> None:
        """To the thrusters that are left."""
        allocator = full_allocator(dynamics, max_tilt_rad)
        self.is_underactuated = allocator is None
        self.tracking = TrackingPilot(
            dynamics, allocator or position_allocator(dynamics, max_tilt_rad)
        )
        usable = usable_thrusters(dynamics).tolist()
        planner = self._planner if after_fault else PlannerKeys()
        if usable != self._usable or self.is_underactuated or not planner.is_default:
            self.has_stalled, self._headway = False, None
        if self._controller:  # a verdict does not start its plan again
            self._searching = self._searching or self._controller.pilot(dynamics)
        elif planner.is_default and not (self.is_underactuated or self.has_stalled):
            self._searching = None
        elif self._searching is None or (usable, planner) != (self._usable, self._searches_by):
            self._searching = search_pilot(planner, dynamics, self._random)
        self._usable, self._searches_by = usable, planner

    def steer(self, situation: Situation, in_time: Callable[[], bool]) -> Array:
        """Each thruster's force."""
        assert self.tracking is not None
        self._watch_headway(situation, self.tracking)
        if self._searching:
            force_n = self._searching.steer(_under_the_surface(situation), in_time)
            if force_n is not None and np.isfinite(force_n).all():
                return force_n
        wrench = self.tracking.wrench(situation)
        return self.tracking.allocate(situation.dynamics, wrench)

    def _watch_headway(self, situation: Situation, tracking: TrackingPilot) -> None:
        """The controller gets the first try at each target, and the search any that it fails at."""
        if self._headway is None or self._headway.target is not situation.target:
            self._headway = Headway(situation)
            if self.has_stalled:
                self.has_stalled, self._searching = False, None
        if self._searching is None:
            safe_mps = tracking.safe_speed_mps(situation.blind_s)
            if self._headway.is_poor(situation, safe_mps):
                self.has_stalled = True
                self._searching = search_pilot(self._searches_by, situation.dynamics, self._random)


def _under_the_surface(situation: Situation) -> Situation:
    """The model's water has no top, so a search would gladly plan a way through the air."""
    if not situation.dynamics.is_submersible:
        return situation
    surface_m = min(situation.target.position_ned_m[2] - _ROOM_OVER_GOAL_M, 0.0)
    # One that is above it already has its origin under water, and must not be rushed down.
    room_m = max(situation.state[2] - surface_m, 0.0)
    return replace(situation, walls=np.concatenate((situation.walls, [(0, 0, 1, room_m)])))
