"""The control loop: the same on the bench and on a vehicle."""

import time
from collections.abc import Callable, Sequence

from limphome.autopilot.supervisor import Decision, Steering
from limphome.board.link import BoardLink
from limphome.board.status import BoardStatus
from limphome.events import Event
from limphome.health.navigation import NavSample
from limphome.planning.pilot import CYCLE_S
from limphome.records.log import LogWriter

# A search is told to stop here; its last round and the log still fit in the cycle.
_SEARCH_SHARE = 0.5

Navigation = Callable[[float], Sequence[NavSample]]


class Daemon:
    """Only this loop sends setpoints, so if it hangs or dies the board goes to neutral."""

    def __init__(
        self,
        autopilot: Steering,
        link: BoardLink,
        navigation: Navigation,
        log: LogWriter | None = None,
        tell: Callable[[Event], None] = lambda event: None,
    ) -> None:
        self.autopilot, self.link = autopilot, link
        self._navigation, self._log, self._tell = navigation, log, tell
        self.board: BoardStatus | None = None

    def cycle(self, host_time_s: float, in_time: Callable[[], bool] = lambda: True) -> Decision:
        was_armed = self.board is not None and self.board.armed
        self.board = board = self.link.poll(host_time_s)
        samples = self._navigation(host_time_s)
        decision = self.autopilot.step(host_time_s, samples, board, in_time)
        if decision.must_disarm:
            self.link.disarm(host_time_s)
        else:
            self.link.send(decision.commands.tolist(), host_time_s)
        if board.armed != was_armed:
            text = "Armed." if board.armed else f"Disarmed: {board.reason}"
            decision.events.insert(0, Event(host_time_s, "board", text))
        if self._log:
            self._log.cycle(host_time_s, samples, board, decision)
        for event in decision.events:
            self._tell(event)
        return decision

    def run_live(self, keep_going: Callable[[], bool], clock: Callable[[], float]) -> None:
        """Cycle on the clock. After a late cycle it carries on from now; it never catches up."""
        due_s = clock()
        while keep_going():
            start_s = clock()
            self.cycle(start_s, lambda end_s=start_s + _SEARCH_SHARE * CYCLE_S: clock() < end_s)  # type: ignore[misc]
            due_s = max(due_s + CYCLE_S, clock())
            time.sleep(max(0.0, due_s - clock()))
