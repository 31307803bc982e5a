"""The two CSV tables: forces and states."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError, find_name
from limphome.files import blaming, writing
from limphome.model.state import ANGULAR, ATTITUDE, LINEAR, POSITION, euler_from_quaternion
from limphome.sheets import read_sheets

STATE_COLUMNS = (
    "time_s", "north_m", "east_m", "down_m", "roll_deg", "pitch_deg", "yaw_deg",
    "u_mps", "v_mps", "w_mps", "p_dps", "q_dps", "r_dps",
)  # fmt: skip
_FORMULA_STARTS = ("=", "+", "-", "@", "'")


def as_text_cell(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{text}" if text.startswith(_FORMULA_STARTS) else text


def read_forces(path: Path, thruster_names: Sequence[str]) -> tuple[Array, Array]:
    """Times, and a column of force for each thruster; those that the table leaves out are off."""
    sheets = read_sheets(
        path, lambda header: "time_s" in map(str.lower, header), "time_s and the thrusters' names"
    )
    with blaming(path):
        if len(sheets) > 1:
            raise InputError("several sheets hold a forces table. Keep one.")
        sheet, known = sheets[0], ["time_s", *thruster_names]
        columns: dict[int, Array] = {}
        for column, title in enumerate(sheet.header):
            if title or not sheet.is_blank(column):
                place = find_name(title.removeprefix("'"), known, "thruster")
                if place in columns:
                    raise InputError(f"column {title!r} is there twice. Remove one.")
                columns[place] = sheet.numbers(column)
        time_s = columns[0]
        for row in np.flatnonzero(np.diff(time_s) <= 0)[:1] + 1:
            raise InputError(
                f"line {sheet.line_numbers[row]}, column 'time_s': {time_s[row]:g} is not after "
                f"{time_s[row - 1]:g}. Put the rows in time order, each time once."
            )
    off_n = np.zeros(len(time_s))
    return time_s, np.column_stack([columns.get(at, off_n) for at in range(1, len(known))])


def write_forces(path: Path, thruster_names: Sequence[str], time_s: Array, force_n: Array) -> None:
    # Every digit: an open-loop plan on an unstable hull does not survive rounding.
    header = ["time_s", *map(as_text_cell, thruster_names)]
    _write(path, header, np.column_stack([time_s, force_n]), "%r")


def state_rows(time_s: Array, states: Array) -> Array:
    """In the table's columns and units, from states whose velocity is over ground."""
    angles_deg = np.degrees(euler_from_quaternion(states[:, ATTITUDE]))
    rates_dps = np.degrees(states[:, ANGULAR])
    return np.column_stack([time_s, states[:, POSITION], angles_deg, states[:, LINEAR], rates_dps])


def write_states(path: Path, time_s: Array, states: Array) -> None:
    _write(path, STATE_COLUMNS, state_rows(time_s, states).round(9), "%.12g")


def _write(path: Path, header: Sequence[str], rows: Array, number_format: str) -> None:
    line = ",".join([number_format] * len(header)) + "\n"
    with writing(path) as file:
        csv.writer(file, lineterminator="\n").writerow(header)
        for first in range(0, len(rows), 4096):
            block = rows[first : first + 4096] + 0.0  # adding zero turns -0 into 0
            file.write(line * len(block) % tuple(block.ravel().tolist()))
