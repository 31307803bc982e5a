"""Runs the daemon's own diagnosis over a log."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from limphome.estimation.measurements import NavSample
from limphome.events import Event
from limphome.health.monitor import Monitor
from limphome.logs.reading import read_log
from limphome.logs.recording import Recording
from limphome.model.state import POSITION
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.pilot import CYCLE_S

_TESTING_SHARE, _TESTED_AFTER_S = 0.1, 2.0  # of full thrust; for this long in all


@dataclass(frozen=True)
class Replay:
    duration_s: float
    events: list[Event]
    untested: tuple[str, ...]  # thrusters that hardly ran, of which the log says nothing
    notes: tuple[str, ...]

    @property
    def diagnoses(self) -> list[Event]:
        return [event for event in self.events if event.topic == "diagnosis"]


def replay(
    vehicle: Vehicle | str | Path,
    log: Recording | str | Path,
    columns: str | Path | None = None,
    progress: Callable[[float], None] = lambda share_done: None,
) -> Replay:
    """What the daemon would have said, had it watched this log without being able to probe."""
    vehicle = load_vehicle(vehicle)
    recording = read_log(vehicle, log, columns)
    untested = _untested(vehicle, recording)
    # A blip of thrust, with no probe to follow it, proves nothing.
    if untested == vehicle.thruster_names:
        return Replay(recording.duration_s, [], untested, recording.notes)
    monitor, events = Monitor(vehicle), []
    # The daemon takes one sample a cycle, the newest.
    cycles = np.floor(recording.nav_time_s / CYCLE_S + 0.3)
    taken = np.flatnonzero(np.diff(cycles, append=np.inf))
    # The filter may find that samples are newer than their stamps, and so look a little ahead.
    rows_due = np.searchsorted(recording.command_time_s, recording.nav_time_s[taken] + 0.5)
    armings_s, row = list(recording.armings_s), 0
    with threadpool_limits(1):
        for done, (at, due) in enumerate(zip(taken, rows_due, strict=True)):
            time_s, state = float(recording.nav_time_s[at]), recording.states[at].copy()
            while armings_s and armings_s[0] <= time_s:
                armings_s.pop(0)
                monitor.power_restored()
            while row < due:
                monitor.applied(recording.command_time_s[row], recording.commands[row])
                row += 1
            if monitor.estimator.belief is None:  # with no fix, any origin will do
                state[POSITION] = np.nan_to_num(state[POSITION])
            events += monitor.observe(NavSample(time_s, state), time_s)
            if done % 200 == 0:
                progress(done / len(taken))
    return Replay(recording.duration_s, events, untested, recording.notes)


def _untested(vehicle: Vehicle, recording: Recording) -> tuple[str, ...]:
    full_n = np.maximum(vehicle.dynamics.force_high_n, -vehicle.dynamics.force_low_n)
    driven = np.abs(vehicle.curves.force_n(recording.commands[:-1])) > _TESTING_SHARE * full_n
    driven_s = np.diff(recording.command_time_s) @ driven
    return tuple(np.array(vehicle.thruster_names)[driven_s < _TESTED_AFTER_S].tolist())
