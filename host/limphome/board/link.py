"""The host's end of the wire. It never blocks, reads no clock and has no thread.

So only the control loop can keep thrust on, and it behaves alike in lockstep and in real time.
"""

import math
from collections.abc import Iterable
from typing import Protocol

from limphome.board.config import config_digest
from limphome.board.status import BoardStatus, EscTelemetry
from limphome.board.telemetry import read_report
from limphome.errors import LimphomeError
from limphome.model.wiring import Wiring
from limphome_wire import messages
from limphome_wire.frames import MASK_24, FrameReader, decode, encode
from limphome_wire.messages import FULL_SCALE, NEUTRAL_WORD

SILENCE_MS = 300  # by then the board has gone neutral, if it cannot hear us either
TELEMETRY_LIFE_MS = 500
ARMING_MS = 2000  # a request that lingered would start the thrusters at a moment nobody chose

_NOT_YET = "The board has not been armed yet."
_BY_HOST = "The host disarmed the board."
_KILLED = "The kill switch is on. Release it, then arm again."
_SILENT = "The board does not answer. Check its cable and power, and that it is flashed."
_LOST = "The link to the board was lost, so it went neutral. Arm again when ready."
_NOT_ACCEPTED = "The board did not arm within 2 s. Check the link, then arm again."
_RESTARTED = "The board restarted, and is neutral. Check its power supply, then arm again."
_BOARD_REASONS = {
    messages.REASON_BOOT: _RESTARTED,
    messages.REASON_WATCHDOG: (
        "The board restarted, by its watchdog or on request, and is neutral. Arm again when ready."
    ),
    messages.REASON_TIMEOUT: (
        "The board had no fresh setpoint for 250 ms, so it went neutral. Arm again when ready."
    ),
    messages.REASON_KILL_SWITCH: "The kill switch stopped the thrusters. Arm again when ready.",
    messages.REASON_EXCEPTION: "The firmware met an error and went neutral. Flash it again.",
    messages.REASON_STALL: "The firmware's loop stalled, so it went neutral. Flash it again.",
}
_LINK_REASONS = {
    _LOST,
    _NOT_ACCEPTED,
    _RESTARTED,
    _BOARD_REASONS[messages.REASON_WATCHDOG],
    _BOARD_REASONS[messages.REASON_TIMEOUT],
}


class BoardMismatchError(LimphomeError):
    """The board's firmware or configuration is not the one that this host expects."""


class Port(Protocol):
    """A byte stream that never blocks or raises. What cannot be sent now is dropped."""

    @property
    def problem(self) -> str:
        """Why the port is not open, as a sentence; empty if it is."""

    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


class BoardLink:
    """Each cycle, call `poll` and then `send`, with a time in seconds that never runs back."""

    def __init__(self, wiring: Wiring, port: Port) -> None:
        self._wiring = wiring
        self._port = port
        self._digest = config_digest(wiring)
        count = len(wiring.outputs)
        self._reader = FrameReader(messages.board_frames(count))
        self._neutral = self._applied = (0.0,) * count
        self._no_telemetry: tuple[EscTelemetry | None, ...] = (None,) * count
        self._reports: dict[int, tuple[int, EscTelemetry]] = {}
        self._identified = self._armed = self._killed = self._arming = False
        self._asked_offer = False
        self._reason = _NOT_YET
        self._offer: int | None = None
        self._session: int | None = None  # of our latest ARM
        self._arming_until_ms: int | None = None
        self._sent_ms = self._heard_ms = -MASK_24

    def poll(self, host_time_s: float) -> BoardStatus:
        """Read the board's replies. Raises BoardMismatchError for a board that needs flashing."""
        now_ms = max(round(host_time_s * 1000), self._sent_ms)
        fresh = False
        for frame in self._reader.feed(self._port.read()):
            kind, session, time_ms, words = decode(frame)
            age_ms = (now_ms - time_ms) & MASK_24  # a reply echoes the time of what it answers
            if kind == messages.EDGES or age_ms > SILENCE_MS:
                continue
            if kind == messages.IDENTITY:
                self._check_identity(words)
            elif not self._identified:
                continue
            elif kind == messages.STATUS:
                self._read_status(session, words)
            else:
                self._read_telemetry(now_ms - age_ms, words)
            self._heard_ms = now_ms - age_ms
            fresh = True
        if self._identified and now_ms - self._heard_ms > SILENCE_MS:
            self._identified = self._killed = False
            self._offer = None
            if self._armed:
                self._stand_down(_LOST)
        reason = "" if self._armed else self._why_not_armed()
        return BoardStatus(
            self._identified,
            self._armed,
            reason,
            self._killed,
            self._applied,
            fresh,
            self._telemetry(now_ms),
            self._arming,
            not self._identified or reason in _LINK_REASONS,
        )

    def send(self, commands: Iterable[float], host_time_s: float) -> None:
        """Send thrust if armed, and else the next step of the handshake. Call it every cycle."""
        time_ms = self._stamp(host_time_s)
        if self._armed:
            self._write(messages.SETPOINT, time_ms, self._words(commands))
            return
        if self._arming:
            if self._arming_until_ms is None:
                self._arming_until_ms = time_ms + ARMING_MS
            elif time_ms > self._arming_until_ms:
                self._stand_down(_NOT_ACCEPTED)
        if not self._identified:
            self._port.write(
                encode(messages.STOP, 0, time_ms, []) + encode(messages.HELLO, 0, time_ms, [])
            )
        elif not self._arming:
            self._write(messages.STOP, time_ms, [])
        elif self._offer is None:
            self._asked_offer = True
            self._write(messages.PREPARE, time_ms, [])
        else:
            self._session = self._offer
            self._write(messages.ARM, time_ms, messages.arm_words(self._digest))

    def arm(self) -> None:
        """Ask for one arming, which takes a few cycles. The link never arms by itself."""
        if not (self._armed or self._arming):
            self._arming = True
            self._arming_until_ms = None

    def disarm(self, host_time_s: float) -> None:
        self._stand_down(_BY_HOST if self._armed or self._arming else self._reason)
        self._write(messages.STOP, self._stamp(host_time_s), [])

    def close(self) -> None:
        self.disarm(self._sent_ms / 1000)
        self._port.close()

    def _stamp(self, host_time_s: float) -> int:
        self._sent_ms = max(round(host_time_s * 1000), self._sent_ms + 1)
        return self._sent_ms

    def _write(self, kind: int, time_ms: int, words: list[int]) -> None:
        self._port.write(encode(kind, self._session or 0, time_ms, words))

    def _words(self, commands: Iterable[float]) -> list[int]:
        words = [
            NEUTRAL_WORD + round(FULL_SCALE * (command if -1 < command < 1 else _bounded(command)))
            for command in map(float, commands)
        ]
        if len(words) != len(self._neutral):
            raise ValueError(f"{len(words)} commands for {len(self._neutral)} thrusters")
        return words

    def _stand_down(self, reason: str) -> None:
        self._armed = self._arming = self._asked_offer = False
        self._offer = self._session = None
        self._applied = self._neutral
        self._reason = reason

    def _check_identity(self, words: list[int]) -> None:
        protocol, role, digest, _ = messages.read_identity(words)
        if role != messages.ROLE_THRUSTERS:
            problem = "this board is a probe, not the thruster board. Use the other port, or run"
        elif protocol != messages.PROTOCOL:
            problem = (
                f"the board's firmware speaks protocol {protocol}, "
                f"and this host speaks {messages.PROTOCOL}. Run"
            )
        elif digest != self._digest:
            problem = "the board was flashed with other outputs than this vehicle file's. Run"
        else:
            self._identified = True
            return
        self._identified = False
        self._stand_down(self._reason)
        raise BoardMismatchError(f"{problem} `limphome flash VEHICLE` with this vehicle's file.")

    def _read_status(self, session: int, words: list[int]) -> None:
        state = words[0]
        self._killed = bool(state & messages.FLAG_KILLED)
        if state & messages.FLAG_ARMED and session == self._session:
            self._armed = True
            self._arming = False
            self._applied = tuple([(word - NEUTRAL_WORD) / FULL_SCALE for word in words[1:]])
            return
        board_reason = _BOARD_REASONS.get(state & messages.REASON_MASK)
        if self._armed:
            self._stand_down(board_reason or _LOST)
        elif self._arming and self._killed:
            self._stand_down(_BOARD_REASONS[messages.REASON_KILL_SWITCH])
        elif board_reason and self._reason == _LOST:
            self._reason = board_reason
        offered = state & messages.FLAG_OFFERED and self._asked_offer
        self._offer = session if offered else None

    def _read_telemetry(self, time_ms: int, words: list[int]) -> None:
        place = words[0]
        report = read_report(bytes(words[1:]), self._wiring.outputs[place].motor_poles)
        if report:
            self._reports[place] = time_ms, report

    def _telemetry(self, now_ms: int) -> tuple[EscTelemetry | None, ...]:
        if not self._reports:
            return self._no_telemetry
        latest = list(self._no_telemetry)
        for place, (time_ms, report) in self._reports.items():
            if now_ms - time_ms <= TELEMETRY_LIFE_MS:
                latest[place] = report
        return tuple(latest)

    def _why_not_armed(self) -> str:
        if not self._identified:
            return self._port.problem or _SILENT
        return _KILLED if self._killed else self._reason


def _bounded(command: float) -> float:
    return math.copysign(1.0, command) if math.isfinite(command) else 0.0
