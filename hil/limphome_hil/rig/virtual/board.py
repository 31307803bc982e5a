"""The real firmware on a virtual chip, with a clock that moves only when it is told to."""

from limphome_fw.board import BACKSTOP_MS, Board
from limphome_fw.hardware import Hardware, Maintenance

from .chip import SILENT, TICKS_PERIOD, Chip, Reset

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Protocol

    from limphome_fw.hardware import Line

    class BenchLine(Line, Protocol):
        def unread(self) -> int: ...


BOOT_US = 200_000


class VirtualBoard:
    def __init__(self, config: "dict[str, Any]", console: "BenchLine", seed: int) -> None:
        self.now_us = 0
        self.ticks_offset_us = TICKS_PERIOD - 2_000_000  # every run crosses a wrap of the clock
        self.signals: list[tuple[int, int, int, int]] = []  # time_us, pin, kind, value
        self.kill_switch_open = False
        self.esc_reports: dict[int, bytes] = {}
        self.hung = False  # the loop stops until the next reset; timers still run
        self._config = config
        self._console = console
        self._random = seed % (1 << 31)
        self._chip = Chip(self, False)
        self._firmware: Board | None = None
        self._boots_us = self._end_us = 0

    def run_for(self, duration_us: int) -> None:
        """Let the firmware read all that waits for it, and then let time pass."""
        self.run_until(self._end_us + duration_us)

    def run_until(self, end_us: int) -> None:
        """Firmware that sleeps may run past the end; the next run is shorter for it."""
        self._end_us = end_us
        while True:
            wait_us = self._step()
            if not self._console.unread():
                if self.now_us + wait_us >= end_us:
                    self.now_us = max(self.now_us, end_us)
                    return
                self.now_us += wait_us

    def obey(self, orders: "list[tuple[str, Any]]") -> None:
        """What the simulator does to the board."""
        for order, value in orders:
            if order == "kill_switch":
                self.kill_switch_open = value
            elif order == "esc_reports":
                self.esc_reports = {pin: bytes.fromhex(report) for pin, report in value}
            elif order == "hang":
                self.hung = True
            else:
                self.reset()

    def reset(self, by_watchdog: bool = False) -> None:
        for pin in self._chip.driven:
            self._chip.emit(self.now_us, pin, SILENT, 0)
        self._chip = Chip(self, by_watchdog)
        self._firmware = None
        self._boots_us = self.now_us + BOOT_US
        self.hung = False

    def take_signals(self) -> "list[tuple[int, int, int, int]]":
        signals, self.signals = self.signals, []
        return signals

    def _step(self) -> int:
        chip = self._chip
        if chip.watchdog and self.now_us >= chip.watchdog.bites_us:
            self.reset(True)
            return 0
        if self._firmware is None:
            if self.now_us < self._boots_us:
                self._console.read()
                return self._boots_us - self.now_us
            hardware = Hardware(chip, chip, chip, self._console, self._random_bits)
            self._firmware = Board(hardware, self._config)
        if self.hung:
            self._console.read()
            if chip.timer_callback:
                chip.timer_callback(None)
            return BACKSTOP_MS * 1000
        try:
            return self._firmware.step()
        except Maintenance:  # there is no prompt here
            self.hung = True
        except Reset:
            self.reset(True)  # as on a Pico, which resets itself through its watchdog
        return 0

    def _random_bits(self, count: int) -> int:
        """The same on both interpreters, which `random` is not."""
        self._random = (self._random * 1103515245 + 12345) % (1 << 31)
        return self._random >> 31 - count
