"""Writes a run as MCAP, with JSON messages. docs/logs.md describes the format."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic_core import to_json

from limphome.arrays import Array
from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.estimation.measurements import ImuSample, Measurements
from limphome.model.vehicle import Vehicle
from limphome.records import topics
from limphome.records.chunks import ChunkWriter, Entry

_WRITE_EVERY_S, _SYNC_EVERY_S = 0.5, 1.0
_LOCKSTEP_BATCH = 200
_MOST_WAITING = 2400  # two minutes of cycles; past that, a stalled disk loses the newest
_CLOSES_WITHIN_S = 5.0
_POSE_EVERY_S = 0.2
_ROOT_HALF = math.sqrt(0.5)
# Viewers draw z upwards, so the north-east-down frame hangs from an east-north-up one.
_NED_IN_MAP = {
    "parent_frame_id": "map",
    "child_frame_id": "map_ned",
    "translation": {"x": 0, "y": 0, "z": 0},
    "rotation": {"x": _ROOT_HALF, "y": _ROOT_HALF, "z": 0, "w": 0},
}

_Message = tuple[str, Mapping[str, object]]


class Timing(NamedTuple):
    late_s: float  # from when the cycle was due until it began
    work_s: float  # from then until its setpoint was sent


class _Cycle(NamedTuple):
    measured: Measurements
    board: BoardStatus
    decision: Decision
    timing: Timing | None


def _listed(values: Array | None, digits: int | None = None) -> object:
    if values is None:
        return None
    return (values if digits is None else values.round(digits)).tolist()


def _imu_batch(samples: Sequence[ImuSample]) -> dict[str, object]:
    """One message for a chunk's samples, to a tenth of a good sensor's noise."""
    time_s, gyro_rps, accel_mps2 = (np.array(part).ravel() for part in zip(*samples, strict=True))
    return {
        "time_s": _listed(time_s, 5),
        "gyro_rps": _listed(gyro_rps, 5),
        "accel_mps2": _listed(accel_mps2, 4),
    }


class LogWriter:
    """A disk that fills or fails ends the log and sets `problem`; it raises nothing.

    When `live`, callers only queue. One thread encodes and writes, and another syncs, so that
    neither the control loop nor the next write waits for a slow card.
    """

    def __init__(
        self, path: Path, vehicle: Vehicle, setup: Mapping[str, object], live: bool = False
    ) -> None:
        self.path = path
        self.problem = ""
        self.dropped = 0
        self._file = path.open("wb")
        self._chunks = ChunkWriter(self._file, path.parent, topics.SCHEMAS)
        self._epoch_ns = time.time_ns() if live else 0
        self._waiting: deque[tuple[float, _Cycle | _Message]] = deque()
        self._pose_s = -math.inf
        self._goal_m: object = None
        self._imu: list[ImuSample] = []
        self._thruster_states: tuple[str, ...] = ()
        self._closing = threading.Event()
        described = vehicle.file.model_dump(mode="json", exclude_unset=True)
        whole = {"format_version": topics.FORMAT_VERSION, "vehicle": described, **setup}
        self._waiting.append((0.0, (topics.SETUP, whole)))
        self._waiting.append((0.0, (topics.FRAME, self._stamp(0.0) | _NED_IN_MAP)))
        self.write_waiting()
        jobs = (self._keep_writing, self._keep_syncing) if live else ()
        self._threads = [threading.Thread(target=job, name="log", daemon=True) for job in jobs]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        if self._threads:
            self._threads[0].join(_CLOSES_WITHIN_S)
        else:
            self._finish()

    def cycle(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        decision: Decision,
        timing: Timing | None = None,
    ) -> None:
        self._queue(time_s, _Cycle(measured, board, decision, timing))

    def request(self, time_s: float, request: Mapping[str, object]) -> None:
        """What an operator or a client asked for."""
        self._queue(time_s, (topics.REQUEST, {**request, "time_s": time_s}))

    def _queue(self, time_s: float, item: _Cycle | _Message) -> None:
        if self.problem or len(self._waiting) >= _MOST_WAITING:
            self.dropped += 1
            return
        self._waiting.append((time_s, item))
        if not self._threads and len(self._waiting) >= _LOCKSTEP_BATCH:
            self.write_waiting()

    def _keep_writing(self) -> None:
        while not self._closing.wait(_WRITE_EVERY_S):
            self.write_waiting()
        self._finish()

    def _keep_syncing(self) -> None:
        while not self._closing.wait(_SYNC_EVERY_S):
            try:
                os.fsync(self._file.fileno())
            except OSError as error:
                self._give_up(error)
            except ValueError:  # closed meanwhile
                return

    def _finish(self) -> None:
        self.write_waiting()
        try:
            if not self.problem:
                self._chunks.finish()
            if self._threads:
                os.fsync(self._file.fileno())
        except OSError as error:
            self._give_up(error)
        with suppress(OSError):
            self._chunks.close()

    def write_waiting(self) -> None:
        entries: list[Entry] = []
        for _ in range(len(self._waiting)):
            time_s, item = self._waiting.popleft()
            time_ns = self._time_ns(time_s)
            for topic, message in self._told(time_s, item) if isinstance(item, _Cycle) else [item]:
                entries.append((topic, time_ns, to_json(message, inf_nan_mode="null")))
        if entries and self._imu:
            batch = to_json(_imu_batch(self._imu), inf_nan_mode="null")
            entries.append((topics.IMU, entries[-1][1], batch))
            self._imu = []
        if entries and not self.problem:
            try:
                self._chunks.append(entries)
            except OSError as error:
                self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self.problem = self.problem or f"The log has stopped: {self.path}: {error.strerror}."

    def _told(self, time_s: float, cycle: _Cycle) -> Iterator[_Message]:
        measured, board, decision, timing = cycle
        for sample in measured.nav:
            state, sigma = _listed(sample.state), _listed(sample.sigma)
            yield topics.NAVIGATION, {"time_s": sample.time_s, "state": state, "sigma": sigma}
        self._imu += measured.imu
        if decision.thruster_states and decision.thruster_states != self._thruster_states:
            self._thruster_states = decision.thruster_states
            yield topics.THRUSTERS, {"time_s": time_s, "states": decision.thruster_states}
        goal_m = _listed(decision.goal_ned_m)
        message = {
            "time_s": time_s,
            "armed": board.armed,
            "connected": board.connected,
            "killed": board.killed,
            "applied": board.applied,
            "telemetry": board.telemetry if any(board.telemetry) else None,
            "mode": decision.mode,
            "commands": _listed(decision.commands, 5),
            "state": _listed(decision.state, 5),
            "goal_ned_m": goal_m,
            "work_ms": timing and round(1e3 * timing.work_s, 3),
            "late_ms": timing and round(1e3 * timing.late_s, 3),
        }
        yield topics.CYCLE, message
        for event in decision.events:
            yield topics.EVENT, event._asdict()
        if decision.state is not None and time_s - self._pose_s > _POSE_EVERY_S - 0.01:
            self._pose_s = time_s
            yield topics.POSE, self._pose(time_s, decision.state[:7].round(4).tolist())
        if decision.goal_ned_m is not None and goal_m != self._goal_m:
            self._goal_m = goal_m
            yield topics.GOAL, self._pose(time_s, [*decision.goal_ned_m.tolist(), 1, 0, 0, 0])

    def _pose(self, time_s: float, values: Sequence[float]) -> dict[str, object]:
        position = dict(zip("xyz", values[:3], strict=True))
        pose = {"position": position, "orientation": dict(zip("wxyz", values[3:], strict=True))}
        return self._stamp(time_s) | {"frame_id": "map_ned", "pose": pose}

    def _stamp(self, time_s: float) -> dict[str, object]:
        seconds, nanoseconds = divmod(self._time_ns(time_s), 1_000_000_000)
        return {"timestamp": {"sec": seconds, "nsec": nanoseconds}}

    def _time_ns(self, time_s: float) -> int:
        return self._epoch_ns + max(round(time_s * 1e9), 0)
