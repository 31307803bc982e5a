"""ESC telemetry as a witness: a motor that is driven and does not turn."""

from collections.abc import Sequence

from limphome.arrays import Array
from limphome.board.status import EscTelemetry

_DRIVEN_COMMAND = 0.2  # well past any dead band
_STILL_RPM = 30.0
_SPIN_UP_S = 0.3


class Stalls:
    """A silent ESC says nothing, and nor does one that turns: it may have lost its propeller."""

    def __init__(self, lag_s: Array) -> None:
        self._lag_s = lag_s
        self._since_s: dict[int, float] = {}
        self._has_turned: set[int] = set()  # an ESC that always reports 0 rpm has no tachometer
        self.stalled: list[int] = []

    def observe(
        self, time_s: float, commands: Sequence[float], telemetry: Sequence[EscTelemetry | None]
    ) -> None:
        since_s = {}
        for at, report in enumerate(telemetry):
            if report is not None and report.rpm > _STILL_RPM:
                self._has_turned.add(at)
            elif report and at in self._has_turned and abs(commands[at]) > _DRIVEN_COMMAND:
                since_s[at] = self._since_s.get(at, time_s)
        self._since_s = since_s
        self.stalled = [
            at for at, start_s in since_s.items() if time_s - start_s > _SPIN_UP_S + self._lag_s[at]
        ]
