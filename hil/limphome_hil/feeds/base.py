"""What every feed does."""

from abc import ABC, abstractmethod

from limphome.arrays import Array
from limphome.estimation.measurements import Measurements

_UP_FOR_S = 600.0  # at the start; no daemon may take the source's clock for its own


class Feed(ABC):
    def __init__(self) -> None:
        self._booted_s = -_UP_FOR_S

    def send(self, now_s: float, measured: Measurements) -> None:
        """Call it often, with or without samples."""
        if now_s > self._booted_s:
            self._attend(now_s - self._booted_s)
            for time_s, gyro_rps, accel_mps2 in measured.imu:
                if time_s > self._booted_s:
                    values = [*gyro_rps.tolist(), *accel_mps2.tolist()]
                    self._publish_imu(time_s - self._booted_s, values)
            for sample in measured.nav:
                if sample.time_s > self._booted_s:
                    self._publish(sample.time_s - self._booted_s, sample.state)

    def reboot(self, up_again_s: float) -> None:
        """Silent until then; after that its clock counts from zero."""
        self._booted_s = up_again_s

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _publish(self, uptime_s: float, state: Array) -> None: ...

    @abstractmethod
    def _publish_imu(self, uptime_s: float, values: list[float]) -> None:
        """Gyro, then accelerometer."""

    def _attend(self, uptime_s: float) -> None:
        return
