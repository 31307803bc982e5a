"""When the daemon may arm again by itself. By default, never."""

import math

from limphome.board.status import BoardStatus

_WAITS_S = 1.0  # before each attempt, so that a flapping link does not spend them all at once


class Rearming:
    """Only an operator's `arm` gives permission. Anything but a link fault takes it away."""

    def __init__(self, attempts: int, within_s: float, unheard_s: float) -> None:
        """`unheard_s` is for a kill switch, which may be thrown while the board is not heard."""
        self.left = attempts
        self._within_s, self._unheard_s = within_s, unheard_s
        self._armed_s: float | None = None  # when it was last seen armed, if it has permission
        self._is_wanted = False
        self._troubled_s = self._heard_s = -math.inf

    def permit(self) -> None:
        self._is_wanted, self._armed_s = True, None

    def forbid(self) -> None:
        self._is_wanted, self._armed_s = False, None

    def is_due(self, time_s: float, board: BoardStatus, is_fit: bool) -> bool:
        """Call it every cycle. `is_fit` is whether all else would let an operator arm."""
        if time_s - self._heard_s > self._unheard_s and self._armed_s is not None:
            self.forbid()
        if board.fresh:
            self._heard_s = time_s
        if board.armed and self._is_wanted:
            self._armed_s = self._troubled_s = time_s
        if board.armed or self._armed_s is None:
            return False
        is_link_fault = board.link_failed or board.arming
        if board.killed or not is_link_fault or time_s - self._armed_s > self._within_s:
            self.forbid()
            return False
        if board.arming or not (board.connected and is_fit):
            self._troubled_s = time_s
        if not self.left or time_s - self._troubled_s < _WAITS_S:
            return False
        self.left, self._troubled_s = self.left - 1, time_s
        return True
