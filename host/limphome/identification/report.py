"""The report of an identification."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from limphome.identification.figures import AXES
from limphome.identification.fitting import Finding
from limphome.identification.result import Estimate, Identification, Prediction
from limphome.identification.track import HORIZON_S
from limphome.model.vehicle import Vehicle
from limphome.records.page import (
    BLUE,
    GREY,
    ORANGE,
    Block,
    Heading,
    Picture,
    Table,
    Verdict,
    drawing,
    thinned,
    write_page,
)

_MODELS = {"held": "velocity held", "before": "file before", "fitted": "fitted"}
_KEPT = (Finding.UNDETERMINED, Finding.UNPHYSICAL)
_LOGS_DRAWN = 4
_LONGEST_DRAWN_S = 300.0


def write_report(path: Path, before: Vehicle, found: Identification) -> None:
    axes = sorted({axis for each in found.predictions for axis in each.axes})
    errors = [
        (
            _title(each) if model == "held" else "",
            label,
            *map(_number, each.rms_error(model)[[*axes]]),
        )
        for each in found.predictions
        for model, label in _MODELS.items()
    ]
    blocks: list[Block] = [
        Verdict(found.verdict, found.identified),
        *found.notes,
        Heading(f"Error of velocity predicted {HORIZON_S:g} s ahead (RMS)"),
        Table(("Log", "Model", *map(_axis_label, axes)), errors),
    ]
    # Held-out logs are the fairer test, so the first of each kind comes before the rest.
    kinds = [
        [each for each in found.predictions if each.held_out == flag] for flag in (False, True)
    ]
    for each in [*kinds[0][:1], *kinds[1], *kinds[0][1:]][:_LOGS_DRAWN]:
        blocks += [
            Heading(_title(each)),
            Picture(
                _motion(each, each.axes), "Measured velocity, and its prediction by each model"
            ),
        ]
    blocks += [Heading("What the logs could not determine"), *_undetermined(before, found)]
    header = ("Figure", "Unit", "Before", "Fitted", "95% interval", "")
    for title, in_file in (("Figures", True), ("Found too, but not in a vehicle file", False)):
        rows = [_row(each) for each in found.estimates if each.in_file == in_file]
        blocks += [Heading(title), Table(header, rows)]
    write_page(path, f"{before.name}: identification", blocks)


def _title(prediction: Prediction) -> str:
    return prediction.log + (" (held out)" if prediction.held_out else "")


def _axis_label(axis: int) -> str:
    return f"{AXES[axis]} ({'m/s' if axis < 3 else 'rad/s'})"


def _number(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{round(value, 4) + 0.0:.3g}"


def _row(each: Estimate) -> tuple[str, ...]:
    interval = f"{_number(each.low)} to {_number(each.high)}"
    remark = "" if each.determined else each.finding.value
    return each.name, each.unit, _number(each.before), _number(each.value), interval, remark


def _undetermined(before: Vehicle, found: Identification) -> list[Block]:
    blocks: list[Block] = []
    if kept := [each.name for each in found.estimates if each.in_file and each.finding in _KEPT]:
        blocks.append(
            "These keep the file's value, and a thruster's gain follows that of all. Drive each "
            "axis alone, both ways, slowly and fast; a mixer's commands cannot tell apart "
            f"thrusters that always work together: {'; '.join(kept)}."
        )
    if before.dynamics.in_fluid:
        blocks.append(
            "The overall scale of force. More thrust, mass and drag together give the same motion, "
            "so the scale comes from the file, and its doubt is in every interval below. "
            "Predictions do not depend on it."
        )
    return blocks or ["Nothing: every figure was determined."]


def _motion(prediction: Prediction, axes: tuple[int, ...]) -> Figure:
    """A long log is drawn for its liveliest few minutes, as all of it would be a blur."""
    time_s, measured = prediction.time_s, prediction.measured
    change = np.abs(measured - prediction.by_model["held"])
    liveliness = np.r_[0.0, np.cumsum((change / (change.mean(axis=0) + 1e-9)).sum(axis=1))]
    ends = np.searchsorted(time_s, time_s + _LONGEST_DRAWN_S)
    first = int(np.argmax(liveliness[ends] - liveliness[:-1]))
    shown = slice(first, ends[first])
    time_s = time_s[shown]
    gaps = np.diff(time_s, prepend=time_s[0]) > max(HORIZON_S, 3 * np.ptp(time_s) / len(time_s))
    with drawing(11.0, 0.7 + 1.35 * len(axes)) as figure:
        for axis, plot in zip(axes, np.ravel(figure.subplots(len(axes), sharex=True)), strict=True):
            for label, values, colour, width in (
                ("measured", measured, GREY, 2.2),
                ("fitted", prediction.by_model["fitted"], BLUE, 1.0),
                ("file before", prediction.by_model["before"], ORANGE, 0.6),
            ):
                if label == "file before":  # it may be wild, and must not set the scale
                    plot.set_ylim(plot.get_ylim())
                line = thinned(time_s, np.where(gaps, np.nan, values[shown, axis]), 1200)
                plot.plot(*line, color=colour, lw=width, label=label, zorder=1.9 + (width > 0.6))
            plot.set_title(_axis_label(axis))
        figure.legend(*plot.get_legend_handles_labels(), loc="outside upper right", ncols=3)
        plot.set_xlabel(f"time (s); each prediction was made {HORIZON_S:g} s earlier")
    return figure
