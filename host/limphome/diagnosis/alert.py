"""Where a test can follow, passive evidence need only say which thruster to test."""

import numpy as np

from limphome.diagnosis.motion import Row
from limphome.diagnosis.response import Response
from limphome.diagnosis.suspicion import ALERT, PATIENT, Suspicion

# The scores that raise a suspicion: of a sudden change, and of a small one that persists.
_SUSPECT_AT = (0.27, 0.9)
# Each that proves groundless raises the bar for a while, so rough water brings few more tests.
_WARIER_BY, _WARY_FOR_S = 0.12, 40.0


class Alert:
    def __init__(self, response: Response) -> None:
        self._response = response
        self._suspicions = Suspicion(response, ALERT), Suspicion(response, PATIENT)
        self._everyone = np.ones(response.per_n.shape[1])
        self._wariness = 1.0

    def observe(self, row: Row) -> int | None:
        """Returns the thruster to suspect, if there is one."""
        self._wariness += (1.0 - self._wariness) * (row.to_s - row.from_s) / _WARY_FOR_S
        found = None
        for suspicion, usual in zip(self._suspicions, _SUSPECT_AT, strict=True):
            suspicion.observe(self._response, row.from_s, row.to_s, self._everyone)
            index = int(suspicion.best[:-1].argmax())
            if suspicion.best[index] > usual * self._wariness:
                suspicion.cap(usual * self._wariness)
                found = index if found is None else found
        return found

    def proved_groundless(self) -> None:
        self._wariness *= 1.0 + _WARIER_BY

    def clear(self, index: int | slice = slice(None)) -> None:
        for suspicion in self._suspicions:
            suspicion.clear(index)
