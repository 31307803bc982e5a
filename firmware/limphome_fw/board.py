"""The thruster board's loop: frames in, the guard's verdict, outputs, one short reply."""

from limphome_fw.console import padded
from limphome_fw.guard import Guard
from limphome_fw.hardware import Maintenance
from limphome_fw.outputs import IDLE_US, Outputs
from limphome_fw.telemetry import Telemetry
from limphome_wire import messages
from limphome_wire.frames import (
    SESSION_AT,
    TIME_AT,
    FrameReader,
    decode,
    encode,
    encode_into,
    frame_size,
    read_24,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from limphome_fw.hardware import Hardware

WATCHDOG_MS = 500
BACKSTOP_MS = 10
RETRY_US = 1000
SETTLE_MS = 25  # the longest servo period, and a pulse


class Board:
    def __init__(self, hardware: "Hardware", config: "dict[str, Any]") -> None:
        machine = hardware.machine
        self._outputs = Outputs(hardware, config["outputs"])  # neutral before all else
        self._hardware = hardware
        self._config = config
        self._console = hardware.console
        self._ticks_us = hardware.time.ticks_us
        self._ticks_diff = hardware.time.ticks_diff
        self._reader = FrameReader(messages.host_frames(len(config["outputs"])))
        self._status_words = [0] * (1 + len(config["outputs"]))
        self._status = padded(bytes(frame_size(len(self._status_words))))
        bitten = machine.reset_cause() == machine.WDT_RESET
        self._guard = Guard(
            messages.REASON_WATCHDOG if bitten else messages.REASON_BOOT, hardware.random_bits(24)
        )
        self._kill_pin = self._telemetry = self._watchdog = self._backstop = None
        kill = config["kill_switch"]
        if kill:  # pulled towards "killed", so that a broken wire stops the vehicle
            pull = machine.Pin.PULL_UP if kill["level"] else machine.Pin.PULL_DOWN
            self._kill_pin = machine.Pin(kill["pin"], machine.Pin.IN, pull)
        line = config["telemetry"]
        if line:
            uart = machine.UART(
                line["uart"], 115200, tx=machine.Pin(line["tx"]), rx=machine.Pin(line["rx"])
            )
            self._telemetry = Telemetry(uart, self._outputs.dshots)
        self._live = False  # whether an output may be off neutral
        self._watched_us = self._serviced_us = self._ticks_us()

    def step(self) -> int:
        """One pass of the loop. Returns the µs until the next is due, if no byte comes first."""
        try:
            due_us = self._pass()
        except Exception:
            # The watchdog goes unfed, so an error that persists ends in a reset.
            self._trip(messages.REASON_EXCEPTION)
            return RETRY_US
        if self._watchdog:
            self._watchdog.feed()
        return due_us

    def _pass(self) -> int:
        guard = self._guard
        data = self._console.read()
        now_us = self._ticks_us()
        guard.advance(
            self._ticks_diff(now_us, self._watched_us),
            self._kill_pin is not None
            and self._kill_pin.value() == self._config["kill_switch"]["level"],
        )
        self._watched_us = now_us
        kind = time_ms = None
        if data:
            for frame in self._reader.feed(data):
                kind = frame[0]
                time_ms = read_24(frame, TIME_AT)
                if kind != messages.SETPOINT:
                    self._obey(*decode(frame))
                elif guard.admit(read_24(frame, SESSION_AT), time_ms):
                    self._outputs.apply(frame)
                    self._live = True
        if self._live and not guard.armed:
            self._outputs.stop()
            self._live = False
        due_us = self._service()
        if time_ms is not None:
            self._answer(kind == messages.HELLO, time_ms)
        return min(due_us, guard.left_us or IDLE_US)

    def _service(self) -> int:
        now_us = self._ticks_us()
        elapsed_us = self._ticks_diff(now_us, self._serviced_us)
        self._serviced_us = now_us
        due_us = self._telemetry.service(elapsed_us) if self._telemetry else IDLE_US
        return min(due_us, self._outputs.service(elapsed_us))

    def _obey(self, kind: int, session: int, time_ms: int, words: "list[int]") -> None:
        guard = self._guard
        if kind == messages.STOP:
            guard.trip(messages.REASON_HOST)
        elif kind == messages.PREPARE:
            guard.offer(self._hardware.random_bits(24) ^ self._watched_us)
        elif kind == messages.ARM:
            if words == messages.arm_words(self._config["digest"]) and guard.arm(session, time_ms):
                self._begin_run()
        elif session != guard.session:
            return
        elif kind == messages.RESTART:
            self._fall_silent()
            self._hardware.machine.reset()
        elif kind == messages.MAINTAIN and not guard.armed:
            self._fall_silent()
            if self._watchdog:  # it would cut an upload short; the host asks again after the reset
                self._hardware.machine.reset()
            raise Maintenance

    def _fall_silent(self) -> None:
        """A reset in mid-pulse would shorten it, and an ESC holds its last pulse for a while."""
        self._trip(messages.REASON_HOST)
        self._hardware.time.sleep_ms(SETTLE_MS)
        self._outputs.silence()
        self._hardware.time.sleep_ms(SETTLE_MS)

    def _begin_run(self) -> None:
        machine = self._hardware.machine
        if not self._watchdog:  # it cannot be stopped, so it starts only once it is needed
            self._backstop = machine.Timer(self._config["timer"])
            self._backstop.init(period=BACKSTOP_MS, callback=self._check_loop)
            self._watchdog = machine.WDT(timeout=WATCHDOG_MS)
        for dshot in self._outputs.dshots.values():
            dshot.select_mode()
        if self._telemetry:
            self._telemetry.hush()

    def _check_loop(self, timer: object) -> None:
        """From a timer: keep the deadline for a loop that is stuck, until the watchdog bites."""
        late_us = self._ticks_diff(self._ticks_us(), self._watched_us) - self._guard.left_us
        if self._guard.armed and late_us >= BACKSTOP_MS * 1000:
            self._trip(messages.REASON_STALL)

    def _trip(self, reason: int) -> None:
        self._guard.trip(reason)
        self._outputs.stop()

    def _answer(self, hello: bool, time_ms: int) -> None:
        guard = self._guard
        if hello:
            words = messages.identity_words(
                messages.ROLE_THRUSTERS, self._config["digest"], self._config["build"]
            )
            self._console.write(encode(messages.IDENTITY, guard.session, time_ms, words))
            return
        self._status_words[0] = (
            guard.reason
            + guard.armed * messages.FLAG_ARMED
            + guard.offered * messages.FLAG_OFFERED
            + guard.killed * messages.FLAG_KILLED
        )
        self._outputs.report(self._status_words)
        encode_into(self._status, messages.STATUS, guard.session, time_ms, self._status_words)
        self._console.write(self._status)
        if self._telemetry:
            for words in self._telemetry.take():
                self._console.write(encode(messages.TELEMETRY, guard.session, time_ms, words))
