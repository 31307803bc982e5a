"""The control loop: the same on the bench and on a vehicle."""

import gc
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.daemon.timing import Punctuality
from limphome.estimation.measurements import Measurements
from limphome.events import Event
from limphome.planning.pilot import CYCLE_S
from limphome.records.log import LogWriter, Timing

# A search is told to stop here; its last round still fits in the cycle.
_SEARCH_SHARE = 0.5
_CHORES_EVERY_S = 0.008
_THREAD_SWITCH_S = 0.0005

Navigation = Callable[[float], Measurements]
Clock = Callable[[], float]


class Decider(Protocol):
    def step(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        in_time: Callable[[], bool],
    ) -> Decision: ...


class Link(Protocol):
    def poll(self, host_time_s: float) -> BoardStatus: ...
    def send(self, commands: Iterable[float], host_time_s: float) -> None: ...
    def disarm(self, host_time_s: float) -> None: ...


def new_clock() -> Clock:
    origin_s = time.perf_counter()
    return lambda: time.perf_counter() - origin_s


class Daemon:
    """Only this loop sends setpoints, so if it hangs or dies the board goes to neutral."""

    def __init__(
        self,
        autopilot: Decider,
        link: Link,
        navigation: Navigation,
        log: LogWriter | None = None,
        tell: Callable[[Event], None] = lambda event: None,
    ) -> None:
        self.autopilot, self.link, self.log = autopilot, link, log
        self._navigation, self._tell = navigation, tell
        self.board: BoardStatus | None = None
        self.decision: Decision | None = None
        self.punctuality = Punctuality()
        self.link_faults = 0  # times that the board went neutral for want of the host
        self._log_has_stopped = False

    def cycle(
        self,
        host_time_s: float,
        in_time: Callable[[], bool] = lambda: True,
        timer: Callable[[], Timing] | None = None,
    ) -> Decision:
        was_armed = self.board is not None and self.board.armed
        self.board = board = self.link.poll(host_time_s)
        measured = self._navigation(host_time_s)
        self.decision = decision = self.autopilot.step(host_time_s, measured, board, in_time)
        if decision.must_disarm:
            self.link.disarm(host_time_s)
        else:
            self.link.send(decision.commands.tolist(), host_time_s)
        if board.armed != was_armed:
            self.link_faults += board.link_failed
            text = "Armed." if board.armed else f"Disarmed: {board.reason}"
            decision.events.insert(0, Event(host_time_s, "board", text))
        if timing := timer() if timer else None:
            decision.events.extend(self.punctuality.note(host_time_s, timing))
        if self.log:
            self.log.cycle(host_time_s, measured, board, decision, timing)
            if self.log.problem and not self._log_has_stopped:
                self._log_has_stopped = True
                self._tell(Event(host_time_s, "log", f"{self.log.problem} The vehicle carries on."))
        for event in decision.events:
            self._tell(event)
        return decision

    def run_live(
        self,
        keep_going: Callable[[], bool],
        clock: Clock,
        chores: Callable[[float], None] = lambda now_s: None,
    ) -> None:
        """Cycle on the clock. After a late cycle it carries on from now; it never catches up.

        `chores` is called after each cycle and then every few milliseconds, and must be brief.
        """
        with _prompt_interpreter():
            due_s = clock()
            while keep_going():
                start_s = self._timed_cycle(due_s, clock)
                due_s = (due_s if start_s - due_s < CYCLE_S else start_s) + CYCLE_S
                chores(clock())
                while (left_s := due_s - clock()) > 0:
                    time.sleep(min(left_s, _CHORES_EVERY_S))
                    if left_s > _CHORES_EVERY_S:
                        chores(clock())

    def _timed_cycle(self, due_s: float, clock: Clock) -> float:
        start_s = clock()
        search_until_s = due_s + _SEARCH_SHARE * CYCLE_S
        self.cycle(
            start_s,
            lambda: clock() < search_until_s,
            lambda: Timing(start_s - due_s, clock() - start_s),
        )
        return start_s


@contextmanager
def _prompt_interpreter() -> Iterator[None]:
    """A collection that walked numba's objects, or a busy thread, would outlast a cycle."""
    switch_s = sys.getswitchinterval()
    sys.setswitchinterval(_THREAD_SWITCH_S)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(switch_s)
