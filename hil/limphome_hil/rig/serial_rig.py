"""A real board on the bench, with or without a probe on its pins."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing

from limphome.board.identify import ask_identity
from limphome.board.link import Port
from limphome.board.serial_port import SerialPort
from limphome.errors import InputError, LimphomeError
from limphome.model.wiring import Wiring
from limphome_hil.rig.base import Mailbox, Rig
from limphome_hil.rig.escs import Escs
from limphome_hil.rig.tap import Tap
from limphome_wire import messages
from limphome_wire.frames import FrameReader, decode, encode

ANSWER_TIMEOUT_S = 5.0
_REPORT_LIFE_S = 0.25  # a board that does not answer is taken to be off
_ASK_AFTER_S = 0.07  # a little more than the host's cycle
_PROBE_SILENCE_S = 2.0
_MAX_LAG_S = 0.25


class _OverheardPort:
    """The host's port. The rig reads it too, from its own thread, for what the board reports."""

    def __init__(self, port: SerialPort, channels: int) -> None:
        self._port = port
        self._lock = threading.Lock()
        self._reader = FrameReader(messages.board_frames(channels))
        self._unread = Mailbox()
        self._neutral = self._reported = [0.0] * channels
        self._reported_s = self._asked_s = 0.0
        self._session = 0

    @property
    def problem(self) -> str:
        return self._port.problem

    def read(self) -> bytes:
        self._listen()
        return self._unread.take()

    def write(self, data: bytes) -> None:
        with self._lock:
            self._port.write(data)

    def close(self) -> None:
        pass  # the rig owns the device

    def reported(self) -> list[float]:
        self._listen()
        now_s = time.monotonic()
        if now_s - max(self._reported_s, self._asked_s) > _ASK_AFTER_S:
            # The host is silent, so ask. A setpoint of another session gets a status, and no more.
            self._asked_s = now_s
            words = [messages.NEUTRAL_WORD] * len(self._neutral)
            self.write(encode(messages.SETPOINT, self._session ^ 1, 0, words))
        return list(self._neutral if now_s - self._reported_s > _REPORT_LIFE_S else self._reported)

    def command(self, kind: int) -> None:
        self.write(encode(kind, self._session, 0, []))

    def _listen(self) -> None:
        with self._lock:
            data = self._port.read()
            self._unread.put(data)
            for frame in self._reader.feed(data):
                kind, self._session, _, words = decode(frame)
                if kind == messages.STATUS:
                    self._reported_s = time.monotonic()
                    self._reported = [
                        (word - messages.NEUTRAL_WORD) / messages.FULL_SCALE for word in words[1:]
                    ]


class SerialRig(Rig):
    board = "serial"

    def __init__(
        self,
        wiring: Wiring,
        realtime: bool,
        device: str,
        tap_device: str | None,
        notify: Callable[[str], None],
        confirm: Callable[[str], bool],
    ) -> None:
        super().__init__(wiring, realtime)
        with ExitStack() as cleanup:
            port = _open(cleanup, device, messages.ROLE_THRUSTERS)
            self._probe = _open(cleanup, tap_device, messages.ROLE_PROBE) if tap_device else None
            if not confirm(
                f"The bench will arm the board on {device} and drive its outputs to full thrust. "
                "Are all thrusters and valves disconnected?"
            ):
                raise InputError(
                    "the bench did not arm the board. Disconnect the thrusters, then confirm it."
                )
            self._cleanup = cleanup.pop_all()
        self._host = _OverheardPort(port, len(wiring.outputs))
        self._tap = Tap(wiring)
        self._escs = Escs(wiring)
        self._due_s = 0.0
        self._probe_heard_s: float | None = None
        if self._probe and any(output.is_dshot for output in wiring.outputs):
            notify("DShot is too fast for the probe: those thrusters follow the board's reports.")

    def reset_board(self) -> None:
        self._host.command(messages.RESTART)

    def close(self) -> None:
        self._host.command(messages.STOP)
        self._cleanup.close()

    def _port(self) -> Port:
        return self._host

    def _run(self, duration_us: int) -> Sequence[float]:
        if not self.realtime:  # a real board cannot be paused, so keep to its time
            now_s = time.perf_counter()
            start_s = self._due_s if now_s - self._due_s < _MAX_LAG_S else now_s
            self._due_s = start_s + duration_us / 1e6
            time.sleep(max(0.0, self._due_s - now_s))
        reported = self._host.reported()
        if self._probe is None:
            return reported
        return [
            said if output.is_dshot else seen
            for output, said, seen in zip(
                self.wiring.outputs, reported, self._measure(self._probe), strict=True
            )
        ]

    def _measure(self, probe: SerialPort) -> list[float]:
        now_s = time.monotonic()
        if self._probe_heard_s is None:
            self._probe_heard_s = now_s
        while data := probe.read():
            self._probe_heard_s = now_s
            self._escs.hear(self._tap.feed(data))
        if now_s - self._probe_heard_s > _PROBE_SILENCE_S:
            raise LimphomeError(f"the probe on {probe.device} fell silent. Check its cable.")
        return self._escs.mean_until(self._tap.time_us)


def _open(cleanup: ExitStack, device: str, role: int) -> SerialPort:
    port = cleanup.enter_context(closing(SerialPort(device)))
    if port.problem:
        raise InputError(port.problem)
    identity = ask_identity(port, ANSWER_TIMEOUT_S)
    what = "--probe" if role == messages.ROLE_PROBE else "VEHICLE"
    remedy = f"run `limphome flash {what} --port {device}`."
    if identity is None:
        raise LimphomeError(
            f"no limphome firmware answers on {device}. Check the port, or {remedy}"
        )
    if identity.role != role:
        raise InputError(
            f"the board on {device} has the other job. Swap --port and --tap, or {remedy}"
        )
    if identity.protocol != messages.PROTOCOL:
        raise LimphomeError(f"the board on {device} speaks another protocol. To mend it, {remedy}")
    return port
