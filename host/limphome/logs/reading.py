"""Picks the reader for a log, and holds every log to the same limits."""

from pathlib import Path

import numpy as np

from limphome.errors import InputError
from limphome.files import blaming
from limphome.logs.ardusub import recording_of
from limphome.logs.columns import read_table
from limphome.logs.recording import Recording, armings_and_disarmings_s, newer_than_all_before
from limphome.model.vehicle import Vehicle, load_vehicle

MAX_LOG_BYTES = 1_000_000_000
MAX_LOG_S = 48 * 3600.0
_SLOWEST_NAVIGATION_S = 2.0
_MCAP_START, _DATAFLASH_START = b"\x89MCAP", b"\xa3\x95\x80"


def read_log(
    vehicle: Vehicle | str | Path, log: Recording | str | Path, columns: str | Path | None = None
) -> Recording:
    """Our MCAP, ArduSub's tlog or BIN, or a table that the `columns` file describes."""
    vehicle = load_vehicle(vehicle)
    recording = log if isinstance(log, Recording) else _read(vehicle, Path(log), columns)
    with blaming(log.name if isinstance(log, Recording) else log):
        if recording.commands.shape[1] != len(vehicle.thruster_names):
            raise InputError(
                f"has {recording.commands.shape[1]} thrusters, and {vehicle.name} has "
                f"{len(vehicle.thruster_names)}. Give the file of the vehicle that made the log."
            )
        if len(recording.nav_time_s) < 2:
            raise InputError("holds no navigation. Give a log of the vehicle under way.")
        period_s = float(np.median(np.diff(recording.nav_time_s)))
        if not recording.duration_s <= MAX_LOG_S or period_s > _SLOWEST_NAVIGATION_S:
            raise InputError(
                f"lasts {recording.duration_s:.4g} s, with a sample every {period_s:.3g} s; the "
                f"limits are {MAX_LOG_S / 3600:g} hours and {_SLOWEST_NAVIGATION_S:g} s. "
                "Check the unit of its time, or split it."
            )
    return recording


def _read(vehicle: Vehicle, path: Path, columns: str | Path | None) -> Recording:
    try:
        if path.stat().st_size > MAX_LOG_BYTES:
            raise InputError(f"{path}: over the limit of {MAX_LOG_BYTES / 1e9:g} GB. Split it.")
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    if start.startswith(_MCAP_START):
        return _read_mcap(vehicle, path)
    if start.startswith(_DATAFLASH_START):
        from limphome.logs.dataflash import read_dataflash

        with blaming(path):
            return recording_of(path.name, read_dataflash(path), vehicle)
    if path.suffix.lower() == ".tlog":
        from limphome.logs.tlog import read_tlog

        with blaming(path):
            return recording_of(path.name, read_tlog(path), vehicle)
    if columns is None or path.suffix.lower() in (".mcap", ".bin"):
        raise InputError(
            f"{path}: not an MCAP, tlog or BIN log. "
            "If it is a table, describe it in a columns file and give that with --columns."
        )
    return read_table(path, vehicle, Path(columns))


def _read_mcap(vehicle: Vehicle, path: Path) -> Recording:
    from limphome.records.run import read_run

    run = read_run(path)
    logged, wanted = run.vehicle.thruster_names, vehicle.thruster_names
    order = list(range(len(logged)))
    notes = []
    if sorted(logged) == sorted(wanted):
        order = [logged.index(name) for name in wanted]
    else:
        notes.append(f"The log's thrusters, {', '.join(logged)}, were matched by their order.")
    kept, felt = newer_than_all_before(run.nav_time_s), newer_than_all_before(run.imu_time_s)
    armings_s, disarmings_s = armings_and_disarmings_s(run.time_s, run.armed.astype(bool))
    return Recording(
        path.name,
        run.nav_time_s[kept],
        run.nav_states[kept],
        np.r_[run.time_s[0], run.time_s[:-1]],  # a cycle reports what was applied until it began
        run.applied[:, order],
        armings_s,
        min((event.time_s for event in run.events if event.topic == "diagnosis"), default=np.inf),
        tuple(notes),
        imu_time_s=run.imu_time_s[felt],
        imu=run.imu[felt],
        disarmings_s=disarmings_s,
    )
