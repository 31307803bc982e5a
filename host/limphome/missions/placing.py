"""Turns a ground station's items into a mission in the navigation frame."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

from limphome.autopilot.mission import MAX_WAYPOINTS
from limphome.errors import InputError
from limphome.missions.geography import Origin
from limphome.missions.items import GroundStationPlan, Item, LatLon

_WAYPOINT, _LOITER, _RETURN, _SURFACE, _JUMP, _SPEED = 16, 17, 20, 21, 177, 178
_SEA_LEVEL_FRAMES, _HOME_FRAMES, _LOCAL_FRAME = (0, 5), (3, 6), 1
_FLAT_WITHIN_M = 100_000.0
_HIGHEST_M = 0.5


class _UnsupportedError(Exception):
    pass


class Placer:
    """`tables` are a mission file's, and `unsupported` names all that is not in them."""

    def __init__(self, plan: GroundStationPlan, origin: Origin | None) -> None:
        self._plan, self._origin = plan, origin
        self._waypoints: list[dict[str, Any]] = []
        self._speed_mps: float | None = None
        self.tables: dict[str, Any] = {"waypoint": self._waypoints}
        unsupported = dict.fromkeys(plan.unsupported)
        for item in self._in_order():
            try:
                self._obey(item)
            except _UnsupportedError as why:
                unsupported[f"{item.label}: {why}"] = None
        try:
            if plan.home and (origin or not self._waypoints):
                self.tables["home"] = {"position_m": self._home_m()}
            elif plan.home:
                raise _UnsupportedError("the origin's latitude and longitude are not known")
        except _UnsupportedError as why:
            unsupported[f"home: {why}"] = None
        if plan.fence:
            corners_m = [self._north_east_m("the fence", each) for each in plan.fence.corners]
            circle = (
                {"center_m": corners_m[0], "radius_m": plan.fence.radius_m} if corners_m else {}
            )
            self.tables["fence"] = circle if plan.fence.radius_m else {"polygon_m": corners_m}
        self.unsupported = list(unsupported)

    def _in_order(self) -> Iterator[Item]:
        """With each jump that ends taken as often as it says."""
        items, jumps, at = self._plan.items, Counter[int](), 0
        places = {item.number: place for place, item in enumerate(items)}
        for _ in range(4 * MAX_WAYPOINTS):
            if at == len(items):
                return
            item, at = items[at], at + 1
            target, repeats = item.params[:2]
            if item.command != _JUMP or not repeats >= 0:
                yield item
            elif target not in places:
                raise InputError(f"{item.label}: jumps to item {target:g}, which is not there.")
            elif jumps[at] < repeats:
                jumps[at] += 1
                at = places[int(target)]
        raise InputError(f"its jumps make more than {MAX_WAYPOINTS} waypoints. Repeat less often.")

    def _obey(self, item: Item) -> None:
        first, second, _, yaw_deg = item.params[:4]
        if item.command == _SPEED and first not in (0, 1):
            raise _UnsupportedError("a speed of climb or descent")
        if item.command == _SPEED:  # -1 leaves it, and -2 restores the default
            self._speed_mps = second if second > 0 else None if second == -2 else self._speed_mps
        elif item.command == _RETURN:
            self._add(self._home_m())
        elif item.command == _SURFACE:  # as ArduSub does: there at this depth, and then up
            north_m, east_m = self._horizontal_m(item)
            if self._waypoints and self._last_m(item) != [north_m, east_m, self._last_m(item)[2]]:
                self._add([north_m, east_m, self._last_m(item)[2]], arrival_speed_mps=0.0)
            self._add([north_m, east_m, 0.0])
        elif item.command == _WAYPOINT or (
            item.command == _LOITER and item is self._plan.items[-1]
        ):
            keys = {"radius_m": second} if second > 0 and item.command == _WAYPOINT else {}
            if math.isfinite(yaw_deg) and (yaw_deg or not self._plan.zero_yaw_is_unset):
                keys["heading_deg"] = yaw_deg
            self._add([*self._horizontal_m(item), self._depth_m(item)], **keys)
            if first > 0 and item.command == _WAYPOINT:
                raise _UnsupportedError(f"holding for {first:g} s at its waypoint")
        elif item.command == _JUMP:
            raise _UnsupportedError("a jump that repeats for ever")
        else:
            raise _UnsupportedError(_command_name(item.command))

    def _add(self, position_m: list[float], **keys: float) -> None:
        speed = {"cruise_speed_mps": self._speed_mps} if self._speed_mps else {}
        self._waypoints.append({"position_m": position_m, **speed, **keys})

    def _last_m(self, item: Item) -> list[float]:
        if not self._waypoints:
            raise _UnsupportedError("it keeps the position of a waypoint before it, and has none")
        return list(self._waypoints[-1]["position_m"])

    def _horizontal_m(self, item: Item) -> list[float]:
        first, second = item.params[4:6]
        if item.frame == _LOCAL_FRAME:
            return [first, second]
        if (not first and not second) or math.isnan(first + second):
            return self._last_m(item)[:2]
        return self._north_east_m(item.label, (first, second))

    def _depth_m(self, item: Item) -> float:
        altitude_m = item.params[6]
        if item.frame == _LOCAL_FRAME:
            return altitude_m
        if item.frame not in (*_SEA_LEVEL_FRAMES, *_HOME_FRAMES):
            what = "height above the bottom" if item.frame in (10, 11) else "a position"
            raise _UnsupportedError(f"{what} (frame {item.frame})")
        if math.isnan(altitude_m):
            return self._last_m(item)[2]
        if item.frame in _SEA_LEVEL_FRAMES and self._origin:
            altitude_m -= self._origin.altitude_m
        if altitude_m > _HIGHEST_M:
            raise _UnsupportedError(f"a waypoint {altitude_m:g} m above the surface")
        return 0.0 - altitude_m

    def _home_m(self) -> list[float]:
        """At the surface: the altitude that a ground station gives it is the terrain's."""
        if self._plan.home is None:
            raise _UnsupportedError("a return to a home that the file does not give")
        if (
            self._origin
            and not (far_m := self._origin.distance_m(*self._plan.home)) < _FLAT_WITHIN_M
        ):
            raise _UnsupportedError(f"the home position is {far_m / 1e3:.0f} km away")
        return [*self._north_east_m("home", self._plan.home), 0.0]

    def _north_east_m(self, label: str, place: LatLon) -> list[float]:
        if self._origin is None:
            raise InputError(
                "is in latitude and longitude, and those of the navigation's origin are not "
                "known. Wait until the autopilot has an origin, or set navigation.origin_deg."
            )
        if not Origin(*place).is_valid:
            raise InputError(f"{label}: {place} is no latitude and longitude. Give degrees.")
        if (far_m := self._origin.distance_m(*place)) > _FLAT_WITHIN_M:
            raise InputError(
                f"{label} is {far_m / 1e3:.0f} km from the navigation's origin. "
                "Check that it is the mission for this site."
            )
        return list(self._origin.north_east_m(*place))


def _command_name(command: int) -> str:
    from pymavlink.dialects.v20.ardupilotmega import enums

    known = enums["MAV_CMD"].get(command)
    return f"command {command}" + (f" ({known.name.removeprefix('MAV_CMD_')})" if known else "")
