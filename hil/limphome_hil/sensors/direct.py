"""Hands the simulated sensors to the daemon with no wire between, but through all its checks."""

from collections import deque

from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.source import Source
from limphome.errors import InputError
from limphome.estimation.measurements import Measurements


class DirectSource(Source):
    """It shares the host's clock, so a late sample keeps the time on its stamp."""

    def __init__(self, gravity_mps2: float, delay_s: float) -> None:
        super().__init__(NavigationKeys(source="json"), gravity_mps2)
        self._delay_s = delay_s
        self._waiting: deque[Measurements] = deque()

    def send(self, now_s: float, measured: Measurements) -> None:
        """Another thread may call it."""
        self._waiting.append(measured)

    def poll(self, now_s: float) -> None:
        """With no limit on its time, which would make a run depend on the machine's load."""
        while self._waiting:
            self._read_one(now_s)

    def problem(self, now_s: float) -> str:
        return super().problem(now_s - self._delay_s)

    def close(self) -> None:
        pass

    def _read_one(self, now_s: float) -> bool:
        measured = self._waiting.popleft()
        for time_s, gyro_rps, accel_mps2 in measured.imu:
            self.imu.offer(time_s, time_s, gyro_rps.tolist() + accel_mps2.tolist())
        for sample in measured.nav:
            try:
                self._offer(sample.time_s, sample.time_s, sample.state)
            except InputError as error:
                self._reject(now_s, str(error))
        return True

    def _advice(self, now_s: float) -> str:
        return "The scenario's sensors are silent."
