"""Finds navigation whose axes are not what the configuration says.

Each check ends for good once the motion has borne the axes out, so that it cannot stop a dive.
"""

from collections.abc import Sequence

from limphome.daemon.checks.mirror import MirrorCheck
from limphome.daemon.checks.mounting import MOST_DVL_TURN_DEG, MountingCheck
from limphome.daemon.checks.pose import RatesCheck, VelocityCheck
from limphome.daemon.checks.standing import UNSETTLED, Standing
from limphome.estimation.measurements import Measurements
from limphome.model.vehicle import Vehicle

_GIVES_UP_AFTER_S = 600.0  # of thrust


class FrameCheck:
    """An `error` must stop the vehicle. With a `mounting` that is off, it can carry on."""

    def __init__(self, vehicle: Vehicle) -> None:
        self.error = self.mounting = ""
        self.is_in_doubt = self.is_over = False
        self._mirror, self._velocity, self._rates = (
            MirrorCheck(vehicle),
            VelocityCheck(),
            RatesCheck(),
        )
        self._dvl = MountingCheck(vehicle.file.gravity_mps2)
        self._has_heard_imu = False
        self._thrust_s = self._last_s = 0.0

    def observe(self, time_s: float, measured: Measurements, applied: Sequence[float]) -> None:
        if self.is_over:
            return
        if self._mirror.standing in UNSETTLED:
            self._mirror.observe(time_s, measured, applied)
        self._has_heard_imu = self._has_heard_imu or bool(measured.imu)
        if any(applied):
            self._thrust_s += min(time_s - self._last_s, 1.0)
            if self._has_heard_imu and self._dvl.standing is Standing.OPEN:
                self._dvl.observe(measured)
        self._last_s = time_s
        if measured.nav:
            for check in (self._velocity, self._rates):
                if check.standing in UNSETTLED:
                    check.observe(measured.nav[-1])
            self._sum_up()

    def _sum_up(self) -> None:
        """A mistake within navigation comes first: it also upsets the comparison with thrust."""
        checks = self._velocity, self._rates, self._mirror
        standings = [check.standing for check in checks]
        if Standing.MISTAKEN in standings:
            self.error = checks[standings.index(Standing.MISTAKEN)].mistake
        elif not self.mounting and (
            self._velocity.turn_deg or 0 < abs(self._dvl.turn_deg or 0.0) <= MOST_DVL_TURN_DEG
        ):
            self.mounting = self._name_mounting()
        is_open = Standing.OPEN in standings or (
            self._has_heard_imu and self._dvl.standing is Standing.OPEN
        )
        is_late = self._thrust_s > _GIVES_UP_AFTER_S
        self.is_in_doubt = Standing.DOUBTED in standings and not is_late
        self.is_over = bool(self.error) or is_late or not (is_open or self.is_in_doubt)

    def _name_mounting(self) -> str:
        by_track = self._velocity.turn_deg
        turn_deg = by_track or self._dvl.turn_deg or 0.0
        side = "starboard" if turn_deg > 0 else "port"
        shown_by, other = ("track", "compass") if by_track else ("accelerometer", "IMU's mounting")
        text = (
            f"The DVL seems to be mounted {abs(turn_deg):.0f}° to {side}: its velocity is turned "
            f"that far from what the {shown_by} shows. Set that mounting rotation in the DVL or "
            f"its driver, or turn it back. If it is straight, check the {other}"
        )
        is_alike = by_track and self._velocity.is_like_frame_error
        return text + (", and that the velocity is in the axes configured." if is_alike else ".")
