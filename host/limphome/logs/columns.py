"""Reads any table of numbers as a log, given a columns file that says what is where."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from limphome.arrays import Array
from limphome.errors import InputError, suggest
from limphome.files import AnyCase, FileTable, Positive, blaming, load_toml
from limphome.logs.recording import Recording, commands_from_pulses, newer_than_all_before
from limphome.model.state import (
    ANGULAR,
    ATTITUDE,
    LINEAR,
    POSITION,
    STATE_SIZE,
    VELOCITY,
    quaternion_from_euler,
    rotated_to_body,
)
from limphome.model.vehicle import Vehicle
from limphome.sheets import Sheet, read_sheets

_Names = tuple[str, ...]
_Four = Annotated[tuple[str, ...], Field(min_length=4, max_length=4)]

_CLOCKS_PER_S = {"time_s": 1.0, "time_ms": 1e3, "time_us": 1e6, "time_ns": 1e9}
_VELOCITIES = ("velocity_body", "velocity_body_mps", "velocity_world_mps")  # may all be missing
_ONE_OF = (
    ("period_s", *_CLOCKS_PER_S),
    ("quaternion_xyzw", "quaternion_wxyz", "euler_deg", "euler_rad"),
    _VELOCITIES,
    ("velocity_body", "rates_rps", "rates_dps"),
    ("pulse_us", "command", "force_n"),
)
# For each list: its full length, and which of those a planar vehicle's shorter list names.
_IN_THE_PLANE = {
    "position_m": (3, [0, 1]),
    "euler_deg": (3, [2]),
    "euler_rad": (3, [2]),
    "velocity_body": (6, [0, 1, 5]),
    "velocity_body_mps": (3, [0, 1]),
    "velocity_world_mps": (3, [0, 1]),
    "rates_rps": (3, [2]),
    "rates_dps": (3, [2]),
    "accelerometer_mps2": (3, [0, 1]),
}
_NO_VALUE = {"", "nan", "-nan", "na", "n/a", "#n/a", "null", "none"}
# Half a turn about the forward axis, of the world and of the body.
_FRD_FROM_FLU = np.array([1, -1, -1, 1, 1, -1, -1, 1, -1, -1, 1, -1, -1])
_FASTEST_MPS, _FASTEST_RPS, _HARDEST_MPS2 = 50.0, 25.0, 160.0
_GRAVITY_MPS2 = 9.80665


class ColumnsFile(FileTable):
    frame: Annotated[Literal["frd", "flu"], AnyCase]
    period_s: Positive | None = None
    time_s: str | None = None
    time_ms: str | None = None
    time_us: str | None = None
    time_ns: str | None = None
    position_m: _Names | None = None
    depth_m: str | None = None
    quaternion_xyzw: _Four | None = None
    quaternion_wxyz: _Four | None = None
    euler_deg: _Names | None = None
    euler_rad: _Names | None = None
    velocity_body: _Names | None = None
    velocity_body_mps: _Names | None = None
    velocity_world_mps: _Names | None = None
    rates_rps: _Names | None = None
    rates_dps: _Names | None = None
    accelerometer_mps2: _Names | None = None
    pulse_us: tuple[str, ...] | None = None
    command: tuple[str, ...] | None = None
    force_n: tuple[str, ...] | None = None

    @model_validator(mode="after")
    def _says_each_thing_once(self) -> Self:
        for keys in _ONE_OF:
            given = [key for key in keys if getattr(self, key) is not None]
            if len(given) > 1 or (not given and keys is not _VELOCITIES):
                problem = f"{' and '.join(given)} say the same" if given else "a key is missing"
                raise ValueError(f"{problem}. Give exactly one of: {', '.join(keys)}.")
        if self.depth_m and self.position_m:
            raise ValueError("depth_m and position_m say the same. Give one of them.")
        for key, (full, planar) in _IN_THE_PLANE.items():
            if (names := getattr(self, key)) is not None and len(names) not in (full, len(planar)):
                raise ValueError(
                    f"{key} names {len(names)} columns. "
                    f"Name {full}, or {len(planar)} for a planar vehicle."
                )
        return self

    def shortened(self) -> list[str]:
        """The keys whose lists leave out depth, roll and pitch."""
        return [
            key
            for key, (full, _) in _IN_THE_PLANE.items()
            if 0 < len(getattr(self, key) or ()) < full
        ]

    def column_names(self) -> list[str]:
        values = self.model_dump(exclude={"frame", "period_s"}, exclude_none=True).values()
        return [name for value in values for name in ([value] if isinstance(value, str) else value)]


def read_table(path: Path, vehicle: Vehicle, columns_path: Path) -> Recording:
    columns = load_toml(columns_path, ColumnsFile)
    thrust_names = columns.pulse_us or columns.command or columns.force_n or ()
    if len(thrust_names) != len(vehicle.thruster_names):
        raise InputError(
            f"{columns_path}: names {len(thrust_names)} thrust columns, and {vehicle.name} has "
            f"{len(vehicle.thruster_names)} thrusters. Name one for each, in the vehicle's order."
        )
    if (short := columns.shortened()) and vehicle.file.motion != "planar":
        raise InputError(
            f"{columns_path}: {short[0]} has the short list of a planar vehicle, and "
            f"{vehicle.name} moves in all six axes. Name {_IN_THE_PLANE[short[0]][0]} columns, or "
            'give a vehicle file with motion = "planar".'
        )
    wanted = {_folded(name) for name in columns.column_names()}
    sheets = read_sheets(
        path,
        lambda header: 2 * len(wanted.intersection(map(_folded, header))) > len(wanted),
        f"the names that {columns_path} lists",
    )
    with blaming(path):
        if len(sheets) > 1:
            raise InputError("several sheets hold a log. Save each as a file of its own.")
        table = _Table(sheets[0])
        time_s = _time_s(table, columns)
        states = _states(table, columns)
        commands = _commands(table, columns, vehicle)
        imu = np.c_[states[:, ANGULAR], _specific_force_mps2(table, columns)]
    # Rows that share a time are messages of one moment: the first of each kind counts.
    seen = np.flatnonzero(np.isfinite(states).any(axis=1))
    seen = seen[newer_than_all_before(time_s[seen])]
    felt = np.flatnonzero(np.isfinite(imu[:, 3:]).all(axis=1))
    felt = felt[newer_than_all_before(time_s[felt])]
    return Recording(
        path.name,
        time_s[seen],
        states[seen],
        time_s,
        commands,
        imu_time_s=time_s[felt],
        imu=imu[felt],
    )


def _folded(name: str) -> str:
    return " ".join(name.split()).casefold()


class _Table:
    """Columns by name, with NaN for the cells that hold no value."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self._names = [_folded(name) for name in sheet.header]

    def __getitem__(self, names: Sequence[str]) -> Array:
        return np.column_stack([self._column(name) for name in names])

    def refuse(self, wrong: ArrayLike, problem: str) -> None:
        for row in np.flatnonzero(wrong)[:1]:
            raise InputError(f"line {self.sheet.line_numbers[row]}: {problem}")

    def _column(self, name: str) -> Array:
        sheet = self.sheet
        exact = [at for at, each in enumerate(sheet.header) if each == name]
        places = exact or [at for at, each in enumerate(self._names) if each == _folded(name)]
        if not places:
            raise InputError(f"has no column {name!r}. {suggest(name, sheet.header)}")
        if len(places) > 1:
            raise InputError(f"has {len(places)} columns named {name!r}. Rename all but one.")
        column = places[0]
        filled = [
            at
            for at, row in enumerate(sheet.rows)
            if column < len(row) and row[column].strip().lower() not in _NO_VALUE
        ]
        if len(filled) == len(sheet.rows):
            return sheet.numbers(column)
        rows, lines = [sheet.rows[at] for at in filled], [sheet.line_numbers[at] for at in filled]
        values = np.full(len(sheet.rows), np.nan)
        values[filled] = replace(sheet, rows=rows, line_numbers=lines).numbers(column)
        return values


def _time_s(table: _Table, columns: ColumnsFile) -> Array:
    if columns.period_s is not None:
        return columns.period_s * np.arange(len(table.sheet.rows), dtype=np.float64)
    key = next(key for key in _CLOCKS_PER_S if getattr(columns, key) is not None)
    clock = table[[getattr(columns, key)]][:, 0]
    table.refuse(np.isnan(clock), "has no time. Give every row one.")
    table.refuse(np.diff(clock, prepend=clock[0]) < 0, "time goes back. Sort the rows by time.")
    return np.asarray((clock - clock[0]) / _CLOCKS_PER_S[key])


def _vectors(table: _Table, columns: ColumnsFile, key: str) -> Array:
    """The columns that `key` names, with zero for what a planar vehicle's list leaves out."""
    given, (full, planar) = table[getattr(columns, key)], _IN_THE_PLANE[key]
    if given.shape[1] == full:
        return given
    vectors = np.zeros((len(given), full))
    vectors[:, planar] = given
    vectors[np.isnan(given).all(axis=1)] = np.nan
    return vectors


def _specific_force_mps2(table: _Table, columns: ColumnsFile) -> Array:
    if not columns.accelerometer_mps2:
        return np.full((len(table.sheet.rows), 3), np.nan)
    force_mps2 = _vectors(table, columns, "accelerometer_mps2")
    force_mps2 *= _FRD_FROM_FLU[LINEAR] if columns.frame == "flu" else 1
    if "accelerometer_mps2" in columns.shortened():
        force_mps2[:, 2] -= _GRAVITY_MPS2
    too_hard = (np.abs(force_mps2) > _HARDEST_MPS2).any(axis=1)
    if too_hard.mean() > 0.01:
        table.refuse(too_hard, f"feels over {_HARDEST_MPS2:g} m/s². Check the columns' units.")
    return force_mps2


def _states(table: _Table, columns: ColumnsFile) -> Array:
    states = np.full((len(table.sheet.rows), STATE_SIZE), np.nan)
    if columns.depth_m:  # downward in either frame
        states[:, 2] = table[[columns.depth_m]][:, 0] * (-1 if columns.frame == "flu" else 1)
    if columns.position_m:
        states[:, POSITION] = _vectors(table, columns, "position_m")
    states[:, ATTITUDE] = _attitude(table, columns)
    if columns.velocity_body:
        states[:, VELOCITY] = _vectors(table, columns, "velocity_body")
    if columns.velocity_body_mps:
        states[:, LINEAR] = _vectors(table, columns, "velocity_body_mps")
    if columns.velocity_world_mps:
        states[:, LINEAR] = rotated_to_body(
            states[:, ATTITUDE], _vectors(table, columns, "velocity_world_mps")
        )
    if columns.rates_rps:
        states[:, ANGULAR] = _vectors(table, columns, "rates_rps")
    if columns.rates_dps:
        states[:, ANGULAR] = np.radians(_vectors(table, columns, "rates_dps"))
    for part, fastest, unit in ((LINEAR, _FASTEST_MPS, "m/s"), (ANGULAR, _FASTEST_RPS, "rad/s")):
        too_fast = (np.abs(states[:, part]) > fastest).any(axis=1)
        if too_fast.mean() > 0.01:  # a lone spike is only a spike
            table.refuse(too_fast, f"moves at over {fastest:g} {unit}. Check the columns' units.")
    return states * _FRD_FROM_FLU if columns.frame == "flu" else states


def _attitude(table: _Table, columns: ColumnsFile) -> Array:
    if columns.euler_deg:
        return quaternion_from_euler(np.radians(_vectors(table, columns, "euler_deg")))
    if columns.euler_rad:
        euler_rad = _vectors(table, columns, "euler_rad")
        table.refuse(
            np.abs(euler_rad[:, 1]) > 2 * np.pi, "that pitch is not in radians. Use euler_deg."
        )
        return quaternion_from_euler(euler_rad)
    x_y_z_w = columns.quaternion_xyzw or ()
    attitude = table[columns.quaternion_wxyz or x_y_z_w[3:] + x_y_z_w[:3]]
    length = np.linalg.norm(attitude, axis=1)
    length[length == 0] = np.nan  # how ROS writes an attitude that is not yet known
    table.refuse(
        np.abs(length - 1) > 0.1, "the quaternion's length is not 1. Check its four columns."
    )
    return np.asarray(attitude / length[:, None])


def _commands(table: _Table, columns: ColumnsFile, vehicle: Vehicle) -> Array:
    names = columns.pulse_us or columns.command or columns.force_n or ()
    values = table[names]
    for at in np.flatnonzero(np.isnan(values).all(axis=0))[:1]:
        raise InputError(f"column {names[at]!r} is empty. Fill it, with neutral if it never ran.")
    rows = np.arange(len(values))[:, None]
    last_given = np.maximum.accumulate(np.where(np.isnan(values), 0, rows), axis=0)
    values = np.nan_to_num(np.take_along_axis(values, last_given, axis=0))
    if columns.force_n:
        commands = vehicle.curves.command(values)
        full_n = np.abs(vehicle.curves.force_n(np.sign(values)))
        is_beyond = (np.abs(values) > full_n) & (full_n > 0)
        return np.divide(values, full_n, out=commands, where=is_beyond)
    if columns.command:
        table.refuse(
            (np.abs(values) > 1.5).any(axis=1),
            "a command lies outside -1 to +1. Use pulse_us or force_n for such columns.",
        )
        return values.clip(-1.0, 1.0)
    is_pulse = (values == 0) | (values == 65535) | ((values >= 400) & (values <= 2600))
    table.refuse(
        ~is_pulse.all(axis=1),
        "a pulse lies outside 400 to 2600 µs. Use command or force_n for such columns.",
    )
    return commands_from_pulses(vehicle, values, [False] * values.shape[1])
