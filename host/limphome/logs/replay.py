"""Runs the daemon's own diagnosis over a log."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from limphome.arrays import Array
from limphome.diagnosis.monitor import Monitor
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome.events import Event
from limphome.logs.reading import read_log
from limphome.logs.recording import Recording
from limphome.model.faults import SOUND
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.pilot import CYCLE_S


@dataclass(frozen=True)
class Replay:
    duration_s: float
    events: list[Event]
    thrusters: dict[str, str]  # each one's state at the end: sound, untested, suspect or a fault
    unjudged: str  # which could not be judged, and why; empty if all were
    notes: tuple[str, ...]

    @property
    def diagnoses(self) -> list[Event]:
        return [event for event in self.events if event.topic == "diagnosis"]

    @property
    def sound(self) -> tuple[str, ...]:
        return tuple(name for name, state in self.thrusters.items() if state == SOUND)

    @property
    def untested(self) -> tuple[str, ...]:
        return tuple(name for name, state in self.thrusters.items() if state == "untested")


def replay(
    vehicle: Vehicle | str | Path,
    log: Recording | str | Path,
    columns: str | Path | None = None,
    progress: Callable[[float], None] = lambda share_done: None,
) -> Replay:
    """What the daemon would have said, had it watched this log without being able to test."""
    vehicle = load_vehicle(vehicle)
    recording = read_log(vehicle, log, columns)
    monitor, events = Monitor(vehicle, may_test=False), []
    time_s = _cycles_s(recording)
    cycles = zip(
        time_s.tolist(),
        _measurements(recording, time_s),
        _mean_demands_n(vehicle, recording, time_s),
        recording.armed_at(time_s).tolist(),
        strict=True,
    )
    with threadpool_limits(1):
        for done, cycle in enumerate(cycles):
            events += monitor.step(*cycle)
            if done % 1000 == 0:
                progress(done / len(time_s))
    states = dict(zip(vehicle.thruster_names, monitor.states, strict=True))
    return Replay(recording.duration_s, events, states, monitor.unjudged(), recording.notes)


def _cycles_s(recording: Recording) -> Array:
    """As often as the log has news, but no more often than the daemon looks."""
    all_s = np.concatenate((recording.nav_time_s, recording.command_time_s, recording.imu_time_s))
    all_s = np.sort(all_s[np.isfinite(all_s)])
    cycles = np.floor(all_s / CYCLE_S + 0.3)
    return all_s[np.diff(cycles, append=np.inf) > 0]


def _measurements(recording: Recording, time_s: Array) -> Iterator[Measurements]:
    nav_s, imu_s, imu = recording.nav_time_s, recording.imu_time_s, recording.imu
    states = np.ascontiguousarray(recording.states)
    gyro_rps, accel_mps2 = np.ascontiguousarray(imu[:, :3]), np.ascontiguousarray(imu[:, 3:])
    ends = (np.searchsorted(each_s, time_s, "right").tolist() for each_s in (nav_s, imu_s))
    nav_from = imu_from = 0
    for nav_to, imu_to in zip(*ends, strict=True):
        yield Measurements(
            [NavSample(nav_s.item(at), states[at]) for at in range(nav_from, nav_to)],
            [
                ImuSample(imu_s.item(at), gyro_rps[at], accel_mps2[at])
                for at in range(imu_from, imu_to)
            ],
        )
        nav_from, imu_from = nav_to, imu_to


def _mean_demands_n(vehicle: Vehicle, recording: Recording, time_s: Array) -> Array:
    """Over the time since the cycle before."""
    command_s = np.r_[recording.command_time_s, time_s[-1] + 1.0]
    impulses_ns = np.diff(command_s)[:, None] * recording.demands_n(vehicle)
    totals_ns = np.vstack([0.0 * impulses_ns[0], impulses_ns.cumsum(axis=0)])
    edges_s = np.r_[time_s[0] - CYCLE_S, time_s]
    at_edges_ns = np.column_stack([np.interp(edges_s, command_s, each) for each in totals_ns.T])
    return np.ascontiguousarray(np.diff(at_edges_ns, axis=0) / np.diff(edges_s)[:, None])
