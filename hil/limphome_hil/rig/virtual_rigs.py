"""The firmware on a virtual chip: in a MicroPython process behind a pty, or in this process."""

import json
import os
import select
import subprocess
import tempfile
import time
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from importlib.resources import files
from pathlib import Path
from typing import Any

from limphome.board.bundle import firmware_files, write_files
from limphome.board.config import board_config
from limphome.board.link import Port
from limphome.board.pins import virtual_pins
from limphome.board.serial_port import SerialPort
from limphome.errors import LimphomeError
from limphome.model.wiring import Wiring
from limphome_fw.console import READ_BYTES
from limphome_hil.rig.base import MailboxPort, Rig
from limphome_hil.rig.escs import Change, EscReading, Escs, telemetry_report
from limphome_hil.rig.virtual.board import VirtualBoard
from limphome_hil.rig.virtual.serve import LENGTH_DIGITS, pack

HEAP_BYTES = 192 * 1024  # a Pico's; and objects are larger on a 64-bit host
_PTY_BYTES = 512  # with its replies, it fits the smallest pty buffer
_LONGEST_RUN_US = 50_000  # the record of the pins shares the firmware's small heap
_ANSWER_TIMEOUT_S = 20.0


class VirtualRig(Rig):
    def __init__(self, wiring: Wiring, realtime: bool) -> None:
        super().__init__(wiring, realtime)
        self._config = board_config(wiring, virtual_pins(wiring))
        self._escs = Escs(wiring)
        self._mail = MailboxPort()
        self._orders: deque[tuple[str, Any]] = deque()

    def changes(self) -> Sequence[Change] | None:
        return None if self.realtime else self._escs.changes

    def set_telemetry(self, readings: Sequence[EscReading | None] | None) -> None:
        if self.wiring.has_telemetry:
            reports = [
                (place, telemetry_report(reading, self.wiring.outputs[place].motor_poles).hex())
                for place, reading in enumerate(readings or ())
                if reading is not None
            ]
            self._orders.append(("esc_reports", reports))

    def set_kill_switch(self, killed: bool) -> None:
        if self.wiring.kill_switch_pin is None:
            super().set_kill_switch(killed)
        else:
            self._orders.append(("kill_switch", killed))

    def reset_board(self) -> None:
        self._orders.append(("reset", None))

    def hang_board(self) -> None:
        """Stop the firmware's loop, and leave its timer and watchdog to deal with that."""
        self._orders.append(("hang", None))

    def _take_orders(self) -> list[tuple[str, Any]]:
        return [self._orders.popleft() for _ in range(len(self._orders))]


class MemoryConsole:
    """The board's end of a MailboxPort."""

    def __init__(self, mail: MailboxPort) -> None:
        self.waiting = b""
        self._send = mail.to_host.put

    def write(self, data: bytes | bytearray) -> None:
        self._send(bytes(data))

    def wait(self, timeout_ms: int) -> None:
        pass

    def unread(self) -> int:
        return len(self.waiting)

    def read(self) -> bytes:
        data, self.waiting = self.waiting[:READ_BYTES], self.waiting[READ_BYTES:]
        return data


class InProcessRig(VirtualRig):
    board = "cpython"

    def __init__(self, wiring: Wiring, realtime: bool, seed: int) -> None:
        super().__init__(wiring, realtime)
        self._console = MemoryConsole(self._mail)
        self._board = VirtualBoard(self._config, self._console, seed)
        self._started_s = time.perf_counter()

    def close(self) -> None:
        pass

    def _port(self) -> Port:
        return self._mail

    def _run(self, duration_us: int) -> Sequence[float]:
        board = self._board
        if self.realtime:  # catch up first: what waits for the board has only now reached it
            board.run_until(round((time.perf_counter() - self._started_s) * 1e6))
            duration_us = 0
        if self._orders:
            board.obey(self._take_orders())
        self._console.waiting = self._mail.to_board.take()
        board.run_for(duration_us)
        self._escs.hear(board.take_signals())
        return self._escs.mean_until(board.now_us)


class MicroPythonRig(VirtualRig):
    board = "micropython-unix"

    def __init__(
        self,
        wiring: Wiring,
        realtime: bool,
        seed: int,
        micropython: Path,
        architecture: str | None = None,
    ) -> None:
        """An `architecture` such as "x64" compiles to machine code what a Pico runs as such."""
        super().__init__(wiring, realtime)
        self._files = firmware_files(self._config, architecture) | _virtual_chip_files()
        self._written = self._read = 0
        with ExitStack() as self._cleanup:
            self._start(micropython, seed)
            self._ask(0)
            self._cleanup = self._cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()

    def _start(self, micropython: Path, seed: int) -> None:
        folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="limphome-")))
        write_files(self._files, folder)
        self._errors = folder / "errors.txt"
        with ExitStack() as given_away:
            board_end, host_end = _open_raw_pty(given_away, self._cleanup)
            self._line, line_end = _open_raw_pty(self._cleanup, given_away)
            self._serial = SerialPort(os.ttyname(host_end))
            self._cleanup.callback(self._serial.close)
            program = f"from virtual.serve import serve; serve({line_end}, {seed}, {self.realtime})"
            self._process = subprocess.Popen(
                [micropython, "-X", f"heapsize={HEAP_BYTES}", "-c", program],
                stdin=board_end,
                stdout=board_end,
                stderr=given_away.enter_context(self._errors.open("wb")),
                pass_fds=[line_end],
                cwd=folder,
                env=os.environ | {"MICROPYPATH": str(folder)},
                start_new_session=True,  # Ctrl-C is for the bench, which then closes this
            )
            self._cleanup.callback(self._process.wait)
            self._cleanup.callback(self._process.kill)

    def _port(self) -> Port:
        return self._serial if self.realtime else self._mail

    def _run(self, duration_us: int) -> Sequence[float]:
        data = self._mail.to_board.take()
        while len(data) > _PTY_BYTES:
            self._ask(0, data[:_PTY_BYTES])
            data = data[_PTY_BYTES:]
        while not self.realtime and duration_us > _LONGEST_RUN_US:
            self._ask(_LONGEST_RUN_US, data)
            duration_us, data = duration_us - _LONGEST_RUN_US, b""
        return self._escs.mean_until(self._ask(0 if self.realtime else duration_us, data))

    def _ask(self, duration_us: int, data: bytes = b"") -> int:
        """Run the board on. Returns its time, once the host holds all that it sent."""
        if data:
            self._serial.write(data)
            self._written += len(data)
        request = pack((duration_us, self._written, self._take_orders()))
        try:
            while request:
                request = request[os.write(self._line, request) :]
            now_us, sent, signals = json.loads(self._receive(int(self._receive(LENGTH_DIGITS))))
            deadline_s = time.monotonic() + _ANSWER_TIMEOUT_S
            while not self.realtime and self._read < sent:
                reply = self._serial.read()
                self._read += len(reply)
                self._mail.to_host.put(reply)
                if self._serial.problem or time.monotonic() > deadline_s:
                    raise TimeoutError("its replies were lost")
        except OSError as error:
            said = self._errors.read_text(errors="replace").strip() or error
            raise LimphomeError(
                f"the virtual board stopped: {said}\nIf the `micropython` on PATH is an unusual "
                "build, take it off PATH so that the bench installs its own."
            ) from None
        self._escs.hear(signals)
        return int(now_us)

    def _receive(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not select.select([self._line], [], [], _ANSWER_TIMEOUT_S)[0]:
                raise TimeoutError("it does not answer")
            if not (more := os.read(self._line, count - len(data))):
                raise ConnectionError("it closed its line")
            data += more
        return data


def _open_raw_pty(master_owner: ExitStack, slave_owner: ExitStack) -> tuple[int, int]:
    import tty  # POSIX only

    master, slave = os.openpty()
    master_owner.callback(os.close, master)
    slave_owner.callback(os.close, slave)
    tty.setraw(slave)
    return master, slave


def _virtual_chip_files() -> dict[str, bytes]:
    return {
        f"virtual/{file.name}": file.read_bytes()
        for file in files("limphome_hil.rig.virtual").iterdir()
        if file.name.endswith(".py")
    }
