"""Reads a ground station's telemetry log: MAVLink frames, each after an 8-byte time stamp."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pymavlink.dialects.v20 import ardupilotmega as mavlink

from limphome.errors import InputError
from limphome.logs.ardusub import OUTPUTS, Rows, Streams

_STAMP_BYTES = 8
_V1, _V2 = 0xFE, 0xFD
_MARKER = re.compile(b"[\xfd\xfe]")
_WANTED = {
    mavlink.MAVLINK_MSG_ID_HEARTBEAT,
    mavlink.MAVLINK_MSG_ID_PARAM_VALUE,
    mavlink.MAVLINK_MSG_ID_ATTITUDE,
    mavlink.MAVLINK_MSG_ID_LOCAL_POSITION_NED,
    mavlink.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW,
    mavlink.MAVLINK_MSG_ID_EKF_STATUS_REPORT,
    mavlink.MAVLINK_MSG_ID_GLOBAL_POSITION_INT,
    mavlink.MAVLINK_MSG_ID_RAW_IMU,
    mavlink.MAVLINK_MSG_ID_SCALED_IMU,
}
_MICROSECONDS_WRAP_S = 2**32 / 1e6  # in SERVO_OUTPUT_RAW, and in RAW_IMU from older versions
_MPS2_PER_MILLI_G = 9.80665e-3
_REBOOT_STEP_S = 5.0  # a clock that goes back by less has only delivered a message late


def read_tlog(path: Path) -> Streams:
    sources: dict[tuple[int, int], _Source] = {}
    for stamp_s, message in _messages(path.read_bytes()):
        key = message.get_srcSystem(), message.get_srcComponent()
        if key not in sources:
            sources[key] = _Source()
        sources[key].take(stamp_s, message)
    if not sources:
        raise InputError("holds no MAVLink messages. Give a ground station's telemetry log.")
    driving = [source for source in sources.values() if source.streams.pulses_us]
    found = [source for source in driving if source.is_submarine] or driving
    if len(found) > 1:
        raise InputError("holds several vehicles. Keep one, with `mavlogdump.py --source-system`.")
    return found[0].streams if found else Streams()


class _Source:
    """One sender's messages, on its own clock, which is carried on across reboots."""

    def __init__(self) -> None:
        self.streams = Streams()
        self.is_submarine = False
        self._boot_s: float | None = None
        self._stamp_s = self._offset_s = 0.0

    def take(self, stamp_s: float, m: Any) -> None:
        streams, kind = self.streams, m.get_type()
        if kind == "HEARTBEAT":
            self.is_submarine = m.type == mavlink.MAV_TYPE_SUBMARINE
            if self._boot_s is not None:
                armed = bool(m.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
                streams.armed.append((self._boot_s + self._offset_s, armed))
        elif kind == "PARAM_VALUE":
            streams.parameters[m.param_id] = m.param_value
        elif kind == "ATTITUDE":
            time_s = self._tick(stamp_s, m.time_boot_ms / 1e3)
            streams.euler_rad.append((time_s, m.roll, m.pitch, m.yaw))
            streams.rates_rps.append((time_s, m.rollspeed, m.pitchspeed, m.yawspeed))
        elif kind == "LOCAL_POSITION_NED":
            time_s = self._tick(stamp_s, m.time_boot_ms / 1e3)
            streams.position_and_velocity_ned.append((time_s, m.x, m.y, m.z, m.vx, m.vy, m.vz))
        elif self._boot_s is None:
            return
        elif kind == "EKF_STATUS_REPORT":
            streams.filter_flags.append((self._boot_s + self._offset_s, m.flags))
        elif kind == "GLOBAL_POSITION_INT":
            self._add(streams.depth_m, m.time_boot_ms / 1e3, [-m.relative_alt / 1e3])
        elif kind == "SCALED_IMU":
            self._add(streams.imu, m.time_boot_ms / 1e3, _imu(m))
        elif kind == "RAW_IMU":  # ArduPilot scales it just as it does SCALED_IMU
            if m.id == 0:
                self._add(streams.imu, m.time_usec / 1e6, _imu(m))
        elif m.port == 0:
            pulses_us = [getattr(m, f"servo{n}_raw") for n in range(1, OUTPUTS + 1)]
            self._add(streams.pulses_us, m.time_usec / 1e6, pulses_us)

    def _add(self, rows: Rows, boot_s: float, values: list[float]) -> None:
        assert self._boot_s is not None
        boot_s += round((self._boot_s - boot_s) / _MICROSECONDS_WRAP_S) * _MICROSECONDS_WRAP_S
        if abs(boot_s - self._boot_s) < _REBOOT_STEP_S:
            rows.append((boot_s + self._offset_s, *values))

    def _tick(self, stamp_s: float, boot_s: float) -> float:
        if self._boot_s is not None and boot_s < self._boot_s - _REBOOT_STEP_S:
            away_s = min(max(stamp_s - self._stamp_s, _REBOOT_STEP_S), 3600.0)
            self._offset_s += self._boot_s + away_s - boot_s
        self._boot_s, self._stamp_s = boot_s, stamp_s
        return boot_s + self._offset_s


def _imu(m: Any) -> list[float]:
    gyro_rps = [each / 1e3 for each in (m.xgyro, m.ygyro, m.zgyro)]
    return gyro_rps + [each * _MPS2_PER_MILLI_G for each in (m.xacc, m.yacc, m.zacc)]


def _messages(data: bytes) -> Iterator[tuple[float, Any]]:
    """Only the wanted frames are decoded, which is most of the work. Damage is stepped over."""
    decoder = mavlink.MAVLink(None)
    start = _STAMP_BYTES
    while (found := _MARKER.search(data, start)) and (start := found.start()) + 8 <= len(data):
        if data[start] == _V1:
            end, kind = start + 8 + data[start + 1], data[start + 5]
        else:
            end = start + 12 + data[start + 1] + 13 * (data[start + 2] & 1)
            kind = int.from_bytes(data[start + 7 : start + 10], "little")
        following = end + _STAMP_BYTES
        is_frame = following >= len(data) or data[following] in (_V1, _V2)
        if kind in _WANTED:
            try:
                message = decoder.decode(bytearray(data[start:end]))
            except mavlink.MAVError:
                is_frame = False
            else:
                is_frame = True
                yield int.from_bytes(data[start - _STAMP_BYTES : start], "big") / 1e6, message
        start = following if is_frame else start + 1
