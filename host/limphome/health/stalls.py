"""ESC telemetry as a witness: a motor that is driven and does not turn."""

from collections.abc import Sequence

from limphome.arrays import Array
from limphome.board.status import EscTelemetry

_DRIVEN_COMMAND = 0.2  # well past any dead band
_STALLED_BELOW = 0.3  # of the speed that it has had for such a command
_SPIN_UP_S = 0.3


class Stalls:
    """A silent ESC says nothing, and nor does one that turns: it may have lost its propeller."""

    def __init__(self, lag_s: Array) -> None:
        self._lag_s = lag_s
        self._since_s: dict[int, float] = {}
        self._rpm_per_command = [0.0] * len(lag_s)  # stays 0 for an ESC with no tachometer
        self.stalled: list[int] = []

    def observe(
        self, time_s: float, commands: Sequence[float], telemetry: Sequence[EscTelemetry | None]
    ) -> None:
        since_s = {}
        for at, report in enumerate(telemetry):
            if report is None or abs(commands[at]) < _DRIVEN_COMMAND:
                continue
            ratio, usual = report.rpm / abs(commands[at]), self._rpm_per_command[at]
            if ratio < _STALLED_BELOW * usual:
                since_s[at] = self._since_s.get(at, time_s)
            else:
                self._rpm_per_command[at] += 0.02 * (ratio - usual)
        self._since_s = since_s
        self.stalled = [
            at for at, start_s in since_s.items() if time_s - start_s > _SPIN_UP_S + self._lag_s[at]
        ]
