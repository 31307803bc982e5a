"""From logs to a fitted vehicle file and its report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from limphome.arrays import Array, Indices
from limphome.errors import InputError
from limphome.files import spare_inputs
from limphome.identification.figures import AXES, Figures, Model
from limphome.identification.fitted_file import fitted_vehicle, write_vehicle
from limphome.identification.fitting import fit
from limphome.identification.result import Identification, Prediction, estimates_of
from limphome.identification.unexplained import unexplained_squares
from limphome.identification.windows import HORIZON_S, Track, Windows
from limphome.logs.reading import read_log
from limphome.logs.recording import Recording
from limphome.model.vehicle import Vehicle, load_vehicle

MAX_LOGS = 50
_SPACING_S = 1.0  # between the starts of windows
_MOST_WINDOWS = 800
_MOST_CHECKED = 4000  # windows of each log
_LEAST_DRIVEN_S = 15.0
_FAULTY_BELOW, _WEAK_BELOW = 0.35, 0.65  # of the other thrusters' gain

Log = Recording | str | Path


def identify(
    vehicle: Vehicle | str | Path,
    logs: Log | Sequence[Log],
    columns: str | Path | None = None,
    out: str | Path | None = None,
    check: Log | Sequence[Log] = (),
    progress: Callable[[float], None] = lambda share_done: None,
) -> Identification:
    """Fit the vehicle to `logs`, and try the result on the `check` logs, which the fit never sees.

    With `out`, the fitted file is written there and the report beside it, as .html.
    """
    vehicle = load_vehicle(vehicle)
    fitted_on, held_out = ([each] if isinstance(each, Log) else [*each] for each in (logs, check))
    every = fitted_on + held_out
    if not fitted_on or len(every) > MAX_LOGS:
        raise InputError(f"give 1 to {MAX_LOGS} logs, not {len(every)}.")
    if out is not None:
        _check_out(Path(out), [each for each in (*every, columns) if isinstance(each, str | Path)])
    recordings: list[Recording] = []
    for log in every:
        progress(0.3 * len(recordings) / len(every))
        recordings.append(read_log(vehicle, log, columns))
    with threadpool_limits(1):
        found = _identify(
            vehicle, recordings, len(fitted_on), lambda share: progress(0.3 + 0.6 * share)
        )
    if out is None or not found.predictions:
        return found
    from limphome.identification.report import write_report

    if found.vehicle and (kept := write_vehicle(Path(out), found.vehicle)):
        found.notes.append(f"What {out} held before is kept as {kept}.")
    # Without a fitted file, the report of an earlier one must not be replaced.
    report = Path(out).with_suffix(".html" if found.vehicle else ".rejected.html")
    write_report(report, vehicle, found)
    return replace(found, report=report)


def _check_out(out: Path, inputs: Sequence[str | Path]) -> None:
    if out.is_dir() or out.suffix.lower() == ".html":
        raise InputError(f"{out}: cannot take the vehicle file. Give a path such as fitted.toml.")
    spare_inputs(out, *inputs)


def _identify(
    vehicle: Vehicle, recordings: list[Recording], fitted_on: int, progress: Callable[[float], None]
) -> Identification:
    notes = [f"{each.name}: {note}" for each in recordings for note in each.notes]
    notes += [
        f"{each.name}: unused after the fault it reports at {each.first_diagnosis_s:.0f} s."
        for each in recordings
        if np.isfinite(each.first_diagnosis_s)
    ]
    tracks = [Track.of(each, vehicle) for each in recordings]
    starts, driven_s = _choose_windows(vehicle, tracks[:fitted_on])
    if driven_s < _LEAST_DRIVEN_S:
        verdict = (
            f"The logs hold too little motion to identify anything: {driven_s:.0f} s under thrust "
            f"with full navigation, where {_LEAST_DRIVEN_S:.0f} s is the least. "
            "Log a minute or two of driving to and fro on every axis."
        )
        return Identification(None, verdict, notes)
    used = [at for at, each in enumerate(starts) if len(each)]
    figures = Figures(vehicle, [recordings[at].name for at in used])
    result = fit(figures, [Windows(tracks[at], starts[at]) for at in used], _SPACING_S, progress)
    models = {at: figures.model(result.values, log) for log, at in enumerate(used)}
    model = figures.model(result.values)
    predictions = []
    for at, (recording, track) in enumerate(zip(recordings, tracks, strict=True)):
        if len(checked := _spread(track.window_starts(0.1), _MOST_CHECKED)):
            windows, after = Windows(track, checked), models.get(at, model)
            predictions.append(
                _prediction(recording.name, at >= fitted_on, windows, vehicle, after)
            )
        else:
            notes.append(f"{recording.name}: holds no {HORIZON_S:g} s of full navigation; unused.")
    estimates = estimates_of(figures, result)
    if result.calmed:
        notes.append(
            f"No model follows the {' and '.join(AXES[axis] for axis in result.calmed)} in these "
            "logs, so the fitted file damps that motion out. Do not use it to plan such turns."
        )
    if objection := _objection(vehicle, model.gains, predictions, notes):
        return Identification(None, objection, notes, estimates, predictions)
    squares = np.concatenate([unexplained_squares(tracks[at], models[at]) for at in used])
    unexplained = np.sqrt(np.maximum(squares.sum(axis=0) / max(len(squares), 1), 0.0))
    verdict = (
        f"Fitted to {sum(recordings[at].duration_s for at in used):.0f} s of log. The logs "
        f"determine {sum(each.determined for each in estimates)} of {len(estimates)} figures."
    )
    fitted = fitted_vehicle(vehicle, model, unexplained)
    return Identification(fitted, verdict, notes, estimates, predictions)


def _spread(places: Indices, most: int) -> Indices:
    if len(places) <= most:
        return places
    return np.take(places, np.linspace(0, len(places) - 1, most).round().astype(np.int64))


def _choose_windows(vehicle: Vehicle, tracks: Sequence[Track]) -> tuple[list[Indices], float]:
    """Evenly through the logs, up to a limit; idle ones may not crowd out those under thrust."""
    full_n = np.maximum(vehicle.dynamics.force_high_n, -vehicle.dynamics.force_low_n)
    driven, idle = [], []
    for track in tracks:
        starts = track.window_starts(_SPACING_S)
        is_driven = track.is_driven(starts, full_n)
        driven.append(starts[is_driven])
        idle.append(starts[~is_driven])
    driven_count, idle_count = sum(map(len, driven)), sum(map(len, idle))
    driven_share = min(1.0, 0.75 * _MOST_WINDOWS / max(driven_count, 1))
    idle_share = min(driven_count, 0.25 * _MOST_WINDOWS) / max(idle_count, 1)
    chosen = [
        np.union1d(
            _spread(working, round(driven_share * len(working))),
            _spread(resting, round(idle_share * len(resting))),
        )
        for working, resting in zip(driven, idle, strict=True)
    ]
    return chosen, driven_count * _SPACING_S


def _prediction(
    name: str, held_out: bool, windows: Windows, vehicle: Vehicle, after: Model
) -> Prediction:
    """The file's own model is given the same current and delay as the fitted one."""
    before = replace(vehicle.dynamics, current_ned_mps=after.dynamics.current_ned_mps)
    paths = {
        "held": windows.held,
        "before": windows.predict(before, np.ones_like(after.gains), after.delay_s),
        "fitted": windows.predict(after.dynamics, after.gains, after.delay_s),
    }
    ends = {key: np.nan_to_num(path[:, -1]).clip(-1e3, 1e3) for key, path in paths.items()}
    return Prediction(name, held_out, windows.time_s[:, -1], windows.measured[:, -1], ends)


def _objection(
    vehicle: Vehicle, gains: Array, predictions: Sequence[Prediction], notes: list[str]
) -> str | None:
    """Why the fit must not be flown. A fault written into the file would never be diagnosed."""
    remedy = "Check the order and signs of the thrusters, and the log's frame."
    gains = np.where(vehicle.dynamics.force_low_n[:, None] < 0, gains, gains[:, :1])
    shares = gains.min(axis=1) / max(float(np.median(gains)), 0.1)
    names = np.array(vehicle.thruster_names)
    if len(faulty := names[shares < _FAULTY_BELOW]):
        return (
            f"No file was written: in these logs {', '.join(faulty)} gave little thrust, or pushed "
            f"the wrong way. {remedy} If they are right, fit a log from before the fault."
        )
    fitted_on = [each for each in predictions if not each.held_out]
    errors = {
        model: np.sqrt(np.mean([each.rms_error(model) ** 2 for each in fitted_on], axis=0))
        for model in ("held", "fitted")
    }
    axes = list(vehicle.dynamics.axes)
    ratios = errors["fitted"][axes] / np.maximum(errors["held"][axes], 1e-9)
    if ratios.min() > 0.7:
        return f"No file was written: the motion in these logs does not follow the thrust. {remedy}"
    notes += [
        f"{name} gives only {share:.0%} of what the others do. Inspect it: the fitted file takes "
        "that as normal."
        for name, share in zip(names, shares, strict=True)
        if share < _WEAK_BELOW
    ]
    if poor := [AXES[axis] for axis, ratio in zip(axes, ratios, strict=True) if ratio > 0.9]:
        notes.append(f"The model predicts {' and '.join(poor)} no better than a held velocity.")
    return None
