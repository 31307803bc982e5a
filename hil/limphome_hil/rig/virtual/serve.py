"""The virtual board as a MicroPython process.

Its standard input and output are the host's serial line. A second line carries the simulator's
requests, and what the pins did: JSON, behind its length in eight digits.
"""

import json
import select
import sys
import time

from limphome_fw.console import READ_BYTES, Console

from .board import VirtualBoard

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LENGTH_DIGITS = 8
MAX_SIGNALS = 200


def pack(message: object) -> bytes:
    text = json.dumps(message).encode()
    return f"{len(text):08d}".encode() + text


class CountingConsole(Console):
    """The firmware's console. Counting its bytes makes lockstep exact, however the pty lags."""

    def __init__(self) -> None:
        super().__init__(sys.stdin.buffer, sys.stdout.buffer)
        self._write = self._count_write
        self.expected = self.received = self.sent = 0

    def unread(self) -> int:
        return max(0, self.expected - self.received)

    def read(self) -> bytes:
        data = bytes(super().read())
        while len(data) < min(self.unread(), READ_BYTES):
            self.wait(100)
            data += super().read()
        self.received += len(data)
        return data

    def _count_write(self, data: bytes) -> None:
        self.sent += sys.stdout.buffer.write(data)


def serve(line_fd: int, seed: int, realtime: bool) -> None:
    """Answer the simulator until it closes its line, which its death does too."""
    console = CountingConsole()
    with open("limphome.json") as file:
        board = VirtualBoard(json.load(file), console, seed)
    clock: Any = time
    started_us = clock.ticks_us()
    with open(line_fd, "r+b") as line:
        requests: Any = select.poll()
        requests.register(line, select.POLLIN)
        while True:
            while realtime:
                board.run_until(clock.ticks_diff(clock.ticks_us(), started_us))
                if len(board.signals) > MAX_SIGNALS:  # nobody is asking: keep each pin's ends
                    first = {signal[1]: signal for signal in reversed(board.signals)}
                    last = {signal[1]: signal for signal in board.signals}
                    board.signals = list(first.values()) + list(last.values())
                if requests.poll(1):
                    break
            try:
                request = json.loads(line.read(int(line.read(LENGTH_DIGITS))))
            except (OSError, ValueError):
                return
            duration_us, console.expected, orders = request
            board.obey(orders)
            board.run_for(duration_us)
            line.write(pack((board.now_us, console.sent, board.take_signals())))
