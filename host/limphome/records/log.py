"""Writes a run as MCAP, with JSON messages. docs/logs.md describes the format."""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from mcap.writer import Writer

from limphome.arrays import Array
from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.health.navigation import NavSample
from limphome.model.vehicle import Vehicle

FORMAT_VERSION = 1
SETUP, CYCLE, NAVIGATION, EVENT = (
    f"/limphome/{name}" for name in ("setup", "cycle", "navigation", "event")
)
_FLUSH_EVERY_S = 1.0


def _listed(values: Array | None) -> list[float | None] | None:
    if values is None:
        return None
    return [value if math.isfinite(value) else None for value in values.tolist()]


class LogWriter:
    def __init__(self, path: Path, vehicle: Vehicle, setup: Mapping[str, object]) -> None:
        self._file = path.open("wb")
        self._writer = Writer(self._file)
        self._writer.start(library="limphome")
        self._channels = {}
        for topic in (SETUP, CYCLE, NAVIGATION, EVENT):
            name = topic.strip("/").replace("/", ".")
            schema = self._writer.register_schema(name, "jsonschema", b'{"type": "object"}')
            self._channels[topic] = self._writer.register_channel(topic, "json", schema)
        self._flushed_s = -math.inf
        described = vehicle.file.model_dump(mode="json", exclude_unset=True)
        self._write(SETUP, 0.0, {"format_version": FORMAT_VERSION, "vehicle": described, **setup})

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._writer.finish()  # type: ignore[no-untyped-call]
        self._file.close()

    def cycle(
        self, time_s: float, samples: Sequence[NavSample], board: BoardStatus, decision: Decision
    ) -> None:
        for sample in samples:
            state, sigma = _listed(sample.state), _listed(sample.sigma)
            self._write(
                NAVIGATION, time_s, {"time_s": sample.time_s, "state": state, "sigma": sigma}
            )
        message = {
            "time_s": time_s,
            "armed": board.armed,
            "applied": board.applied,
            "telemetry": board.telemetry if any(board.telemetry) else None,
            "mode": decision.mode,
            "commands": _listed(decision.commands),
            "state": _listed(decision.state),
            "goal_ned_m": _listed(decision.goal_ned_m),
        }
        self._write(CYCLE, time_s, message)
        for event in decision.events:
            self._write(EVENT, time_s, event._asdict())
        if time_s - self._flushed_s >= _FLUSH_EVERY_S:
            self._flushed_s = time_s
            self._writer.flush()

    def _write(self, topic: str, time_s: float, message: Mapping[str, object]) -> None:
        time_ns = max(round(time_s * 1e9), 0)
        data = json.dumps(message, separators=(",", ":")).encode()
        self._writer.add_message(self._channels[topic], time_ns, data, time_ns)
