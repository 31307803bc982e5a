"""An emulated Pico, on rp2040py, that runs only when it is told to and in its own time."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from limphome.errors import LimphomeError

_BOOT_LIMIT_S = 5.0
_PIO_STEP_CYCLES = 6


def _raise_uart_interrupt(uart: Any) -> None:
    """rp2040py never lets a UART's transmit interrupt clear, which would hang MicroPython."""
    uart.rp2040.set_interrupt(uart.irq, bool(uart._interrupt_status & uart._interrupt_mask))


def _build_device(image: Path) -> Any:
    try:
        from rp2040py.boards import BOARDS
        from rp2040py.device.base_device import BaseDevice
        from rp2040py.peripherals.pio import RPPIO
        from rp2040py.rp2040 import RP2040
    except ImportError:
        raise LimphomeError("the emulator is missing. Install limphome[emulator].") from None
    stock_advance: Any = RPPIO.advance

    def advance(pio: Any, cycles: int) -> None:
        """rp2040py's PIO loses time in a slow CPU instruction or a sleep. Real PIO does not."""
        while cycles > _PIO_STEP_CYCLES:
            stock_advance(pio, _PIO_STEP_CYCLES)
            cycles -= _PIO_STEP_CYCLES
        stock_advance(pio, cycles)

    with patch(f"{RP2040.__module__}.RPPIO", type("SteadyPio", (RPPIO,), {"advance": advance})):
        return BaseDevice(board=dataclasses.replace(BOARDS["pico"], image=image))


class EmulatedPico:
    def __init__(self, image: Path) -> None:
        self._device = _build_device(image)
        self.mcu: Any = self._device.mcu
        self.clock = self._device.simulator.clock
        self.received = bytearray()
        self.usb_connections = 0
        self._unsent = bytearray()
        self._open_transfer: tuple[int, int] | None = None
        self._device.cdc.on_serial_data = self.received.extend
        self._device.cdc.on_device_connected = self._connected
        self._stock_read: Any = self.mcu.usb_ctrl.on_endpoint_read
        self.mcu.usb_ctrl.on_endpoint_read = self._chip_reads
        uart: Any
        for uart in self.mcu.uart:
            uart.check_interrupts = partial(_raise_uart_interrupt, uart)
        self._watchers: list[Callable[[], None]] = []
        self.mcu.watchdog.on_watchdog_trigger = partial(self.reset, by_watchdog=True)
        self._pause = self.clock.create_alarm(self._device.simulator.stop)
        self.mcu.core.pc = 0x10000000

    @property
    def now_ns(self) -> float:
        return float(self.clock.nanos)

    def run(self, duration_s: float) -> None:
        simulator = self._device.simulator
        self._pause.schedule(duration_s * 1e9)
        simulator.stopped = False
        while not simulator.stopped:
            simulator._execute_batch()

    def run_until(self, done: Callable[[], object], limit_s: float = _BOOT_LIMIT_S) -> None:
        end_ns = self.now_ns + limit_s * 1e9
        while not done():
            if self.now_ns > end_ns:
                raise LimphomeError(
                    f"the emulated Pico is stuck, and said {bytes(self.received)!r}"
                )
            self.run(0.002)

    def write(self, data: bytes) -> None:
        self._unsent += data
        self._deliver()

    def read(self) -> bytes:
        data = bytes(self.received)
        self.received.clear()
        return data

    def reset(self, by_watchdog: bool = False) -> None:
        from rp2040py.device.base_device import ResetCause

        self._open_transfer = None
        self._device.hard_reset(cause=ResetCause.WATCHDOG if by_watchdog else ResetCause.RUN_PIN)
        for look in self._watchers:  # rp2040py releases the pins without telling its listeners
            look()

    def watch(self, pin: int, on_edge: Callable[[float, bool], None]) -> None:
        """Call `on_edge(time_ns, high)`. A pin that is not driven counts as low."""
        from rp2040py.gpio_pin import GPIOPinState

        gpio = self.mcu.gpio[pin]
        high = gpio.value == GPIOPinState.HIGH

        def look(*change: object) -> None:
            nonlocal high
            if high != (gpio.value == GPIOPinState.HIGH):
                high = not high
                on_edge(self.clock.nanos, high)

        gpio.add_listener(look)
        self._watchers.append(look)

    def drive(self, pin: int, high: bool) -> None:
        self.mcu.gpio[pin].set_input_value(high)

    def _connected(self) -> None:
        self.usb_connections += 1

    def _chip_reads(self, endpoint: int, size: int) -> None:
        """rp2040py answers an idle poll with an empty packet, at once. A real host waits."""
        if endpoint == self._device.cdc._out_endpoint:
            self._open_transfer = endpoint, size
            self._deliver()
        else:
            self._stock_read(endpoint, size)

    def _deliver(self) -> None:
        transfer = self._open_transfer
        if transfer and self._unsent and transfer[0] == self._device.cdc._out_endpoint:
            endpoint, size = transfer
            self._open_transfer = None
            packet = bytes(self._unsent[:size])
            del self._unsent[:size]
            self.mcu.usb_ctrl.endpoint_read_done(endpoint, packet)
