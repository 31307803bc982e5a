"""systemd's notify protocol, as sd_notify(3) gives it."""

import math
import os
import socket
from collections.abc import Mapping
from contextlib import suppress


class Notifier:
    """Outside systemd it does nothing."""

    def __init__(self, environment: Mapping[str, str] = os.environ) -> None:
        address = environment.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.setblocking(False)
        is_ours = environment.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        limit_us = int(environment.get("WATCHDOG_USEC", 0)) * is_ours
        self._ping_every_s = limit_us / 4e6 or math.inf
        self._pinged_s = 0.0
        self._is_ready = False
        self._status = ""

    def alive(self, now_s: float, status: str) -> None:
        """Only the control loop may call this, so that a hung loop is noticed."""
        if not self._is_ready:
            self._is_ready = self._send("READY=1")
        if now_s - self._pinged_s >= self._ping_every_s and self._send("WATCHDOG=1"):
            self._pinged_s = now_s
        if status != self._status and self._send(f"STATUS={status}"):
            self._status = status

    def close(self) -> None:
        self._send("STOPPING=1")
        self._socket.close()

    def _send(self, message: str) -> bool:
        with suppress(OSError):
            return not self._address or bool(self._socket.sendto(message.encode(), self._address))
        return False
