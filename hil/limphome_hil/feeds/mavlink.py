"""A stand-in for an ArduSub or PX4 autopilot. It streams only on request, and forgets on reboot."""

import math
from collections import deque
from typing import Any

from limphome.arrays import Array
from limphome.daemon.navigation.mavlink_frames import Deframer, dialect
from limphome.daemon.navigation.mavlink_imu import STANDARD_GRAVITY_MPS2
from limphome.daemon.navigation.transport import Transport
from limphome.missions.geography import Origin
from limphome.model.state import (
    ANGULAR,
    ATTITUDE,
    LINEAR,
    POSITION,
    euler_from_quaternion,
    rotated_to_ned,
)
from limphome_hil.feeds.base import Feed

_ALL_IS_KNOWN = 0b11_0011_1111  # EKF flags: attitude, velocity, position, and both predicted
_UNAIDED = dialect.EKF_ATTITUDE | dialect.EKF_POS_VERT_ABS | dialect.EKF_CONST_POS_MODE
_ACCEL_AND_GYRO = 0b11_1111  # the fields that HIGHRES_IMU says are new
_EARLY = 0.3  # of its period, by which a message may be sent before it is due


class MavlinkFeed(Feed):
    def __init__(self, transport: Transport, is_px4: bool = False) -> None:
        super().__init__()
        self._transport, self._is_px4 = transport, is_px4
        self._out, self._frames = dialect.MAVLink(transport, 1, 1), Deframer()
        self.periods_s: dict[int, float] = {}
        self._due_s: dict[int, float] = {}
        self.origin = Origin(44.0, 9.0)  # open sea
        self.has_position = True  # without, it is an ArduSub that has no DVL
        self.pulses_us: list[int] | None = None  # its outputs, while it is armed and drives
        self.status_texts: deque[str] = deque(maxlen=100)

    def reboot(self, up_again_s: float) -> None:
        super().reboot(up_again_s)
        self.periods_s, self._due_s = {}, {}

    def close(self) -> None:
        self._transport.close()

    def _is_due(self, number: int, uptime_s: float, period_s: float | None = None) -> bool:
        period_s, due_s = period_s or self.periods_s.get(number), self._due_s.get(number, 0.0)
        if period_s is None or uptime_s < due_s - _EARLY * period_s:
            return False
        self._due_s[number] = max(due_s, uptime_s - period_s / 2) + period_s
        return True

    def _attend(self, uptime_s: float) -> None:
        out = self._out
        if self._is_due(dialect.MAVLINK_MSG_ID_HEARTBEAT, uptime_s, 1.0):
            kind = (
                dialect.MAV_AUTOPILOT_PX4 if self._is_px4 else dialect.MAV_AUTOPILOT_ARDUPILOTMEGA
            )
            mode = dialect.MAV_MODE_FLAG_SAFETY_ARMED if self.pulses_us else 0
            out.heartbeat_send(dialect.MAV_TYPE_SUBMARINE, kind, mode, 0, dialect.MAV_STATE_ACTIVE)
        while data := self._transport.read():
            for message in self._frames.feed(data, self._transport.is_stream):
                if message.get_type() == "COMMAND_LONG" and message.target_system == 1:
                    self._obey(message)
                elif message.get_type() == "STATUSTEXT":
                    self.status_texts.append(message.text)
        if self._is_due(dialect.MAVLINK_MSG_ID_EKF_STATUS_REPORT, uptime_s):
            flags = _ALL_IS_KNOWN if self.has_position else _UNAIDED
            out.ekf_status_report_send(flags, 0, 0, 0, 0, 0)
        if self.pulses_us and self._is_due(dialect.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW, uptime_s):
            out.servo_output_raw_send(round(uptime_s * 1e6) % 2**32, 0, *self.pulses_us)

    def _obey(self, order: Any) -> None:
        result = dialect.MAV_RESULT_ACCEPTED
        if order.command == dialect.MAV_CMD_SET_MESSAGE_INTERVAL and order.param2 > 0:
            self.periods_s[int(order.param1)] = order.param2 / 1e6
        elif (order.command, order.param1) == (
            dialect.MAV_CMD_REQUEST_MESSAGE,
            dialect.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN,
        ):
            scaled = zip(self.origin, (1e7, 1e7, 1e3), strict=True)
            self._out.gps_global_origin_send(*(round(value * unit) for value, unit in scaled))
        else:
            result = dialect.MAV_RESULT_UNSUPPORTED
        self._out.command_ack_send(order.command, result)

    def _publish(self, uptime_s: float, state: Array) -> None:
        out, uptime_ms, attitude = self._out, round(uptime_s * 1e3), state[ATTITUDE]
        if self._is_due(dialect.MAVLINK_MSG_ID_ATTITUDE, uptime_s):
            out.attitude_send(uptime_ms, *euler_from_quaternion(attitude), *state[ANGULAR])
        if self._is_due(dialect.MAVLINK_MSG_ID_GLOBAL_POSITION_INT, uptime_s):
            out.global_position_int_send(uptime_ms, 0, 0, 0, round(-1e3 * state[2]), 0, 0, 0, 0)
        if self.has_position and self._is_due(dialect.MAVLINK_MSG_ID_LOCAL_POSITION_NED, uptime_s):
            velocity_mps = rotated_to_ned(attitude, state[LINEAR])
            out.local_position_ned_send(uptime_ms, *state[POSITION], *velocity_mps)
        if self._is_px4 and self._is_due(dialect.MAVLINK_MSG_ID_ODOMETRY, uptime_s):
            unknown = [math.nan] * 21
            out.odometry_send(
                round(uptime_s * 1e6), dialect.MAV_FRAME_LOCAL_NED, dialect.MAV_FRAME_BODY_FRD,
                *state[POSITION], attitude.tolist(), *state[LINEAR], *state[ANGULAR],
                unknown, unknown,
            )  # fmt: skip

    def _publish_imu(self, uptime_s: float, values: list[float]) -> None:
        uptime_us, gyro, accel = round(uptime_s * 1e6), values[:3], values[3:]
        if self._is_px4:
            if self._is_due(dialect.MAVLINK_MSG_ID_HIGHRES_IMU, uptime_s):
                self._out.highres_imu_send(uptime_us, *accel, *gyro, *[0.0] * 7, _ACCEL_AND_GYRO)
        elif self._is_due(dialect.MAVLINK_MSG_ID_RAW_IMU, uptime_s):
            scaled = [each / STANDARD_GRAVITY_MPS2 for each in accel] + gyro
            counts = (min(max(round(1e3 * each), -32768), 32767) for each in scaled)
            self._out.raw_imu_send(uptime_us, *counts, 0, 0, 0)
