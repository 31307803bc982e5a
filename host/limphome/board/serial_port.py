"""Serial ports: finding boards, and a port that survives an unplug or a reset."""

import errno
import os
from contextlib import suppress

import serial
from serial.tools import list_ports
from serial.tools.list_ports_common import ListPortInfo

from limphome.errors import InputError

BAUD = 115200  # USB boards ignore it; it is an ESP32 console's rate
_MICROPYTHON_USB = {(0x2E8A, 0x0005), (0xF055, 0x9800), (0xF055, 0x9801), (0xF055, 0x9802)}
_REOPEN_EVERY_READS = 5  # listing ports takes milliseconds
_BACKLOG_BYTES = 256
_WRITE_TIMEOUT_S = 0.002  # with zero, pyserial spins for as long as the buffer is full


def find_board() -> str:
    """The device of the one MicroPython board on USB.

    A board behind a USB-serial bridge, as an ESP32 is, looks like any sonar or GPS. Nothing is
    ever sent to one unless the user names it.
    """
    ports = list_ports.comports()
    boards = sorted(port.device for port in ports if (port.vid, port.pid) in _MICROPYTHON_USB)
    if len(boards) == 1:
        return boards[0]
    if boards:
        raise InputError(f"there are several boards: {', '.join(boards)}. Name one with --port.")
    others = ", ".join(sorted(port.device for port in ports if port.vid is not None))
    raise InputError(
        "no Pico or pyboard with MicroPython is on USB. Plug it in with a data cable, or name "
        f"its port with --port, as an ESP32 always needs (USB serial ports here: {others or 'none'}"
        "). For a Pico without MicroPython, build an image with --uf2."
    )


class SerialPort:
    """A `Port` on pyserial. A USB board is found again by its identity, under whatever name."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.problem = ""
        self._usb: ListPortInfo | None = None
        self._serial: serial.Serial | None = None
        self._closed = False
        self._reads_while_lost = 0
        self._open()

    def read(self) -> bytes:
        if self._serial is None and not self._closed:
            self._reads_while_lost += 1
            if self._reads_while_lost % _REOPEN_EVERY_READS == 0:
                self._open()
        if self._serial is None:
            return b""
        try:
            return self._serial.read(4096)
        except OSError:
            self._lose()
            return b""

    def write(self, data: bytes) -> None:
        if self._serial is None:
            return
        try:
            self._drop_backlog(self._serial)
            self._serial.write(data)
        except serial.SerialTimeoutException:
            pass  # the board discards a cut frame, and the next cycle has a newer one
        except OSError:
            self._lose()

    def close(self) -> None:
        self._closed = True
        self.release()

    def _open(self) -> None:
        device = self._locate()
        if device is None:
            return
        try:
            self._serial = serial.Serial(
                device, BAUD, timeout=0, write_timeout=_WRITE_TIMEOUT_S, exclusive=True
            )
        except OSError as error:
            self.problem = f"Cannot open {device}: {_remedy(error)}"
            return
        self.device = device
        self.problem = ""
        if self._usb is None:
            path = os.path.realpath(device) if os.path.exists(device) else device
            known = [port for port in list_ports.comports() if port.device in (path, device)]
            self._usb = next((port for port in known if port.vid is not None), None)

    def _locate(self) -> str | None:
        """Where our board is now. Its old name may have gone to some other device."""
        usb = self._usb
        if usb is None:
            return self.device
        alike = [
            port
            for port in list_ports.comports()
            if (port.vid, port.pid, port.serial_number) == (usb.vid, usb.pid, usb.serial_number)
        ]
        if (usb.vid, usb.pid) not in _MICROPYTHON_USB:  # bridges share their serial numbers
            alike = [port for port in alike if port.location == usb.location]
        alike.sort(key=lambda port: port.location != usb.location)
        return alike[0].device if alike else None

    def _lose(self) -> None:
        """Close at once: a board that returns while its old port is open gets a new name."""
        self.problem = f"The board on {self.device} was unplugged or reset. Check its cable."
        self.release()

    def release(self) -> None:
        """Let another program have the device. Reading opens it again."""
        port, self._serial = self._serial, None
        if port is not None:
            with suppress(OSError):
                self._drop_backlog(port)  # or closing would wait for it to drain
            with suppress(OSError):
                port.close()

    @staticmethod
    def _drop_backlog(port: serial.Serial) -> None:
        if port.out_waiting > _BACKLOG_BYTES:
            try:
                port.reset_output_buffer()
            except Exception as error:  # termios has an error class of its own
                raise OSError(str(error)) from error


def _remedy(error: OSError) -> str:
    if error.errno == errno.EACCES:
        return "permission denied. Join the port's group (often dialout), and log in again."
    if error.errno in (errno.EAGAIN, errno.EBUSY):
        return "another program has it open. Close that program."
    if error.errno == errno.ENOENT:
        return "there is no such port. Plug the board in, or check the name."
    return f"{error}. Check that it is the board's serial port."
