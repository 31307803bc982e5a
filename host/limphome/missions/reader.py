"""Reads a mission in any of its three formats."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from limphome.autopilot.mission import Mission, load_mission
from limphome.errors import InputError
from limphome.files import blaming, check_table, read_text
from limphome.missions.geography import Origin
from limphome.missions.items import WPL_HEADER, GroundStationPlan, read_plan, read_wpl
from limphome.missions.placing import Placer

MAX_MISSION_BYTES = 8_000_000
MOST_NAMED = 40


class MissionRead(NamedTuple):
    mission: Mission
    skipped: list[str]
    origin: Origin | None = None  # by which it was placed; None for a mission in metres


def read_mission(
    path: str | Path, origin: Sequence[float] | None = None, skip_unsupported: bool = False
) -> MissionRead:
    """`origin` is the latitude and longitude, in degrees, of the navigation frame's origin.

    What cannot be flown is refused by name; with `skip_unsupported`, left out and listed.
    """
    plan = read_ground_station_file(Path(path))
    if plan is None:
        return MissionRead(load_mission(path), [])
    at = None if origin is None else Origin(*origin)
    with blaming(path):
        placer = Placer(plan, at)
        if placer.unsupported and not skip_unsupported:
            named, more = placer.unsupported[:MOST_NAMED], len(placer.unsupported) - MOST_NAMED
            raise InputError(
                "\n  ".join(["limphome cannot fly:", *named, *[f"and {more} more"] * (more > 0)])
                + "\nRemove these, or load it with `limphome mission --skip-unsupported`."
            )
        if not placer.tables["waypoint"]:
            raise InputError("has no waypoint that can be flown. Add one, at or below the surface.")
        mission = check_table(placer.tables, Mission)
        mission.check_reachable()
    return MissionRead(mission, placer.unsupported, at)


def read_ground_station_file(path: Path) -> GroundStationPlan | None:
    """None for a mission in TOML."""
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: not a file. Name a mission file.")
    text = read_text(path, MAX_MISSION_BYTES)
    with blaming(path):
        if path.suffix.lower() == ".toml":
            return None
        if WPL_HEADER.search(text):
            return read_wpl(text)
        if text.lstrip().startswith("{") or path.suffix.lower() == ".plan":
            return read_plan(text)
        raise InputError(
            "not a mission. Give a .toml file, a QGroundControl .plan, "
            "or a file that begins with QGC WPL 110."
        )


def check_in_range(mission: Mission, position_ned_m: Sequence[float], max_range_m: float) -> None:
    places = {f"waypoint {n}": each for n, each in enumerate(mission.waypoint, start=1)}
    for name, each in (places | ({"home": mission.home} if mission.home else {})).items():
        if (far_m := math.dist(each.position_m, position_ned_m)) > max_range_m:
            raise InputError(
                f"{name} is {far_m:.0f} m from the vehicle, past the limit of {max_range_m:g} m. "
                "Check that it is meant for this site, or raise safety.max_range_m."
            )
