"""An autopilot's IMU messages, and how fast to ask for them."""

from typing import Any

from limphome.daemon.navigation.keys import NavigationKeys

IMU_KINDS = ("HIGHRES_IMU", "RAW_IMU", "SCALED_IMU")
STANDARD_GRAVITY_MPS2 = 9.80665  # what both autopilots mean by a g
_FRAME_BITS = {"HIGHRES_IMU": 750, "RAW_IMU": 410}  # on a serial line
_SHARE_OF_LINE = 0.25
_ENOUGH = 0.7
_TRIES_AT_A_RATE, _MOST_TRIES = 2, 4


def imu_reading(told: Any) -> tuple[float, list[float]]:
    """Its stamp, and gyro and accelerometer in SI. Both autopilots have turned them to the body's
    axes. ArduPilot's RAW_IMU is calibrated, and in SCALED_IMU's units, despite its name."""
    gyro, accel = (told.xgyro, told.ygyro, told.zgyro), (told.xacc, told.yacc, told.zacc)
    kind = told.get_type()
    stamp_s = told.time_boot_ms / 1e3 if kind == "SCALED_IMU" else told.time_usec / 1e6
    if kind == "HIGHRES_IMU":
        return stamp_s, [*gyro, *accel]
    return stamp_s, [r / 1e3 for r in gyro] + [a * STANDARD_GRAVITY_MPS2 / 1e3 for a in accel]


class ImuRequests:
    """ArduPilot refuses a rate near its main loop's, and tells the pilot each time. So a rate that
    does not come is halved, and then no longer asked for."""

    def __init__(self, keys: NavigationKeys, kind: str) -> None:
        self.kind, self._rate_hz = kind, keys.imu_rate_hz
        if keys.endpoint.kind == "serial":
            self._rate_hz = min(self._rate_hz, _SHARE_OF_LINE * keys.baud / _FRAME_BITS[kind])
        self._tries = 0

    def rate_to_ask_hz(self, heard_hz: float) -> float:
        """Zero when there is nothing to ask."""
        if heard_hz >= _ENOUGH * self._rate_hz:
            self._tries = 0
            return 0.0
        has_halved = self._tries > _TRIES_AT_A_RATE
        if has_halved and heard_hz >= _ENOUGH * self._rate_hz / 2:
            self._tries = _TRIES_AT_A_RATE + 1
            return 0.0
        self._tries += 1
        if self._tries > _MOST_TRIES:
            return 0.0
        return self._rate_hz / (2 if self._tries > _TRIES_AT_A_RATE else 1)
