"""What the daemon does for each request. docs/daemon.md lists them."""

import math
import threading
import time
from collections.abc import Callable, Generator
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from limphome.autopilot.mission import Mission, Waypoint
from limphome.autopilot.route import Route
from limphome.daemon.control.server import Answer, Work
from limphome.daemon.control.status import motion
from limphome.daemon.loop import Clock
from limphome.daemon.station import Station
from limphome.errors import InputError, LimphomeError, suggest
from limphome.files import FileTable, Positive, Vector3, check_table
from limphome.missions.reader import MissionRead
from limphome.records.log import LogWriter

MAX_DEMAND_S = 2.0
_STALE_AFTER_S = 2.0

_Prepared = tuple[MissionRead, Route]


class _Nothing(FileTable):
    pass


class _Thruster(FileTable):
    thruster: Annotated[str, Field(max_length=200)]


class _MissionFile(FileTable):
    path: Annotated[str, Field(pattern=r"^[^\x00]+$")]
    skip_unsupported: Annotated[bool, Field(strict=True)] = False


class _Demand(FileTable):
    force_n: Vector3 = (0.0, 0.0, 0.0)
    torque_nm: Vector3 = (0.0, 0.0, 0.0)
    for_s: Annotated[Positive, Field(le=MAX_DEMAND_S)] = 0.25


_KEYS: dict[str, type[FileTable]] = {
    "status": _Nothing, "stop": _Nothing, "arm": _Nothing, "home": _Nothing, "goto": Waypoint,
    "lock": _Thruster, "unlock": _Thruster, "mission": _MissionFile, "demand": _Demand,
}  # fmt: skip


class Commands:
    """Without a `station` the daemon only watches, and answers only `status`."""

    def __init__(
        self,
        station: Station | None,
        status: Callable[[], Answer],
        clock: Clock,
        log: LogWriter | None = None,
    ) -> None:
        self._station, self._status, self._clock, self._log = station, status, clock, log
        self._reading: Future[_Prepared] | None = None
        Mission.model_rebuild()
        for keys in _KEYS.values():
            keys.model_rebuild()  # now, rather than between two cycles

    def handle(self, request: Any) -> Work:
        if not isinstance(request, dict) or not isinstance(request.get("command"), str):
            raise InputError('a request is an object such as {"command": "status"}.')
        name, sent_s, station = request.pop("command"), request.pop("sent_s", None), self._station
        if name not in _KEYS:
            raise InputError(f"unknown command {name[:40]!r}. {suggest(name[:40], _KEYS)}")
        if name == "status":
            return self._status()
        if station is None:
            raise LimphomeError("the daemon only watches: the autopilot and its pilot drive.")
        if name == "stop":  # however late, and whatever comes with it
            self._record(name, {})
            station.stop(self._clock())
            return {"text": "Stopped: the board is disarmed."}
        age_s = max(time.monotonic() - sent_s, 0.0) if isinstance(sent_s, float) else 0.0
        if not age_s < _STALE_AFTER_S:
            raise LimphomeError(
                f"the request waited {age_s:.0f} s, and was dropped. Send it again."
            )
        keys = check_table(request, _KEYS[name])
        if name in ("goto", "home") and station.unplaced:  # for its home and its fence
            yield from self._load(station, *station.unplaced)
        if name == "arm":
            answer = yield from self._arm(station)
        elif isinstance(keys, _MissionFile):
            answer = yield from self._load(station, Path(keys.path), keys.skip_unsupported)
        else:
            answer = self._obey(station, name, keys, self._clock() - age_s)
        self._record(name, request)
        return answer

    def _obey(self, station: Station, name: str, keys: FileTable, sent_s: float) -> Answer:
        if isinstance(keys, _Demand):
            station.demand([*keys.force_n, *keys.torque_nm], sent_s + keys.for_s)
            return motion(station.source, self._clock())
        if isinstance(keys, _Thruster):
            return {"text": station.lock_out(keys.thruster, name == "lock", self._clock())}
        goal = keys if isinstance(keys, Waypoint) else None
        return {"text": station.set_out(goal, self._clock())}

    def _arm(self, station: Station) -> Work:
        stops = station.stops
        station.check_ready(self._clock())
        if station.unplaced and not station.is_armed:
            yield from self._load(station, *station.unplaced)
        if station.stops == stops:
            station.arm(self._clock())
        while station.is_arming:
            yield
        if station.stops != stops:
            raise LimphomeError("not armed: `stop` came first.")
        if not station.is_armed:
            raise LimphomeError(f"not armed. {station.board.reason}")
        return {"text": "Armed."}

    def _load(self, station: Station, path: Path, skip_unsupported: bool) -> Work:
        read, route = yield from self._read_aside(path, station, skip_unsupported)
        text = station.load(read, route, path, skip_unsupported, self._clock())
        self._record("route", {"mission": route.mission})  # as it was placed
        return {"text": text, "waypoints": len(read.mission.waypoint), "skipped": read.skipped}

    def _read_aside(
        self, path: Path, station: Station, skip_unsupported: bool
    ) -> Generator[None, None, _Prepared]:
        """A long mission takes many cycles to read."""
        if self._reading and not self._reading.done():
            raise LimphomeError("another mission is being read. Try again when it is loaded.")
        reading = self._reading = Future[_Prepared]()

        def read() -> None:
            try:
                reading.set_result(station.prepare(path, skip_unsupported))
            except LimphomeError as error:
                reading.set_exception(error)
            except Exception as error:  # no file may bring down a daemon that is under way
                reading.set_exception(InputError(f"{path}: cannot be read: {error!r}."))

        threading.Thread(target=read, name="mission", daemon=True).start()
        while not reading.done():
            yield
        return reading.result()

    def _record(self, name: str, keys: dict[str, Any]) -> None:
        if self._log:
            self._log.request(self._clock(), {**keys, "command": name})


def goal_of(station: Station) -> Answer | None:
    route, sample = station.autopilot.route, station.source.latest
    if route.goal is None:
        return None
    distance_m = route.distance_m(sample.state[:3]) if sample else math.nan
    return {
        "name": route.goal_name,
        "position_m": route.goal.position_m,
        "distance_m": round(distance_m, 3),
        "arrived": route.has_arrived,
    }
