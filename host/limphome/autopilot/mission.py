"""The keys of a mission file."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from limphome.autopilot.limits import MAX_KEEP_OUTS, Fence, KeepOut, Limits, Place, Waters
from limphome.errors import InputError
from limphome.files import FileTable, NonNegative, Number, Positive, blaming, load_toml

MAX_WAYPOINTS = 10_000


class Waypoint(FileTable):
    position_m: Place
    heading_deg: Number | None = None
    radius_m: Positive = 0.2
    arrival_speed_mps: NonNegative | None = None  # default: cruising, but 0 at the last
    cruise_speed_mps: Positive | None = None


class Mission(FileTable):
    waypoint: Annotated[tuple[Waypoint, ...], Field(max_length=MAX_WAYPOINTS)] = ()
    home: Waypoint | None = None
    limits: Limits = Field(default_factory=Limits)
    fence: Fence | None = None
    keep_out: Annotated[tuple[KeepOut, ...], Field(max_length=MAX_KEEP_OUTS)] = ()

    def waters(self, planar: bool = False) -> Waters:
        return Waters(self.limits, self.fence, self.keep_out, planar)

    def check_reachable(self, planar: bool = False) -> None:
        """Refuses a waypoint or home that the mission's own limits forbid."""
        waters = self.waters(planar)
        places = {f"waypoint[{n}]": each for n, each in enumerate(self.waypoint, start=1)}
        for name, each in (places | ({"home": self.home} if self.home else {})).items():
            with blaming(f"{name}.position_m"):
                check_allowed(each, waters)


def check_allowed(waypoint: Waypoint, waters: Waters) -> None:
    if not waters.is_open and (inside_m := waters.clearance_m(np.array(waypoint.position_m))) < 0:
        raise InputError(
            f"lies {-inside_m:.2f} m beyond a depth limit, the fence or a keep-out's edge. "
            "Move it, or change the limit."
        )


def load_mission(path: str | Path) -> Mission:
    mission = load_toml(Path(path), Mission)
    with blaming(path):
        mission.check_reachable()
    return mission
