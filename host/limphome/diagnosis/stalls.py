"""ESC telemetry as a witness: a motor that is driven and does not turn."""

import math
from collections.abc import Sequence

from limphome.arrays import Array
from limphome.board.status import EscTelemetry
from limphome.diagnosis.thrust_history import START_UP_S

_DRIVEN_SHARE = 0.06  # of full force: well past any dead band
_STALLED_BELOW = 0.3  # of the speed that it has had for such a demand
_STALLED_FOR_S = 0.35


class Stalls:
    """A silent ESC says nothing, and nor does one that turns: it may have lost its propeller."""

    def __init__(self, lag_s: Array, full_n: Array) -> None:
        self._spin_up_s, self._full_n = (START_UP_S + lag_s).tolist(), full_n.tolist()
        self._rpm_at_full = [0.0] * len(lag_s)  # stays 0 for an ESC with no tachometer
        self._since_s = [math.inf] * len(lag_s)  # driven one way, and not turning
        self._side = [0.0] * len(lag_s)
        self._turned_s = -math.inf

    def observe(
        self, time_s: float, demand_n: Array, telemetry: Sequence[EscTelemetry | None]
    ) -> list[tuple[int, int]]:
        """Each stalled thruster and the way it is driven, while some other motor does turn."""
        stalled = []
        for at, (report, force_n) in enumerate(zip(telemetry, demand_n.tolist(), strict=True)):
            share, side = abs(force_n) / self._full_n[at], math.copysign(1.0, force_n)
            if report is None or share < _DRIVEN_SHARE or side != self._side[at]:
                self._since_s[at], self._side[at] = time_s + self._spin_up_s[at], side
            elif report.rpm >= _STALLED_BELOW * self._rpm_at_full[at] * math.sqrt(share):
                self._rpm_at_full[at] += 0.02 * (
                    report.rpm / math.sqrt(share) - self._rpm_at_full[at]
                )
                self._since_s[at] = max(self._since_s[at], time_s)
                self._turned_s = time_s if report.rpm else self._turned_s
            elif self._turned_s - self._since_s[at] > _STALLED_FOR_S:
                stalled.append((at, int(side)))
        return stalled
