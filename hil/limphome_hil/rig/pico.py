"""An emulated Pico, on rp2040py, that runs only when it is told to and in its own time."""

import dataclasses
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from limphome.errors import LimphomeError

_BOOT_LIMIT_S = 5.0


def _raise_uart_interrupt(uart: Any) -> None:
    """rp2040py never lets a UART's transmit interrupt clear, which would hang MicroPython."""
    uart.rp2040.set_interrupt(uart.irq, bool(uart._interrupt_status & uart._interrupt_mask))


class EmulatedPico:
    def __init__(self, image: Path) -> None:
        try:
            from rp2040py.boards import BOARDS
            from rp2040py.device.base_device import BaseDevice
        except ImportError:
            raise LimphomeError("the emulator is missing. Install limphome[emulator].") from None
        self._device: Any = BaseDevice(board=dataclasses.replace(BOARDS["pico"], image=image))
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

    def reset(self) -> None:
        self._open_transfer = None
        self._device.hard_reset()

    def watch(self, pin: int, on_edge: Callable[[float, bool], None]) -> None:
        """Call `on_edge(time_ns, high)`. A pin that is not driven counts as low."""
        from rp2040py.gpio_pin import GPIOPinState

        def changed(new: GPIOPinState, old: GPIOPinState) -> None:
            if (new == GPIOPinState.HIGH) != (old == GPIOPinState.HIGH):
                on_edge(self.clock.nanos, new == GPIOPinState.HIGH)

        self.mcu.gpio[pin].add_listener(changed)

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
