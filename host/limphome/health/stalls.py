"""ESC telemetry as a witness: a motor that is driven and does not turn."""

import math
from collections.abc import Sequence

from limphome.arrays import Array
from limphome.board.status import EscTelemetry

_DRIVEN_COMMAND = 0.25  # well past any dead band
_STALLED_BELOW = 0.3  # of the speed that it has had for such a command
_STALLED_FOR_S = 0.35


class Stalls:
    """A silent ESC says nothing, and nor does one that turns: it may have lost its propeller."""

    def __init__(self, lag_s: Array) -> None:
        self._lag_s = (lag_s + 1e-6).tolist()
        self._thrust_share = [0.0] * len(lag_s)  # lagged, as the motor's speed is
        self._rpm_per_command = [0.0] * len(lag_s)  # stays 0 for an ESC with no tachometer
        self._stalled_s = [0.0] * len(lag_s)
        self._last_s = -math.inf

    @property
    def stalled(self) -> list[int]:
        return [at for at, time_s in enumerate(self._stalled_s) if time_s > _STALLED_FOR_S]

    def observe(
        self, time_s: float, commands: Sequence[float], telemetry: Sequence[EscTelemetry | None]
    ) -> None:
        elapsed_s, self._last_s = min(time_s - self._last_s, 0.2), time_s
        for at, report in enumerate(telemetry):
            if report is None:
                self._stalled_s[at] = 0.0
                continue
            gap = commands[at] * abs(commands[at]) - self._thrust_share[at]
            self._thrust_share[at] -= gap * math.expm1(-elapsed_s / self._lag_s[at])
            drive, usual = math.sqrt(abs(self._thrust_share[at])), self._rpm_per_command[at]
            if drive > _DRIVEN_COMMAND and report.rpm < _STALLED_BELOW * usual * drive:
                self._stalled_s[at] += elapsed_s
            elif drive > _DRIVEN_COMMAND:
                self._rpm_per_command[at] += 0.02 * (report.rpm / drive - usual)
                self._stalled_s[at] = 0.0
