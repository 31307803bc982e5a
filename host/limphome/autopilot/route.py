"""Progress along a mission."""

import math
from collections import deque
from itertools import pairwise

import numpy as np

from limphome.arrays import Array
from limphome.autopilot.detours import detour
from limphome.autopilot.mission import Mission, Waypoint, check_allowed
from limphome.events import Event
from limphome.files import blaming
from limphome.model import scales
from limphome.model.vehicle import Vehicle
from limphome.planning.pilot import NO_WALLS, Target

_CRUISE_SHARE = 0.7
_UNDER_SPEED_LIMIT = 0.85
_PASSING_WITHIN_M = 0.5
_MARGIN_S = 0.6  # boundaries are kept at the distance that it covers in this time
_NEAREST_WALLS = 4
_LOOK_EVERY_S = 1.0


class Route:
    """Works through the waypoints, and holds at the last; with none, it holds where it is."""

    def __init__(self, vehicle: Vehicle, mission: Mission) -> None:
        self.mission = mission
        self._planar = vehicle.dynamics.planar
        self.waters = mission.waters(self._planar)
        top_mps = scales.top_speed_mps(vehicle.dynamics)
        self._cruise_mps = _CRUISE_SHARE * top_mps
        self._most_mps = _UNDER_SPEED_LIMIT * (mission.limits.max_speed_mps or math.inf)
        self._usual_margin_m = self._margin_m = min(max(_MARGIN_S * top_mps, 0.1), 0.5)
        self._wall_margins_m = np.empty(0)
        self._left = deque((f"waypoint {n}", each) for n, each in enumerate(mission.waypoint, 1))
        self._target: Target | None = None
        self._detour: list[Array] = []
        self._looked_s = -math.inf
        self._nearest_m = math.inf
        self._holds_here = False
        self.legs = 0  # counts the goals that it has set out for
        self.is_homing = self.has_arrived = self.is_cut_off = False

    @property
    def goal(self) -> Waypoint | None:
        return self._left[0][1] if self._left else None

    @property
    def goal_name(self) -> str:
        return self._left[0][0] if self._left else "the start"

    @property
    def is_on_last_leg(self) -> bool:
        return len(self._left) <= 1

    @property
    def shallowest_m(self) -> float:
        """The least depth that it may hold."""
        least_m = self.mission.limits.min_depth_m
        return 0.0 if least_m is None else max(least_m + self._usual_margin_m, 0.0)

    def go_to(self, waypoint: Waypoint, name: str = "the goal") -> None:
        with blaming(name):
            check_allowed(waypoint, self.waters)
        self._left = deque([(name, waypoint)])
        self._target, self.has_arrived, self.is_homing, self._holds_here = None, False, False, False
        self.legs += 1

    def go_home(self) -> bool:
        """False if there is no home, or it is the goal already."""
        if self.mission.home is None or self.is_homing:
            return False
        self.go_to(self.mission.home, "home")
        self.is_homing = True
        return True

    def resume(self) -> None:
        """After arming: a vehicle with nowhere to go holds where it is now, not where it was."""
        self._target = None
        self.legs += 1
        if self._holds_here:
            self._left.clear()

    def distance_m(self, position_ned_m: Array) -> float:
        """Still to go on this leg, detours included."""
        if self.goal is None:
            return 0.0
        axes = 2 if self._planar else 3
        points = [position_ned_m, *self._detour, np.array(self.goal.position_m)]
        return sum(math.dist(a[:axes], b[:axes]) for a, b in pairwise(points))

    def walls(self, position_ned_m: Array) -> Array:
        """The nearest boundaries, as `Situation` takes them."""
        if self.waters.is_open:
            return NO_WALLS
        walls = self.waters.walls(position_ned_m)
        is_as_at_goal = len(walls) == len(self._wall_margins_m)  # not so outside a polygon
        walls[:, 3] -= self._wall_margins_m if is_as_at_goal else self._usual_margin_m
        return walls[walls[:, 3].argsort()[:_NEAREST_WALLS]]

    def follow(self, time_s: float, position_ned_m: Array, events: list[Event]) -> Target:
        if not self._left:
            here = Waypoint(position_m=tuple(position_ned_m.clip(-1e6, 1e6).tolist()))
            self._left.append(("the start", here))
            self.has_arrived = self._holds_here = True
        if self._target is not None and not self.has_arrived and self._is_there(position_ned_m):
            events.append(Event(time_s, "mission", f"Reached {self.goal_name}."))
            self.has_arrived = len(self._left) == 1
            if not self.has_arrived:
                self._left.popleft()
                self.legs += 1
            if not self.has_arrived or self._target.arrival_speed_mps:
                self._target = None
        if not self.waters.is_open and (
            not self._target or time_s > self._looked_s + _LOOK_EVERY_S
        ):
            self._looked_s = time_s
            self._find_the_way(position_ned_m)
        if self._target is None:
            self._target, self._nearest_m = self._target_for(self._left[0][1]), math.inf
        return self._target

    def _find_the_way(self, position_ned_m: Array) -> None:
        goal_m = np.array(self._left[0][1].position_m, dtype=np.float64)
        # A goal near one boundary narrows the margin of that boundary alone.
        room_m = self.waters.walls(goal_m)[:, 3].clip(0.0)
        self._wall_margins_m = np.minimum(self._usual_margin_m, 0.8 * room_m)
        aside_m = float(self.waters.leg_clearances_m(goal_m, goal_m[None])[0])
        self._margin_m = min(self._usual_margin_m, max(0.8 * aside_m, 0.0))
        if self._target is not None and self._detour:  # skip ahead to the farthest point in sight
            ahead_m = np.array([*self._detour, goal_m])
            is_clear = self.waters.leg_clearances_m(position_ned_m, ahead_m) > 0.8 * self._margin_m
            is_clear[1] |= np.linalg.norm(ahead_m[0] - position_ned_m) < self._margin_m
            if is_clear.any():
                passed = int(np.flatnonzero(is_clear)[-1])
                self._detour, self._target = self._detour[passed:], None if passed else self._target
                return
        way = detour(self.waters, position_ned_m, goal_m, self._margin_m)
        self.is_cut_off = way is None
        if way or self._detour:
            self._detour, self._target = way or [], None

    def _is_there(self, position_ned_m: Array) -> bool:
        assert self._target is not None
        distance_m, radius_m = self.distance_m(position_ned_m), self._left[0][1].radius_m
        self._nearest_m = min(self._nearest_m, distance_m)
        # A waypoint that is passed through at speed, and narrowly missed, is not circled.
        has_passed = self._nearest_m + 0.1 < distance_m < radius_m + _PASSING_WITHIN_M
        return distance_m <= radius_m or (has_passed and self._target.arrival_speed_mps > 0)

    def _target_for(self, waypoint: Waypoint) -> Target:
        cruise_mps = min(waypoint.cruise_speed_mps or self._cruise_mps, self._most_mps)
        if self._detour:
            return Target(self._detour[0], None, cruise_mps, 0.5 * cruise_mps)
        arrival_mps = waypoint.arrival_speed_mps
        if arrival_mps is None or self.has_arrived:
            arrival_mps = cruise_mps if len(self._left) > 1 else 0.0
        arrival_mps = min(arrival_mps, self._most_mps)
        heading_rad = None if waypoint.heading_deg is None else math.radians(waypoint.heading_deg)
        position_m = np.array(waypoint.position_m, dtype=np.float64)
        return Target(position_m, heading_rad, max(cruise_mps, arrival_mps), arrival_mps)
