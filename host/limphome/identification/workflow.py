"""From logs to a fitted vehicle file and its report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from limphome.arrays import Indices
from limphome.errors import InputError
from limphome.files import spare_inputs
from limphome.identification.figures import Figures, Model
from limphome.identification.fitted_file import fitted_vehicle, write_vehicle
from limphome.identification.fitting import fit
from limphome.identification.inertial import AccelerometerWindows, InertialWindows
from limphome.identification.objections import cautions, channels_objection, objection
from limphome.identification.result import Identification, Prediction, estimates_of
from limphome.identification.track import HORIZON_S, Track
from limphome.identification.windows import Windows
from limphome.logs.reading import read_log
from limphome.logs.recording import Recording
from limphome.model.vehicle import Vehicle, load_vehicle

MAX_LOGS = 50
_SPACING_S = 1.0  # between the starts of windows
_MOST_WINDOWS = 800
_MOST_CHECKED = 4000  # windows of each log
_LEAST_DRIVEN_S, _PLENTY_S = 8.0, 60.0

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
    tracks = _tracks(vehicle, recordings, fitted_on)
    with_velocity = tracks[0].inertial is None
    starts, driven_s = _choose_windows(vehicle, tracks[:fitted_on])
    if driven_s < _LEAST_DRIVEN_S:
        verdict = (
            f"The logs hold too little motion to identify anything: {driven_s:.0f} s under thrust "
            f"with navigation, where {_LEAST_DRIVEN_S:.0f} s is the least. "
            "Log a minute or two of driving to and fro on every axis."
        )
        return Identification(None, verdict, notes)
    used = [at for at, each in enumerate(starts) if len(each)]
    checked = [_windows(each, _spread(each.window_starts(0.1), _MOST_CHECKED)) for each in tracks]
    named = [
        (recordings[at].name, each) for at in used if (each := _windows(tracks[at], starts[at]))
    ]
    if with_velocity:
        named += _accelerometers(vehicle, recordings[:fitted_on])
    logs = [windows for _, windows in named]
    figures = Figures(vehicle, [(name, windows.sensed) for name, windows in named])
    result = fit(figures, logs, _SPACING_S, progress)
    models = {at: figures.model(result.values, log) for log, at in enumerate(used)}
    # A log that was not fitted is taken to have the navigation of the longest that was.
    longest = models[max(used, key=lambda at: len(starts[at]))]
    model = replace(longest, dynamics=figures.model(result.values).dynamics)
    predictions = []
    for at, (recording, windows) in enumerate(zip(recordings, checked, strict=True)):
        if windows:
            after = models.get(at, model)
            predictions.append(
                _prediction(recording.name, at >= fitted_on, windows, vehicle, after)
            )
        else:
            needed = "velocity" if with_velocity else "attitude"
            notes.append(f"{recording.name}: holds no {HORIZON_S:g} s of {needed}; unused.")
    if not with_velocity:
        notes.append(_without_velocity(vehicle, logs))
    estimates = estimates_of(figures, result)
    dense = [each for at in used if (each := checked[at])]
    if reason := channels_objection(vehicle, dense, notes) or objection(
        figures, result, predictions
    ):
        return Identification(None, f"No file was written: {reason}", notes, estimates, predictions)
    notes += cautions(figures, result, predictions)
    of_file = [each.determined for each in estimates if each.in_file]
    verdict = (
        f"Fitted to {sum(recordings[at].duration_s for at in used):.0f} s of log. The logs "
        f"determine {sum(of_file)} of the file's {len(of_file)} figures."
    )
    return Identification(fitted_vehicle(vehicle, model), verdict, notes, estimates, predictions)


def _tracks(vehicle: Vehicle, recordings: list[Recording], fitted_on: int) -> list[Track]:
    """With velocity, unless most of the driving was done without it."""
    with_it, without = (
        [Track.of(each, vehicle, with_velocity) for each in recordings]
        for with_velocity in (True, False)
    )
    with_s, without_s = (
        _choose_windows(vehicle, each[:fitted_on])[1] for each in (with_it, without)
    )
    return with_it if with_s >= min(without_s / 2, _PLENTY_S) else without


def _windows(track: Track, starts: Indices) -> Windows | None:
    kind = Windows if track.inertial is None else InertialWindows
    return kind(track, starts) if len(starts) else None


def _accelerometers(vehicle: Vehicle, recordings: list[Recording]) -> list[tuple[str, Windows]]:
    felt = [each for each in recordings if len(each.imu)]
    tracks = [Track.of(each, vehicle, with_velocity=False) for each in felt]
    found: list[tuple[str, Windows]] = [
        (recording.name, AccelerometerWindows(track, starts))
        for recording, track, starts in zip(
            felt, tracks, _choose_windows(vehicle, tracks)[0], strict=True
        )
        if len(starts)
    ]
    return [(name, windows) for name, windows in found if windows.seen.any()]


def _without_velocity(vehicle: Vehicle, logs: Sequence[Windows]) -> str:
    seen = np.any([log.seen for log in logs], axis=0)
    parts = [
        f"surge and sway stand for the speed gained in {HORIZON_S:g} s, by the accelerometer"
        if seen[0]
        else "with no accelerometer, surge and sway keep the file's figures"
    ]
    if not vehicle.dynamics.planar:
        parts.append(
            "heave stands for the mean rate of sinking"
            if seen[2]
            else "with no depth, heave keeps the file's"
        )
    return f"The logs have no velocity: {'; '.join(parts)}."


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
    """The file's own model is given the same current and navigation as the fitted one."""
    dynamics = replace(vehicle.dynamics, current_ned_mps=after.dynamics.current_ned_mps)
    before = replace(after, dynamics=dynamics, gains=np.ones_like(after.gains))
    paths = {
        "held": windows.held,
        "before": windows.predict(before),
        "fitted": windows.predict(after),
    }
    ends = {key: np.nan_to_num(path[:, -1]).clip(-1e3, 1e3) for key, path in paths.items()}
    axes = tuple(axis for axis in vehicle.dynamics.axes if windows.seen[axis])
    return Prediction(name, held_out, windows.time_s[:, -1], windows.measured[:, -1], ends, axes)
