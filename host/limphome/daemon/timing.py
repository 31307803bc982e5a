"""How well the control loop keeps time."""

from collections import deque

from limphome.events import Event
from limphome.planning.pilot import CYCLE_S
from limphome.records.log import Timing

_RECENT_CYCLES = 200
_WARN_EVERY_S = 10.0


class Punctuality:
    """A cycle meets its deadline if its setpoint is sent before the next cycle is due."""

    def __init__(self) -> None:
        self.cycles = self.missed = 0
        self._recent_s: deque[float] = deque(maxlen=_RECENT_CYCLES)
        self._worst_s = 0.0
        self._warned_s = -_WARN_EVERY_S

    def note(self, time_s: float, timing: Timing) -> list[Event]:
        taken_s = timing.late_s + timing.work_s
        self.cycles += 1
        self._recent_s.append(taken_s)
        self._worst_s = max(self._worst_s, taken_s)
        if taken_s <= CYCLE_S:
            return []
        self.missed += 1
        if time_s - self._warned_s < _WARN_EVERY_S:
            return []
        self._warned_s = time_s
        text = f"A cycle took {1e3 * taken_s:.0f} ms of its 50; {self.missed} late so far."
        return [Event(time_s, "timing", text)]

    def summary(self) -> dict[str, float]:
        recent_s = sorted(self._recent_s) or [0.0]
        return {
            "cycles": self.cycles,
            "missed": self.missed,
            "median_ms": round(1e3 * recent_s[len(recent_s) // 2], 2),
            "worst_ms": round(1e3 * self._worst_s, 2),
        }
