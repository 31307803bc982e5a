"""Navigation from an ArduPilot or PX4 autopilot. It sends heartbeats, requests for messages and
status text, and nothing that could move the vehicle."""

import math
from collections import defaultdict, deque
from typing import Any

import numpy as np

from limphome.arrays import Array
from limphome.daemon.navigation.frames import UNMEASURED, checked_state
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.mavlink_frames import Deframer, dialect
from limphome.daemon.navigation.mavlink_imu import IMU_KINDS, ImuRequests, imu_reading
from limphome.daemon.navigation.rates import RateMeter
from limphome.daemon.navigation.source import EARTH_GRAVITY_MPS2, FRESH_S, Source
from limphome.daemon.navigation.transport import open_transport
from limphome.errors import InputError
from limphome.events import Event
from limphome.missions.geography import Origin
from limphome.model.state import quaternion_from_euler

SERVO_RATE_HZ = 25.0
_HEARTBEAT_EVERY_S, _ASK_EVERY_S, _LOST_AFTER_S = 1.0, 2.0, 5.0
_ENOUGH = 0.7  # of the rate that was asked for
_PAIRED_WITHIN_S = 0.35
_PLACES = ("ODOMETRY", "LOCAL_POSITION_NED", "GLOBAL_POSITION_INT")
_ATTITUDES = ("ATTITUDE", "ATTITUDE_QUATERNION")
_MOST_WAITING = 16
_WORLD_FRAMES = (dialect.MAV_FRAME_LOCAL_NED, dialect.MAV_FRAME_LOCAL_FRD)
_BODY_FRAMES = (dialect.MAV_FRAME_BODY_FRD, dialect.MAV_FRAME_BODY_NED)
_HAS_POSITION = dialect.EKF_POS_HORIZ_REL | dialect.EKF_POS_HORIZ_ABS
_NO_POSITION = dialect.EKF_CONST_POS_MODE | dialect.EKF_UNINITIALIZED


class MavlinkSource(Source):
    """With `watching` it also asks for the servo outputs, and makes do without a position."""

    def __init__(
        self, keys: NavigationKeys, watching: bool = False, gravity_mps2: float = EARTH_GRAVITY_MPS2
    ) -> None:
        super().__init__(keys, gravity_mps2)
        self._watching = watching
        self._transport = open_transport(keys.endpoint, keys.baud)
        self._frames = Deframer()
        self._out = dialect.MAVLink(
            self._transport, keys.system_id or 1, dialect.MAV_COMP_ID_ONBOARD_COMPUTER
        )
        self._autopilot: tuple[int, int] | None = None  # its system and component
        self.last: dict[str, Any] = {}
        self.meters: defaultdict[str, RateMeter] = defaultdict(RateMeter)
        self._places: deque[tuple[float, Any]] = deque(maxlen=_MOST_WAITING)  # with their arrival
        self._attitudes: deque[Any] = deque(maxlen=_MOST_WAITING)
        self._imu_requests: ImuRequests | None = None
        self._beat_s = self._asked_s = self._warned_s = -math.inf
        self._has_streamed = False

    def close(self) -> None:
        self._transport.close()

    def fresh(self, kind: str, now_s: float, within_s: float = FRESH_S) -> Any:
        """The last message of this kind, or None if it is older."""
        return self.last[kind] if now_s - self.meters[kind].last_s < within_s else None

    def is_connected(self, now_s: float) -> bool:
        return self.fresh("HEARTBEAT", now_s, _LOST_AFTER_S) is not None

    def is_armed(self, now_s: float) -> bool:
        heartbeat = self.fresh("HEARTBEAT", now_s, _LOST_AFTER_S)
        return bool(heartbeat and heartbeat.base_mode & dialect.MAV_MODE_FLAG_SAFETY_ARMED)

    def say(self, text: str, is_alarm: bool) -> None:
        """In the ground station, which shows 50 characters."""
        severity = dialect.MAV_SEVERITY_CRITICAL if is_alarm else dialect.MAV_SEVERITY_NOTICE
        self._out.statustext_send(severity, text.encode("ascii", "replace")[:50])

    def _advice(self, now_s: float) -> str:
        if not self.is_connected(now_s):
            return (
                self._transport.problem or "No autopilot's heartbeat is heard. Check its routing."
            )
        return "The autopilot is there, but has no position. Check its DVL or other aiding."

    def _read_one(self, now_s: float) -> bool:
        data = self._transport.read()
        if data is None:
            return False
        for message in self._frames.feed(data, self._transport.is_stream):
            kind, sender = message.get_type(), (message.get_srcSystem(), message.get_srcComponent())
            if self._autopilot is None and kind == "HEARTBEAT":
                self._meet(message, sender)
            if sender == self._autopilot and not getattr(message, "port", 0):
                self._transport.trust_sender()
                self._note(kind, message, now_s)
        return True

    def _note(self, kind: str, message: Any, now_s: float) -> None:
        if kind in ("RAW_IMU", "HIGHRES_IMU") and getattr(message, "id", None):  # a second sensor
            return
        if kind == "HEARTBEAT" and not self.is_connected(now_s):  # it may have rebooted
            is_ardupilot = message.autopilot == dialect.MAV_AUTOPILOT_ARDUPILOTMEGA
            self._imu_requests = ImuRequests(
                self.keys, "RAW_IMU" if is_ardupilot else "HIGHRES_IMU"
            )
        self.last[kind] = message
        self.meters[kind].tick(now_s)
        if kind in _PLACES:
            self._places.append((now_s, message))
        elif kind in _ATTITUDES:
            self._attitudes.append(message)
        elif kind in IMU_KINDS and self.keys.imu_rate_hz and kind == self._imu_kind(now_s):
            self.imu.offer(now_s, *imu_reading(message))
        elif kind == "GPS_GLOBAL_ORIGIN" and not self.keys.origin_deg:
            told = Origin(message.latitude / 1e7, message.longitude / 1e7, message.altitude / 1e3)
            self.origin = (
                told if (message.latitude or message.longitude) and told.is_valid else None
            )

    def _imu_kind(self, now_s: float) -> str:
        """One kind at a time, or each sample would count twice."""
        assert self._imu_requests is not None
        asked = self._imu_requests.kind
        return asked if self.fresh(asked, now_s) else "SCALED_IMU"

    def _meet(self, heartbeat: Any, sender: tuple[int, int]) -> None:
        """Ground stations, cameras and other vehicles share the line; one autopilot is ours."""
        is_autopilot = heartbeat.autopilot != dialect.MAV_AUTOPILOT_INVALID
        is_autopilot &= heartbeat.type != dialect.MAV_TYPE_GCS
        if is_autopilot and self.keys.system_id in (None, sender[0]):
            self._autopilot, self._out.srcSystem = sender, sender[0]

    def _each_cycle(self, now_s: float) -> None:
        if now_s - self._beat_s >= _HEARTBEAT_EVERY_S:
            self._beat_s = now_s
            self._out.heartbeat_send(
                dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_AUTOPILOT_INVALID,
                0, 0, dialect.MAV_STATE_ACTIVE,
            )  # fmt: skip
        if self.is_connected(now_s) and now_s - self._asked_s >= _ASK_EVERY_S:
            self._ask_for_streams(now_s)
        if self.fresh("ODOMETRY", now_s):
            kind, read = "ODOMETRY", self._read_odometry
        elif self._watching and not self._has_position(now_s):
            kind, read = "GLOBAL_POSITION_INT", self._read_depth
        else:
            kind, read = "LOCAL_POSITION_NED", self._read_position
        while self._places:  # only now, so that each finds the attitude that was sent after it
            arrived_s, message = self._places.popleft()
            try:
                if message.get_type() == kind:
                    read(message, arrived_s)
            except InputError as error:
                self._reject(now_s, str(error))

    def _ask_for_streams(self, now_s: float) -> None:
        """An autopilot forgets its rates on a reboot, and a ground station can change them."""
        self._asked_s, rate_hz = now_s, self.keys.rate_hz
        if self.last["HEARTBEAT"].autopilot == dialect.MAV_AUTOPILOT_PX4:
            wanted = {"ODOMETRY": rate_hz}
        else:
            wanted = {"ATTITUDE": rate_hz, "LOCAL_POSITION_NED": rate_hz, "EKF_STATUS_REPORT": 2.0}
        if self._watching:
            wanted |= {"SERVO_OUTPUT_RAW": SERVO_RATE_HZ, "GLOBAL_POSITION_INT": rate_hz}
        slow = [k for k, hz in wanted.items() if self.meters[k].rate_hz(now_s) < _ENOUGH * hz]
        for kind in slow:
            number = getattr(dialect, f"MAVLINK_MSG_ID_{kind}")
            self._command(dialect.MAV_CMD_SET_MESSAGE_INTERVAL, number, 1e6 / wanted[kind])
        if not self.keys.origin_deg:
            self._command(dialect.MAV_CMD_REQUEST_MESSAGE, dialect.MAVLINK_MSG_ID_GPS_GLOBAL_ORIGIN)
        assert self._imu_requests is not None
        kind = self._imu_requests.kind
        if imu_hz := self._imu_requests.rate_to_ask_hz(self.meters[kind].rate_hz(now_s)):
            number = getattr(dialect, f"MAVLINK_MSG_ID_{kind}")
            self._command(dialect.MAV_CMD_SET_MESSAGE_INTERVAL, number, 1e6 / imu_hz)
        if slow and self._has_streamed:
            text = f"The autopilot sends too little {', '.join(slow)}: asking for it again."
            self.events.append(Event(now_s, "navigation", text))
        self._has_streamed = not slow

    def _command(self, command: int, first: float, second: float = 0.0) -> None:
        assert self._autopilot is not None
        self._out.command_long_send(*self._autopilot, command, 0, first, second, 0, 0, 0, 0, 0)

    def _read_odometry(self, told: Any, arrived_s: float) -> None:
        if told.frame_id not in _WORLD_FRAMES or told.child_frame_id not in (
            *_WORLD_FRAMES,
            *_BODY_FRAMES,
        ):
            raise InputError(f"ODOMETRY is in frames {told.frame_id} and {told.child_frame_id}")
        if told.quality < 0 or not math.isfinite(told.x + told.y + told.z):
            raise InputError("the autopilot says that its position is lost")
        state = checked_state(
            (told.x, told.y, told.z),
            told.q,
            (told.vx, told.vy, told.vz),
            (told.rollspeed, told.pitchspeed, told.yawspeed),
            velocity_is_world=told.child_frame_id in _WORLD_FRAMES,
        )
        self._offer(arrived_s, told.time_usec / 1e6, state)

    def _has_position(self, now_s: float) -> bool:
        status = self.fresh("EKF_STATUS_REPORT", now_s, 3 * FRESH_S)
        is_lost = status and (status.flags & _NO_POSITION or not status.flags & _HAS_POSITION)
        return not is_lost and self.fresh("LOCAL_POSITION_NED", now_s) is not None

    def _read_depth(self, told: Any, arrived_s: float) -> None:
        """All that an ArduSub without a DVL knows: its depth, attitude and rates. Its rate of
        sinking is left out: alone, that gives none of the velocities in body axes."""
        stamp_s = told.time_boot_ms / 1e3
        attitude, rates_rps = self._attitude_at(stamp_s)
        position_m = math.nan, math.nan, -told.relative_alt / 1e3
        state = checked_state(position_m, attitude, UNMEASURED, rates_rps)
        self._offer(arrived_s, stamp_s, state)

    def _read_position(self, told: Any, arrived_s: float) -> None:
        status = self.fresh("EKF_STATUS_REPORT", arrived_s, 3 * FRESH_S)
        if not self._has_position(arrived_s) or not math.isfinite(told.x + told.y + told.z):
            raise InputError("the autopilot says that its position is lost. Check its aiding")
        has_velocity = not status or status.flags & dialect.EKF_VELOCITY_HORIZ
        stamp_s = told.time_boot_ms / 1e3
        attitude, rates_rps = self._attitude_at(stamp_s)
        state = checked_state(
            (told.x, told.y, told.z),
            attitude,
            (told.vx, told.vy, told.vz) if has_velocity else UNMEASURED,
            rates_rps,
            velocity_is_world=True,
        )
        self._offer(arrived_s, stamp_s, state)

    def _attitude_at(self, stamp_s: float) -> tuple[list[float], list[float]]:
        """From the nearest attitude message, turned on at its rates."""
        known = reversed(self._attitudes)
        told = min(known, key=lambda each: abs(each.time_boot_ms / 1e3 - stamp_s), default=None)
        if told is None or abs(ahead_s := stamp_s - told.time_boot_ms / 1e3) > _PAIRED_WITHIN_S:
            raise InputError("its position comes without an attitude")
        rates_rps = [told.rollspeed, told.pitchspeed, told.yawspeed]
        with np.errstate(invalid="ignore"):
            if told.get_type() == "ATTITUDE":
                attitude = quaternion_from_euler((told.roll, told.pitch, told.yaw))
            else:
                attitude = np.array([told.q1, told.q2, told.q3, told.q4])
            return _turned(attitude, ahead_s * np.array(rates_rps)).tolist(), rates_rps


def _turned(attitude: Array, angles_rad: Array) -> Array:
    """By small angles about the body's axes."""
    w, axis, half = attitude[0], attitude[1:], angles_rad / 2
    turned = np.r_[w - axis @ half, axis + w * half + np.cross(axis, half)]
    return np.asarray(turned / math.sqrt(1 + half @ half))
