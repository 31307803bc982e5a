"""ArduPilot's SITL JSON protocol, from the autopilot's side: pulses out, a state back."""

import ipaddress
import json
import math
import re
import select
import socket
import struct
import time
from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain, repeat
from typing import Any

from limphome.errors import InputError, LimphomeError

CHANNELS = 16
FRAME_RATE_HZ = 200
# A state is a list: time, gyro, specific force, position, velocity, and then the attitude, as a
# quaternion or as NaN followed by roll, pitch and yaw.
GYRO, ACCEL, POSITION, VELOCITY = (slice(first, first + 3) for first in (1, 4, 7, 10))
ATTITUDE = slice(13, 17)
_PULSES, _MAGIC = struct.Struct(f"<HHI{CHANNELS}H"), 18458
# Some simulators ignore a repeated count, so that after these waits each resend has a new one.
_RESEND_AFTER_S, _THEN_EVERY_S = (0.03, 0.1, 0.3), 1.0
GIVES_UP_S, _GIVES_UP_ON_JUNK_S = 20.0, 3.0
_LONGEST_STEP_S = 1.0
_LONGEST_DATAGRAM = 65536


def parse_plant(text: str) -> tuple[str, int]:
    """The host and port of `json:HOST:PORT`."""
    if text.strip().lower().startswith("gazebo:"):
        raise InputError(
            "--plant: limphome cannot start Gazebo itself. Run the world with ArduPilot's "
            "plugin, ardupilot_gazebo, and give --plant json:127.0.0.1:9002."
        )
    found = re.fullmatch(r"json:([\w.-]+|\[[\da-f:]+\]):(\d{1,5})", text.strip(), re.I | re.A)
    if not found or not 0 < int(found[2]) < 65536:
        raise InputError(
            f"--plant: cannot make out {text!r:.80}. "
            "Write json:HOST:PORT, such as json:127.0.0.1:9002."
        )
    return found[1].strip("[]"), int(found[2])


def read_state(line: bytes) -> list[float]:
    """Raises ValueError with what is wrong. Optional fields are for sensors that we do not use."""
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        raise ValueError(f"it is not JSON: {line[:60]!r}") from None
    if not isinstance(fields, dict):
        raise ValueError("it is not a JSON object")
    imu = fields["imu"] if isinstance(fields.get("imu"), dict) else {}
    state = _numbers("timestamp", [fields["timestamp"]] if "timestamp" in fields else None, 1)
    state += _numbers("imu.gyro", imu.get("gyro"), 3)
    state += _numbers("imu.accel_body", imu.get("accel_body"), 3)
    state += _numbers("position", fields.get("position"), 3)
    state += _numbers("velocity", fields.get("velocity"), 3)
    if "quaternion" not in fields:
        return [*state, math.nan, *_numbers("attitude or quaternion", fields.get("attitude"), 3)]
    quaternion = _numbers("quaternion", fields["quaternion"], 4)
    if not 0.9 < (length := math.hypot(*quaternion)) < 1.1:
        raise ValueError(f"its quaternion is {length:.3g} long, not 1")
    return state + [part / length for part in quaternion]


def _numbers(name: str, values: Any, count: int) -> list[float]:
    if values is None:
        raise ValueError(f"it has no {name}")
    try:
        if len(values) == count and math.hypot(*values) < 1e12:
            return list(values)
    except (TypeError, OverflowError):
        pass
    wanted = "a finite number" if count == 1 else f"{count} finite numbers"
    raise ValueError(f"its {name} is {values!r:.60}, not {wanted}")


class SitlLink:
    def __init__(self, host: str, port: int, notify: Callable[[str], None]) -> None:
        self.name, self._notify = f"{host}:{port}", notify
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)
            family, *_, address = min(found, key=lambda each: each[0] != socket.AF_INET)
            with socket.socket(family, socket.SOCK_DGRAM) as scout:
                scout.connect(address)
                facing = scout.getsockname()[0]
        except (OSError, UnicodeError) as error:
            raise InputError(f"--plant: {self.name}: {error}. Check the host's name.") from None
        self._address: tuple[Any, ...] = address
        # Not connected, since some simulators answer from another port than they listen on.
        self._socket = socket.socket(family, socket.SOCK_DGRAM)
        self._socket.bind((facing, 0))
        self._is_loopback = ipaddress.ip_address(facing).is_loopback
        self._count, self._newest_s = 0, -math.inf
        self._states: deque[list[float]] = deque()
        self._unfinished, self._junk = b"", ""

    def close(self) -> None:
        self._socket.close()

    def frame(self, pulses_us: Sequence[int]) -> list[float]:
        """The simulator's next state. If it has run ahead of us, it is not pushed further."""
        if not self._states:
            self._receive(0.0)
        if not self._states:
            self._exchange(pulses_us)
        return self._states.popleft()

    def _exchange(self, pulses_us: Sequence[int]) -> None:
        began_s, self._junk = time.monotonic(), ""
        for wait_s in chain(_RESEND_AFTER_S, repeat(_THEN_EVERY_S)):
            self._count += wait_s == _THEN_EVERY_S
            packet = _PULSES.pack(_MAGIC, FRAME_RATE_HZ, self._count % 2**32, *pulses_us)
            try:
                self._socket.sendto(packet, self._address)
            except OSError as error:
                raise LimphomeError(f"{self.name}: {error.strerror}. Check the network.") from None
            until_s = time.monotonic() + wait_s
            while not self._states and (left_s := until_s - time.monotonic()) > 0:
                self._receive(left_s)
            if self._states:
                self._count += 1
                return
            self._junk = self._junk or ("it is cut short" if self._unfinished else "")
            self._unfinished = b""
            self._check_patience(time.monotonic() - began_s)

    def _check_patience(self, waited_s: float) -> None:
        who = f"the simulator at {self.name}"
        if self._junk and waited_s > _GIVES_UP_ON_JUNK_S:
            raise LimphomeError(
                f"{who} sends a state that cannot be used: {self._junk}. "
                "Check it against ArduPilot's JSON protocol, and start it afresh."
            )
        if waited_s > GIVES_UP_S and self._newest_s == -math.inf:
            raise LimphomeError(
                f"no simulator answers at {self.name}. Start it first, and check its UDP port."
            )
        if waited_s > GIVES_UP_S:
            raise LimphomeError(
                f"{who} has stopped, at {self._newest_s:g} s on its clock. "
                "Check that it is still running and not paused."
            )
        if 2.0 <= waited_s < 2.0 + _THEN_EVERY_S:
            self._notify(f"Waiting up to {GIVES_UP_S:g} s for {who}.")

    def _receive(self, timeout_s: float) -> None:
        if not select.select([self._socket], [], [], timeout_s)[0]:
            return
        data, sender = self._socket.recvfrom(_LONGEST_DATAGRAM)
        if sender[0] != self._address[0] and not self._is_loopback:
            return
        *lines, rest = (self._unfinished + data).replace(b"\0", b"\n").split(b"\n")
        self._unfinished = rest[-_LONGEST_DATAGRAM:]
        if rest.rstrip().endswith(b"}") and rest.count(b"{") == rest.count(b"}"):
            lines, self._unfinished = [*lines, rest], b""
        for line in filter(bytes.strip, lines):
            try:
                self._accept(read_state(line))
            except ValueError as error:
                self._junk = str(error)

    def _accept(self, state: list[float]) -> None:
        """A state that repeats the last time is a resend, and is passed over."""
        step_s = state[0] - self._newest_s
        if step_s < 0 or _LONGEST_STEP_S < step_s < math.inf:
            raise ValueError(f"its timestamp leaps from {self._newest_s:g} to {state[0]:g} s")
        if step_s > 0:
            self._newest_s = state[0]
            self._states.append(state)
