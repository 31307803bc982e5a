"""Reads a log back into arrays, whether or not it was finished."""

import json
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from mcap.exceptions import EndOfFile, InvalidMagic, McapError
from mcap.records import Channel, Message
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from limphome.arrays import Array, Flags
from limphome.errors import InputError
from limphome.events import Event
from limphome.files import blaming, check_table
from limphome.model.state import STATE_SIZE
from limphome.model.vehicle import Vehicle, build_vehicle
from limphome.model.vehicle_file import VehicleFile
from limphome.records import log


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
    events: list[Event]


def read_run(path: str | Path) -> Run:
    path = Path(path)
    setup: dict[str, Any] | None = None
    cycles, samples, events = [], [], []
    for topic, message in _messages(path):
        if topic == log.CYCLE:
            goal_m = message["goal_ned_m"] or [None] * 3
            row = [message["time_s"], message["armed"], *goal_m]
            cycles.append(row + message["applied"] + message["commands"])
        elif topic == log.NAVIGATION:
            samples.append([message["time_s"], *message["state"]])
        elif topic == log.EVENT:
            events.append(Event(**message))
        elif topic == log.SETUP:
            setup = message
            if setup["format_version"] > log.FORMAT_VERSION:
                raise InputError(f"{path}: a later limphome wrote this log. Upgrade to read it.")
    if setup is None or not cycles:
        raise InputError(f"{path}: holds no limphome run. Give a log that limphome wrote.")
    with blaming(path):
        vehicle = build_vehicle(check_table(setup["vehicle"], VehicleFile))
    table = np.array(cycles, dtype=np.float64)
    navigation = np.array(samples, dtype=np.float64).reshape(-1, 1 + STATE_SIZE)
    armed = table[:, 1] > 0
    origin_s = table[armed.argmax(), 0]
    applied, commands = np.hsplit(table[:, 5:], 2)
    return Run(
        vehicle=vehicle,
        setup=setup,
        time_s=table[:, 0] - origin_s,
        armed=armed,
        applied=applied,
        commands=commands,
        goal_ned_m=table[:, 2:5],
        nav_time_s=navigation[:, 0] - origin_s,
        nav_states=navigation[:, 1:],
        events=[event._replace(time_s=event.time_s - origin_s) for event in events],
    )


def _messages(path: Path) -> Iterator[tuple[str, Any]]:
    topics = {}
    try:
        with path.open("rb") as file:
            for record in StreamReader(file).records:
                if isinstance(record, Channel) and record.topic.startswith("/limphome/"):
                    topics[record.id] = record.topic
                elif isinstance(record, Message) and record.channel_id in topics:
                    yield topics[record.channel_id], json.loads(record.data)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except InvalidMagic:
        if not topics:
            raise InputError(f"{path}: not an MCAP file. Give a log that limphome wrote.") from None
    except (EndOfFile, McapError, ZstdError, struct.error):
        return  # cut short: all that came before is good
