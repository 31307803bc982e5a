"""Reads QGroundControl's `.plan` and `QGC WPL 110` files into MAVLink mission items."""

import json
import math
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from limphome.autopilot.mission import MAX_WAYPOINTS
from limphome.errors import InputError

WPL_HEADER = re.compile(r"^[ \t\"]*QGC[\s,;]+WPL[\s,;]+(\d+)", re.IGNORECASE | re.MULTILINE)
_WPL_COLUMNS = 12
_ARDUPILOT = 3

LatLon = tuple[float, float]


class Item(NamedTuple):
    label: str  # where it is in the file
    number: int  # as jumps name it
    command: int
    frame: int
    params: tuple[float, ...]  # seven; NaN where unset


class Area(NamedTuple):
    corners: list[LatLon]  # for a circle, its centre
    radius_m: float | None = None


@dataclass
class GroundStationPlan:
    items: list[Item] = field(default_factory=list)
    home: LatLon | None = None
    fence: Area | None = None
    zero_yaw_is_unset: bool = True  # as in files for ArduPilot, which writes 0 for it
    unsupported: list[str] = field(default_factory=list)

    def add(self, item: Item) -> None:
        if len(self.items) >= MAX_WAYPOINTS:
            raise InputError(f"has more than {MAX_WAYPOINTS} items. Split the mission.")
        self.items.append(item)


def read_wpl(text: str) -> GroundStationPlan:
    header = WPL_HEADER.search(text)
    assert header is not None
    if header[1] != "110":
        raise InputError(f"is QGC WPL {header[1]}. Save it as QGC WPL 110.")
    plan = GroundStationPlan()
    first_line = text.count("\n", 0, header.start()) + 2
    for line_number, line in enumerate(text[header.start() :].split("\n")[1:], first_line):
        row = line.partition("#")[0].replace('"', "").strip(" \t,;")
        if not row:
            continue
        # Beside tabs, spaces or semicolons, a comma can only be a decimal one.
        cells = re.split(r"[\s;]+", row.replace(",", "."))
        if len(cells) != _WPL_COLUMNS or re.search(r",\s", row):
            cells = re.split(r"[\s;,]+", row)
        try:
            number, _, frame, command, *params, _ = map(float, cells)
            if len(cells) != _WPL_COLUMNS or not (number + frame + command).is_integer():
                raise ValueError
        except ValueError:
            raise InputError(
                f"line {line_number}: {line.strip()[:60]!r} is not an item. Give 12 numbers: "
                "index, current, frame, command, seven parameters and autocontinue."
            ) from None
        item = Item(f"line {line_number}", int(number), int(command), int(frame), tuple(params))
        if (item.number, item.command, item.frame) == (0, 16, 0) and not plan.items:
            plan.home = (params[4], params[5]) if params[4] or params[5] else None
        else:
            plan.add(item)
    return plan


def read_plan(text: str) -> GroundStationPlan:
    try:
        content = json.loads(text, object_hook=lambda table: table)  # lets other threads run
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}. Save it again from QGroundControl.") from None
    try:
        return _plan_of(content)
    except InputError:
        raise
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        what = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"not a QGroundControl plan: {what}. Save it again from there.") from None


def _plan_of(content: Any) -> GroundStationPlan:
    mission = content["mission"]
    plan = GroundStationPlan(zero_yaw_is_unset=mission.get("firmwareType") == _ARDUPILOT)
    if any((home := mission.get("plannedHomePosition") or ())[:2]):
        plan.home = _place(home)
    for place, entry in enumerate(mission["items"], start=1):
        if entry["type"] == "SimpleItem":
            plan.add(_item(entry, f"item {place}"))
            continue
        if entry["type"] != "ComplexItem":
            raise ValueError(f"item {place} is of type {entry['type']!r}")
        label = f"item {place} ({entry['complexItemType']})"
        inner = entry.get("TransectStyleComplexItem", {}).get("Items")
        if not inner:
            plan.unsupported.append(f"{label}: the file does not hold its waypoints")
        for part, each in enumerate(inner or (), start=1):
            plan.add(_item(each, f"{label}, part {part}"))
    _read_fence(content.get("geoFence") or {}, plan)
    if points := (content.get("rallyPoints") or {}).get("points"):
        plan.unsupported.append(f"{len(points)} rally points")
    return plan


def _item(entry: Any, label: str) -> Item:
    values = [*entry["params"], *entry.get("coordinate", ())]  # older files keep the two apart
    params = tuple(math.nan if value is None else float(value) for value in values)
    if len(params) != 7:
        raise ValueError(f"{label} has {len(params)} parameters, not 7")
    number, command, frame = entry.get("doJumpId", -1), entry["command"], entry["frame"]
    return Item(label, int(number), int(command), int(frame), params)


def _read_fence(fence: Any, plan: GroundStationPlan) -> None:
    areas = [
        (f"fence polygon {n}", each, Area([_place(corner) for corner in each["polygon"]]))
        for n, each in enumerate(fence.get("polygons", ()), start=1)
    ] + [
        (
            f"fence circle {n}",
            each,
            Area([_place(each["circle"]["center"])], float(each["circle"]["radius"])),
        )
        for n, each in enumerate(fence.get("circles", ()), start=1)
    ]
    if corners := fence.get("polygon"):  # version 1
        areas.append(("the fence", {}, Area([_place(corner) for corner in corners])))
    for label, entry, area in areas:
        if not entry.get("inclusion", True):
            plan.unsupported.append(f"{label}: an exclusion zone")
        elif plan.fence:
            plan.unsupported.append(f"{label}: a second fence")
        else:
            plan.fence = area


def _place(values: Any) -> LatLon:
    return float(values[0]), float(values[1])
