"""What every rig does: it stands between the host's port and the simulator's thrusters."""

import math
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Literal, Self

from limphome.board.link import Port
from limphome.errors import InputError
from limphome.model.wiring import Wiring
from limphome_hil.rig.escs import Change, EscReading
from limphome_hil.rig.link_faults import FaultyPort, LinkFault

BoardKind = Literal["micropython-unix", "cpython", "rp2040-emulator", "serial"]


class Rig(ABC):
    board: BoardKind

    def __init__(self, wiring: Wiring, realtime: bool) -> None:
        self.wiring = wiring
        self.realtime = realtime
        self._faults: Sequence[LinkFault] = ()
        self._resets_s: list[float] = []
        self._seed = 0
        self._lockstep_us = 0
        self._faults_from_us: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def plan_faults(self, faults: Sequence[LinkFault], seed: int) -> None:
        """Call it before `host_port`."""
        self._faults = tuple(faults)
        self._resets_s = sorted(fault.at_s for fault in faults if fault.kind == "reset")
        self._seed = seed

    def host_port(self) -> Port:
        """The port for the daemon's BoardLink."""
        if not self._faults:
            return self._port()
        return FaultyPort(self._port(), self._faults, self._fault_time_s, self._seed)

    def start_faults(self) -> None:
        """Mark time 0 for the link's faults. Later calls change nothing."""
        if self._faults_from_us is None:
            self._faults_from_us = self._clock_us()

    def advance(self, duration_s: float) -> Sequence[float]:
        """Each thruster's mean command, from the pins.

        In lockstep the board reads what the host has written and runs for `duration_s`. In real
        time this returns at once, with the mean since the last call.
        """
        while self._resets_s and self._resets_s[0] <= self._fault_time_s():
            del self._resets_s[0]
            self.reset_board()
        duration_us = round(duration_s * 1e6)
        commands = self._run(duration_us)
        self._lockstep_us += duration_us
        return commands

    def changes(self) -> Sequence[Change] | None:
        """When each pin changed during the last `advance`; None if only the mean is known."""
        return None

    def set_telemetry(self, readings: Sequence[EscReading | None] | None) -> None:
        """What each ESC reports from now on: (rpm, current_a, voltage_v), or None for silence.

        A real board reads its real telemetry wire, so there this does nothing.
        """
        return

    def set_kill_switch(self, killed: bool) -> None:
        """Raises InputError where there is no switch that the bench could throw."""
        if killed:
            raise InputError(
                "the bench cannot throw this board's kill switch. "
                "Use a virtual board, with board.kill_switch_pin in the vehicle file."
            )

    @abstractmethod
    def reset_board(self) -> None:
        """Restart the board, as a brown-out would."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _port(self) -> Port: ...

    @abstractmethod
    def _run(self, duration_us: int) -> Sequence[float]: ...

    def _clock_us(self) -> float:
        return time.perf_counter() * 1e6 if self.realtime else self._lockstep_us

    def _fault_time_s(self) -> float:
        if self._faults_from_us is None:
            return -math.inf
        return (self._clock_us() - self._faults_from_us) / 1e6


class Mailbox:
    """Bytes from one thread to another."""

    def __init__(self) -> None:
        self._chunks: deque[bytes] = deque()
        self.put = self._chunks.append

    def take(self) -> bytes:
        data = b""
        while self._chunks:
            data += self._chunks.popleft()
        return data


class MailboxPort:
    """The host's end of a line whose bytes move when the rig advances."""

    problem = ""

    def __init__(self) -> None:
        self.to_board = Mailbox()
        self.to_host = Mailbox()

    def read(self) -> bytes:
        return self.to_host.take()

    def write(self, data: bytes) -> None:
        self.to_board.put(data)

    def close(self) -> None:
        pass
