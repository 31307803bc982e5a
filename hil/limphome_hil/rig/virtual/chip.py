"""Stand-ins for MicroPython's `machine`, `rp2` and `time`, which record what the pins do."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from .board import VirtualBoard

# What a pin carries from some moment on.
SILENT = 0
PULSE_NS = 1
LEVEL = 2
DSHOT_FRAME = 3

TICKS_PERIOD = 1 << 30  # as on a real board


class Reset(BaseException):
    """Unwinds the firmware, since `machine.reset()` does not return."""


class Chip:
    """One life of the chip, from a reset to the next. It serves as all three modules."""

    WDT_RESET = 3

    def __init__(self, bench: "VirtualBoard", by_watchdog: bool) -> None:
        self.bench = bench
        self._by_watchdog = by_watchdog
        self.driven: list[int] = []
        self.watchdog: Watchdog | None = None
        self.timer_callback: Callable[[object], None] | None = None
        self.uart_bytes = b""
        self.Pin = _PinClass(self)
        self.PIO = _PioClass

    def emit(self, time_us: int, pin: int, kind: int, value: int) -> None:
        self.bench.signals.append((time_us, pin, kind, value))

    def ticks_us(self) -> int:
        return (self.bench.now_us + self.bench.ticks_offset_us) % TICKS_PERIOD

    def ticks_diff(self, later: int, earlier: int) -> int:
        return (later - earlier + TICKS_PERIOD // 2) % TICKS_PERIOD - TICKS_PERIOD // 2

    def sleep_ms(self, duration_ms: int) -> None:
        self.bench.now_us += duration_ms * 1000

    def reset(self) -> None:
        raise Reset

    def reset_cause(self) -> int:
        return self.WDT_RESET if self._by_watchdog else 1

    def PWM(self, pin: "Pin", freq: int, duty_ns: int) -> "Pwm":
        return Pwm(self, pin.number, freq, duty_ns)

    def WDT(self, timeout: int) -> "Watchdog":
        self.watchdog = Watchdog(self.bench, timeout)
        return self.watchdog

    def Timer(self, number: int) -> "Timer":
        return Timer(self)

    def UART(self, number: int, baud: int, tx: "Pin", rx: "Pin") -> "Uart":
        return Uart(self)

    def asm_pio(self, **options: int) -> "Callable[[object], object]":
        return lambda program: program

    def StateMachine(
        self, number: int, program: object, freq: int, sideset_base: "Pin"
    ) -> "Sender":
        return Sender(self, sideset_base.number)


class _PioClass:
    OUT_LOW = 2
    SHIFT_LEFT = 0


class _PinClass:
    IN, OUT, PULL_UP, PULL_DOWN = 0, 1, 1, 2

    def __init__(self, chip: Chip) -> None:
        self._chip = chip

    def __call__(self, number: int, mode: int = IN, pull: int = 0, value: int = 0) -> "Pin":
        pin = Pin(self._chip, number, pull == self.PULL_UP)
        if mode == self.OUT:
            self._chip.driven.append(number)
            pin.value(value)
        return pin


class Pin:
    def __init__(self, chip: Chip, number: int, pulled_up: bool) -> None:
        self._chip = chip
        self._pulled_up = pulled_up
        self.number = number

    def value(self, level: "int | None" = None) -> int:
        bench = self._chip.bench
        if level is None:  # the one input is the kill switch: open, it leaves the pin to its pull
            return int(self._pulled_up == bench.kill_switch_open)
        self._chip.emit(bench.now_us, self.number, LEVEL, int(level))
        return level


class Pwm:
    """As in hardware, a new width starts with the next period."""

    def __init__(self, chip: Chip, pin: int, rate_hz: int, pulse_ns: int) -> None:
        self._bench = chip.bench
        self._pin = pin
        self._period_us = 1_000_000 // rate_hz
        self._start_us = chip.bench.now_us
        self._pulse_ns = -1
        chip.driven.append(pin)
        self.duty_ns(pulse_ns)

    def duty_ns(self, pulse_ns: int) -> None:
        if pulse_ns != self._pulse_ns:
            self._pulse_ns = pulse_ns
            bench = self._bench
            latch_us = bench.now_us + (self._start_us - bench.now_us) % self._period_us
            bench.signals.append((latch_us, self._pin, PULSE_NS if pulse_ns else SILENT, pulse_ns))


class Sender:
    """A state machine running the DShot program, and the telemetry wire of the ESC behind it."""

    def __init__(self, chip: Chip, pin: int) -> None:
        self._chip = chip
        self._pin = pin
        self._frame = -1
        chip.driven.append(pin)

    def active(self, on: int) -> None:
        pass

    def put(self, word: int, shift: int) -> None:
        chip = self._chip
        frame = word >> 16 - shift
        if frame != self._frame:
            self._frame = frame
            chip.emit(chip.bench.now_us, self._pin, DSHOT_FRAME, frame)
        if frame & 0x10:
            chip.uart_bytes = (chip.uart_bytes + chip.bench.esc_reports.get(self._pin, b""))[:256]


class Uart:
    def __init__(self, chip: Chip) -> None:
        self._chip = chip

    def any(self) -> int:
        return len(self._chip.uart_bytes)

    def read(self, count: int) -> bytes:
        data = self._chip.uart_bytes
        self._chip.uart_bytes = data[count:]
        return data[:count]


class Timer:
    def __init__(self, chip: Chip) -> None:
        self._chip = chip

    def init(self, period: int, callback: "Callable[[object], None]") -> None:
        self._chip.timer_callback = callback


class Watchdog:
    def __init__(self, bench: "VirtualBoard", timeout_ms: int) -> None:
        self._bench = bench
        self._timeout_us = timeout_ms * 1000
        self.feed()

    def feed(self) -> None:
        self.bites_us: int = self._bench.now_us + self._timeout_us
