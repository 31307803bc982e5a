"""Reads a log back into arrays, whether or not it was finished."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from mcap.writer import MCAP0_MAGIC
from pydantic_core import from_json

from limphome.arrays import Array, Flags
from limphome.errors import InputError
from limphome.events import Event
from limphome.files import blaming, check_table
from limphome.model.state import STATE_SIZE
from limphome.model.vehicle import Vehicle, build_vehicle
from limphome.model.vehicle_file import VehicleFile
from limphome.records import topics
from limphome.records.chunks import ChunkReader

_NO_GOAL = [None] * 3
_BEFORE_THRUSTERS = 8  # columns of a cycle's row


@dataclass(frozen=True, eq=False)
class Run:
    """Times count from the first armed cycle. NaN stands where there was no value."""

    vehicle: Vehicle
    setup: dict[str, Any]
    time_s: Array  # of each cycle
    armed: Flags
    applied: Array  # the commands on the outputs from the cycle before until this one
    commands: Array
    goal_ned_m: Array
    nav_time_s: Array
    nav_states: Array  # over ground
    imu_time_s: Array
    imu: Array  # gyro in rad/s, then specific force in m/s², in body axes
    thruster_states: tuple[str, ...]  # the last: sound, untested, suspect or a fault's kind
    events: list[Event]
    connected: Flags
    work_s: Array  # from each cycle's start to its setpoint; NaN in lockstep
    late_s: Array  # from when it was due to its start
    requests: list[dict[str, Any]]  # of the controls, without the stream of force demands
    is_finished: bool  # False if the log was cut short
    damaged_chunks: int

    @property
    def thrusters(self) -> list[dict[str, str]]:
        pairs = zip(self.vehicle.thruster_names, self.thruster_states, strict=True)
        return [{"name": name, "state": state} for name, state in pairs]


@dataclass
class _Gathered:
    """Rows go into arrays chunk by chunk: as Python lists, a long log would not fit in memory."""

    setup: dict[str, Any] | None = None
    cycles: bytearray = field(default_factory=bytearray)
    samples: bytearray = field(default_factory=bytearray)
    imu: bytearray = field(default_factory=bytearray)
    thruster_states: tuple[str, ...] = ()
    events: list[Event] = field(default_factory=list)
    requests: list[dict[str, Any]] = field(default_factory=list)

    def add(self, chunk: dict[str, list[bytes]]) -> None:
        def parsed(topic: str) -> Any:
            messages = chunk.get(topic)
            return from_json(b"[" + b",".join(messages) + b"]") if messages else ()

        for setup in parsed(topics.SETUP):
            if setup["format_version"] > topics.FORMAT_VERSION:
                raise InputError("a later limphome wrote this log. Upgrade to read it.")
            self.setup = setup
        rows = [
            [
                cycle["time_s"], cycle["armed"], cycle["connected"], cycle["work_ms"],
                cycle["late_ms"], *(cycle["goal_ned_m"] or _NO_GOAL),
                *cycle["applied"], *cycle["commands"],
            ]
            for cycle in parsed(topics.CYCLE)
        ]  # fmt: skip
        self.cycles += np.array(rows, dtype=np.float64).tobytes()
        rows = [[sample["time_s"], *sample["state"]] for sample in parsed(topics.NAVIGATION)]
        self.samples += np.array(rows, dtype=np.float64).tobytes()
        for batch in parsed(topics.IMU):
            parts = (np.array(batch[key], np.float64) for key in ("gyro_rps", "accel_mps2"))
            columns = np.array(batch["time_s"], np.float64), *(p.reshape(-1, 3) for p in parts)
            self.imu += np.column_stack(columns).tobytes()
        for change in parsed(topics.THRUSTERS):
            self.thruster_states = tuple(change["states"])
        self.events += [Event(**event) for event in parsed(topics.EVENT)]
        self.requests += [each for each in parsed(topics.REQUEST) if each["command"] != "demand"]


def read_run(path: str | Path, progress: Callable[[float], None] = lambda share: None) -> Run:
    gathered = _Gathered()
    with blaming(path):
        reader = _read(Path(path), gathered, progress)
        if gathered.setup is None or not gathered.cycles:
            raise InputError("holds no limphome run. Give a log that limphome wrote.")
        vehicle = build_vehicle(check_table(gathered.setup["vehicle"], VehicleFile))
    width = _BEFORE_THRUSTERS + 2 * len(vehicle.thruster_names)
    table = np.frombuffer(gathered.cycles).reshape(-1, width)
    navigation = np.frombuffer(gathered.samples).reshape(-1, 1 + STATE_SIZE)
    imu = np.frombuffer(gathered.imu).reshape(-1, 7)
    armed = table[:, 1] > 0
    origin_s = float(table[armed.argmax(), 0])
    applied, commands = np.hsplit(table[:, _BEFORE_THRUSTERS:], 2)
    return Run(
        vehicle=vehicle,
        setup=gathered.setup,
        time_s=table[:, 0] - origin_s,
        armed=armed,
        applied=applied,
        commands=commands,
        goal_ned_m=table[:, 5:8],
        nav_time_s=navigation[:, 0] - origin_s,
        nav_states=navigation[:, 1:],
        imu_time_s=imu[:, 0] - origin_s,
        imu=imu[:, 1:],
        thruster_states=_last_states(gathered, vehicle),
        events=[event._replace(time_s=event.time_s - origin_s) for event in gathered.events],
        connected=table[:, 2] > 0,
        work_s=table[:, 3] / 1e3,
        late_s=table[:, 4] / 1e3,
        requests=[each | {"time_s": each["time_s"] - origin_s} for each in gathered.requests],
        is_finished=reader.is_finished,
        damaged_chunks=reader.damaged_chunks,
    )


def _last_states(gathered: _Gathered, vehicle: Vehicle) -> tuple[str, ...]:
    """A log that holds no states still has its verdicts. It shows no thruster to be sound."""
    if len(gathered.thruster_states) == len(vehicle.thruster_names):
        return gathered.thruster_states
    verdicts = {each.thruster: each.kind for each in gathered.events if each.topic == "diagnosis"}
    return tuple(verdicts.get(name) or "untested" for name in vehicle.thruster_names)


def _read(path: Path, gathered: _Gathered, progress: Callable[[float], None]) -> ChunkReader:
    try:
        with path.open("rb") as file:
            if not file.peek().startswith(MCAP0_MAGIC):
                raise InputError("not an MCAP file. Give a log that limphome wrote.")
            reader, size = ChunkReader(file), os.fstat(file.fileno()).st_size
            for chunk in reader:
                gathered.add(chunk)
                progress(file.tell() / size)
    except OSError as error:
        raise InputError(f"{error.strerror}. Check the path.") from None
    except InputError:
        raise
    except (KeyError, TypeError, ValueError):
        raise InputError(
            "its messages are not limphome's. Give the log as it was written."
        ) from None
    return reader
