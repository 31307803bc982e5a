"""A mission: its file's keys, and progress along it."""

import math
from collections import deque
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from limphome.arrays import Array
from limphome.events import Event
from limphome.files import FileTable, NonNegative, Number, Positive, load_toml
from limphome.model import scales
from limphome.model.vehicle import Vehicle
from limphome.planning.pilot import Target

MAX_WAYPOINTS = 10_000
_CRUISE_SHARE = 0.7
_PASSING_WITHIN_M = 0.5

Place = Annotated[
    tuple[Annotated[float, Field(strict=True, ge=-1e6, le=1e6)], ...],
    Field(min_length=3, max_length=3),
]


class Waypoint(FileTable):
    position_m: Place
    heading_deg: Number | None = None
    radius_m: Positive = 0.2
    arrival_speed_mps: NonNegative | None = None  # default: cruising, but 0 at the last
    cruise_speed_mps: Positive | None = None


class Mission(FileTable):
    waypoint: Annotated[tuple[Waypoint, ...], Field(max_length=MAX_WAYPOINTS)] = ()
    home: Waypoint | None = None


def load_mission(path: str | Path) -> Mission:
    return load_toml(Path(path), Mission)


class Route:
    """Works through the waypoints, and holds at the last one, or where it starts if there is none."""

    def __init__(self, vehicle: Vehicle, mission: Mission) -> None:
        self.mission = mission
        self._planar = vehicle.dynamics.planar
        self._cruise_mps = _CRUISE_SHARE * scales.top_speed_mps(vehicle.dynamics)
        self._left = deque((f"waypoint {n}", each) for n, each in enumerate(mission.waypoint, 1))
        self._target: Target | None = None
        self._nearest_m = math.inf
        self.is_homing = False
        self.has_arrived = False

    @property
    def goal(self) -> Waypoint | None:
        return self._left[0][1] if self._left else None

    @property
    def goal_name(self) -> str:
        return self._left[0][0] if self._left else "the start"

    @property
    def is_on_last_leg(self) -> bool:
        return len(self._left) <= 1

    def go_to(self, waypoint: Waypoint, name: str = "the goal") -> None:
        self._left = deque([(name, waypoint)])
        self._target, self.has_arrived, self.is_homing = None, False, False

    def go_home(self) -> bool:
        """False if there is no home, or it is the goal already."""
        if self.mission.home is None or self.is_homing:
            return False
        self.go_to(self.mission.home, "home")
        self.is_homing = True
        return True

    def distance_m(self, position_ned_m: Array) -> float:
        if self.goal is None:
            return 0.0
        axes = 2 if self._planar else 3
        return math.dist(self.goal.position_m[:axes], position_ned_m[:axes].tolist())

    def follow(self, time_s: float, position_ned_m: Array, events: list[Event]) -> Target:
        if not self._left:
            here = Waypoint(position_m=tuple(position_ned_m.clip(-1e6, 1e6).tolist()))
            self._left.append(("the start", here))
            self.has_arrived = True
        if self._target is not None and not self.has_arrived and self._is_there(position_ned_m):
            events.append(Event(time_s, "mission", f"Reached {self.goal_name}."))
            self.has_arrived = len(self._left) == 1
            if not self.has_arrived:
                self._left.popleft()
            if not self.has_arrived or self._target.arrival_speed_mps:
                self._target = None
        if self._target is None:
            self._target, self._nearest_m = self._target_for(self._left[0][1]), math.inf
        return self._target

    def _is_there(self, position_ned_m: Array) -> bool:
        assert self._target is not None
        distance_m, radius_m = self.distance_m(position_ned_m), self._left[0][1].radius_m
        self._nearest_m = min(self._nearest_m, distance_m)
        # A waypoint that is passed through at speed, and narrowly missed, is not circled.
        has_passed = self._nearest_m + 0.1 < distance_m < radius_m + _PASSING_WITHIN_M
        return distance_m <= radius_m or (has_passed and self._target.arrival_speed_mps > 0)

    def _target_for(self, waypoint: Waypoint) -> Target:
        cruise_mps = waypoint.cruise_speed_mps or self._cruise_mps
        arrival_mps = waypoint.arrival_speed_mps
        if arrival_mps is None or self.has_arrived:
            arrival_mps = cruise_mps if len(self._left) > 1 else 0.0
        heading_rad = None if waypoint.heading_deg is None else math.radians(waypoint.heading_deg)
        position_m = np.array(waypoint.position_m, dtype=np.float64)
        return Target(position_m, heading_rad, max(cruise_mps, arrival_mps), arrival_mps)
