"""Faults of the serial link: a scenario's `[[link_fault]]` table, and the port that has them."""

import math
import random
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from limphome.files import AnyCase, FileTable, NonNegative

if TYPE_CHECKING:
    from limphome.board.link import Port

_KINDS_OF_KEY = {
    "probability": ("noise", "loss"),
    "bytes_per_s": ("noise",),
    "delay_s": ("delay",),
    "until_s": ("noise", "loss", "delay", "unplug"),
}


class LinkFault(FileTable):
    """Each acts in both directions.

    noise   random bytes between frames, and a flipped bit with `probability` (default 0)
    loss    each write and each reply is lost with `probability` (default 0.1)
    delay   everything arrives `delay_s` late
    unplug  nothing passes
    reset   the board restarts, as in a brown-out
    """

    kind: Annotated[Literal["noise", "loss", "delay", "unplug", "reset"], AnyCase]
    at_s: NonNegative
    until_s: NonNegative | None = None
    probability: Annotated[float, Field(strict=True, ge=0, le=1)] | None = None
    bytes_per_s: Annotated[float, Field(strict=True, ge=0, le=100_000)] = 1000
    delay_s: Annotated[float, Field(strict=True, gt=0, le=60)] = 0.05

    @model_validator(mode="after")
    def _keys_fit_kind(self) -> Self:
        for key, kinds in _KINDS_OF_KEY.items():
            if self.kind not in kinds and getattr(self, key) != LinkFault.model_fields[key].default:
                raise ValueError(f"{key} does nothing for kind {self.kind!r}. Remove it.")
        if self.until_s is not None and self.until_s <= self.at_s:
            raise ValueError(
                f"until_s is {self.until_s:g}. Make it later than at_s, {self.at_s:g}."
            )
        return self

    def active_at(self, time_s: float) -> bool:
        return self.at_s <= time_s < (math.inf if self.until_s is None else self.until_s)


class _Direction:
    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed)
        self._in_flight: deque[tuple[float, bytes]] = deque()
        self._last_s = -math.inf

    def carry(self, data: bytes, faults: Sequence[LinkFault], time_s: float) -> bytes:
        """Take `data` in, and return what comes out of the far end now."""
        chance = self._random.random
        elapsed_s = min(1.0, time_s - self._last_s) if self._last_s > -math.inf else 0.0
        self._last_s = time_s
        arrival_s = time_s
        for fault in faults:
            if fault.kind == "unplug":
                self._in_flight.clear()
                return b""
            if fault.kind == "delay":
                arrival_s += fault.delay_s - 1e-9
            elif fault.kind == "loss":
                if chance() < (0.1 if fault.probability is None else fault.probability):
                    data = b""
            elif fault.kind == "noise" and data:
                if chance() < (fault.probability or 0):
                    bit = 1 << self._random.randrange(8 * len(data))
                    data = (int.from_bytes(data) ^ bit).to_bytes(len(data))
                data = self._random.randbytes(int(fault.bytes_per_s * elapsed_s + chance())) + data
        if data:
            self._in_flight.append((arrival_s, data))
        arrived = b""
        while self._in_flight and self._in_flight[0][0] <= time_s:
            arrived += self._in_flight.popleft()[1]
        return arrived


class FaultyPort:
    """A port with faults. `fault_time_s` gives their clock: minus infinity until it starts."""

    def __init__(
        self,
        port: "Port",
        faults: Sequence[LinkFault],
        fault_time_s: Callable[[], float],
        seed: int,
    ) -> None:
        self._port = port
        self._faults = faults
        self._fault_time_s = fault_time_s
        self._to_board = _Direction(f"to board {seed}")
        self._to_host = _Direction(f"to host {seed}")

    @property
    def problem(self) -> str:
        if any(fault.kind == "unplug" for fault in self._active(self._fault_time_s())):
            return "The board is unplugged. Check its cable."
        return self._port.problem

    def read(self) -> bytes:
        return self._carry(self._to_host, self._port.read())

    def write(self, data: bytes) -> None:
        if arrived := self._carry(self._to_board, data):
            self._port.write(arrived)

    def close(self) -> None:
        self._port.close()

    def _active(self, time_s: float) -> list[LinkFault]:
        return [fault for fault in self._faults if fault.active_at(time_s)]

    def _carry(self, direction: _Direction, data: bytes) -> bytes:
        time_s = self._fault_time_s()
        return direction.carry(data, self._active(time_s), time_s)
