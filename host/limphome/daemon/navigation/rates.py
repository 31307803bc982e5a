"""How often something arrives."""

import math
from collections import deque


class RateMeter:
    def __init__(self, window_s: float = 2.0) -> None:
        self._window_s = window_s
        self._times_s: deque[float] = deque(maxlen=2000)
        self.last_s = -math.inf

    def tick(self, now_s: float) -> None:
        self._times_s.append(now_s)
        self.last_s = now_s

    def rate_hz(self, now_s: float) -> float:
        while self._times_s and self._times_s[0] < now_s - self._window_s:
            self._times_s.popleft()
        return len(self._times_s) / self._window_s
