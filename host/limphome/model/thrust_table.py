"""Reads a maker's or a user's table of thrust against pulse width."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.files import blaming
from limphome.sheets import Sheet, read_sheets

_NEWTONS_PER = {
    "n": 1.0, "newton": 1.0, "newtons": 1.0,
    "kgf": 9.80665, "kg": 9.80665,
    "g": 9.80665e-3, "gf": 9.80665e-3, "gram": 9.80665e-3, "grams": 9.80665e-3,
    "lbf": 4.448222, "lb": 4.448222, "lbs": 4.448222,
}  # fmt: skip
_PULSE = re.compile(r"pwm|pulse|[µμ]s\b|\bus\b|_us$", re.IGNORECASE)
_FORCE = re.compile(r"force|thrust(?!er)", re.IGNORECASE)
_VOLTAGE = re.compile(r"volt", re.IGNORECASE)
_VOLTS_IN_TITLE = re.compile(r"(\d+(?:\.\d+)?) ?V\b", re.IGNORECASE)


def read_thrust_table(path: Path, voltage_v: float | None) -> list[tuple[float, float]]:
    """Points of (pulse in µs, force in N), interpolated between voltages where it holds several."""
    sheets = read_sheets(path, _is_header, "columns such as 'PWM (µs)' and 'Force (N)'")
    with blaming(path):
        curves = [curve for sheet in sheets for curve in _curves(sheet)]
        pulses_us, forces_n = _at_voltage(curves, voltage_v)
    return list(zip(pulses_us.tolist(), forces_n.tolist(), strict=True))


def _columns(header: Sequence[str], pattern: re.Pattern[str]) -> list[int]:
    return [at for at, name in enumerate(header) if pattern.search(name)]


def _is_header(header: Sequence[str]) -> bool:
    pulses, forces = _columns(header, _PULSE), _columns(header, _FORCE)
    return bool(pulses and forces and pulses[0] != forces[0])


def _newtons_per_unit(name: str) -> float | None:
    unit = _FORCE.split(name)[-1].lower()
    return _NEWTONS_PER.get(re.sub(r"[^a-z/]|\bin\b", "", unit))


_Curve = tuple[float | None, Array, Array]


def _curves(sheet: Sheet) -> list[_Curve]:
    """Each (volts, pulses in µs, forces in N) that a sheet holds."""
    named = _columns(sheet.header, _FORCE)
    units = {at: unit for at in named if (unit := _newtons_per_unit(sheet.header[at]))}
    if not units:
        raise InputError(
            f"column {sheet.header[named[0]]!r} does not say its unit. "
            "Name it 'Force (N)', 'Force (kgf)', 'Force (g)' or 'Force (lbf)'."
        )
    forces_n, *others_n = (unit * sheet.numbers(at) for at, unit in units.items())
    if not all(
        np.allclose(forces_n, other_n, atol=0.02 * np.ptp(forces_n)) for other_n in others_n
    ):
        raise InputError("several force columns disagree. Keep the one that applies.")
    pulses_us = sheet.numbers(_columns(sheet.header, _PULSE)[0])
    if pulses_us.min() < 500 or pulses_us.max() > 2500:
        raise InputError("the pulse column leaves 500 to 2500. Give pulse widths in µs.")
    if voltage_columns := _columns(sheet.header, _VOLTAGE):
        volts = sheet.numbers(voltage_columns[0])
        levels = np.unique(volts)
        # A supply that sagged during one sweep is one curve; a repeated pulse means several.
        if len(np.unique(pulses_us)) > len(pulses_us) / 1.5 or len(levels) > len(volts) / 3:
            return [(float(volts.max()), pulses_us, forces_n)]
        return [(float(v), pulses_us[volts == v], forces_n[volts == v]) for v in levels]
    in_title = _VOLTS_IN_TITLE.search(sheet.title)
    return [(float(in_title[1]) if in_title else None, pulses_us, forces_n)]


def _at_voltage(curves: list[_Curve], voltage_v: float | None) -> tuple[Array, Array]:
    volts = sorted({curve[0] for curve in curves if curve[0] is not None})
    held = ", ".join(f"{level:g}" for level in volts)
    if len(curves) > 1 and len(volts) < len(curves):
        raise InputError("holds several curves that no voltage tells apart. Keep one.")
    if voltage_v is None and len(curves) > 1:
        raise InputError(f"holds curves for {held} V. Set the thruster's voltage_v.")
    if voltage_v is not None and volts and not volts[0] - 0.5 <= voltage_v <= volts[-1] + 0.5:
        raise InputError(
            f"holds {held} V, but voltage_v is {voltage_v:g}. Use a table for that voltage."
        )
    grid_us = np.unique(np.concatenate([curve[1] for curve in curves]))
    forces_n = np.array([
        np.interp(grid_us, np.sort(pulses_us), curve_n[np.argsort(pulses_us)])
        for _, pulses_us, curve_n in sorted(curves, key=lambda curve: curve[0] or 0.0)
    ])  # fmt: skip
    if voltage_v is None or len(curves) == 1:
        return grid_us, forces_n[0]
    return grid_us, np.array([np.interp(voltage_v, volts, column) for column in forces_n.T])
