"""Bytes by UDP, TCP or serial. Nothing blocks, and a line that is lost is opened again."""

import errno
import select
import socket
import time
from contextlib import suppress
from typing import Protocol

import serial

from limphome.daemon.navigation.keys import Address
from limphome.errors import InputError

READ_BYTES = 2048
_BUFFER_BYTES = 65536  # small, so that what waits behind a flood is never old
_RETRY_S = 0.5
_SILENT_S = 5.0  # a peer that rebooted says nothing of it


class Transport(Protocol):
    problem: str
    is_stream: bool

    def read(self) -> bytes | None:
        """One datagram, or some of a stream; None if nothing is waiting."""

    def trust_sender(self) -> None:
        """The last read came from the peer, so answers go there."""

    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


def open_transport(address: Address, baud: int = 115200) -> Transport:
    if address.kind == "serial":
        return _Serial(address.place, baud)
    try:
        place = socket.gethostbyname(address.place), address.port
        return _Tcp(place) if address.kind == "tcp" else _Udp(place, address.kind == "udpin")
    except (OSError, UnicodeError) as error:
        in_use = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        remedy = "Stop the program that has it, or use another port" if in_use else "Check it"
        raise InputError(
            f"navigation.address: cannot use {address.place}:{address.port}: {error}. {remedy}."
        ) from None


class _Udp:
    problem, is_stream = "", False

    def __init__(self, place: tuple[str, int], listens: bool) -> None:
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        self._sender = self._peer = None if listens else place
        try:
            if listens:
                self._socket.bind(place)
            else:
                self._socket.connect(place)  # so that only that peer is heard
        except OSError:
            self.close()
            raise

    def read(self) -> bytes | None:
        try:
            data, self._sender = self._socket.recvfrom(READ_BYTES)
        except OSError:
            return None
        return data

    def trust_sender(self) -> None:
        self._peer = self._sender

    def write(self, data: bytes) -> None:
        if self._peer:
            with suppress(OSError):
                self._socket.sendto(data, self._peer)

    def close(self) -> None:
        self._socket.close()


class _Tcp:
    is_stream = True

    def __init__(self, place: tuple[str, int]) -> None:
        self._place = place
        self._socket: socket.socket | None = None
        self._retry_s = self._heard_s = 0.0
        self.problem = ""

    def read(self) -> bytes | None:
        now_s = time.monotonic()
        try:
            if self._socket is None:
                if now_s >= self._retry_s:
                    self._call(now_s)
                return None
            if not (data := self._socket.recv(READ_BYTES)):
                raise ConnectionError("it hung up")
        except OSError as error:
            is_quiet = isinstance(error, BlockingIOError)
            if not is_quiet or now_s - self._heard_s > _SILENT_S:
                why = "it is silent" if is_quiet else error.strerror or error
                self.problem = f"The connection failed: {why}. Check the address."
                self.close()
            return None
        self._heard_s, self.problem = now_s, ""
        return data

    def trust_sender(self) -> None:
        pass

    def write(self, data: bytes) -> None:
        if self._socket:
            with suppress(OSError):
                self._socket.send(data)

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket, self._retry_s = None, time.monotonic() + _RETRY_S

    def _call(self, now_s: float) -> None:
        self._socket, self._heard_s = socket.socket(), now_s
        self._socket.setblocking(False)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.connect(self._place)


class _Serial:
    is_stream = True

    def __init__(self, device: str, baud: int) -> None:
        self._device, self._baud = device, baud
        self._serial: serial.Serial | None = None
        self._retry_s = 0.0
        self.problem = ""

    def read(self) -> bytes | None:
        try:
            if self._serial is None and time.monotonic() >= self._retry_s:
                self._serial = serial.Serial(
                    self._device, self._baud, timeout=0, write_timeout=0.002, exclusive=True
                )
                self.problem = ""
            return (self._serial.read(READ_BYTES) or None) if self._serial else None
        except (OSError, ValueError) as error:
            self.problem = f"{error}. Check the cable, the name and the port's permissions."
            self.close()
            return None

    def trust_sender(self) -> None:
        pass

    def write(self, data: bytes) -> None:
        with suppress(OSError):
            if self._serial and select.select([], [self._serial], [], 0)[1]:
                self._serial.write(data)

    def close(self) -> None:
        if self._serial:
            with suppress(Exception):  # termios has an error class of its own
                self._serial.reset_output_buffer()  # or closing would wait for it to drain
            with suppress(OSError):
                self._serial.close()
        self._serial, self._retry_s = None, time.monotonic() + _RETRY_S
