"""The safety state machine: it alone decides whether thrust is allowed. No I/O and no clock."""

from limphome_wire.frames import MASK_24
from limphome_wire.messages import REASON_KILL_SWITCH, REASON_NONE, REASON_TIMEOUT

LEASE_US = 247_000  # leaves the loop 3 ms to have every pin neutral by 250 ms
OFFER_US = 250_000
MAX_DELAY_US = 100_000
MAX_GAP_MS = 1000
_US_PER_HOST_MS = 1010  # one part in a hundred extra, since the two clocks drift apart


class Guard:
    """Disarmed, offered or armed. Each pass of the loop calls `advance` before anything else.

    A setpoint extends the lease by the time that passed on the host's clock since the last one.
    So the lease runs from when the host decided, however long a buffer then held the frame.
    """

    def __init__(self, boot_reason: int, session: int) -> None:
        self.armed = False
        self.offered = False
        self.killed = False
        self.reason = boot_reason
        self.session = session & MASK_24
        self.left_us = 0  # of the offer or the lease
        self._host_ms = 0

    def advance(self, elapsed_us: int, killed: bool) -> None:
        self.killed = killed
        # A negative interval is one so long that the clock wrapped.
        if not 0 <= elapsed_us < self.left_us:
            self.trip(REASON_TIMEOUT)
        elif killed:
            self.trip(REASON_KILL_SWITCH)
        else:
            self.left_us -= elapsed_us

    def trip(self, reason: int) -> None:
        """Disarm, and withdraw any offer. The first reason stays until the next arming."""
        if self.armed:
            self.reason = reason
        self.armed = self.offered = False
        self.left_us = 0

    def offer(self, entropy: int) -> None:
        """Open a new session, in which the host may arm once, and soon."""
        if not (self.armed or self.offered or self.killed):
            self.session = (self.session + 1 + entropy % MASK_24) & MASK_24  # never the last one
            self.offered = True
            self.left_us = OFFER_US

    def arm(self, session: int, host_ms: int) -> bool:
        if not self.offered or session != self.session:
            return False
        self.offered = False
        self.reason = REASON_NONE
        self.left_us = LEASE_US
        self._host_ms = host_ms
        self.armed = True
        return True

    def admit(self, session: int, host_ms: int) -> bool:
        """Whether a setpoint is of this arming, newer than the last, and not held up on its way."""
        gap_ms = (host_ms - self._host_ms) & MASK_24
        if not self.armed or session != self.session or not 0 < gap_ms <= MAX_GAP_MS:
            return False
        left_us = self.left_us + gap_ms * _US_PER_HOST_MS
        if left_us < LEASE_US - MAX_DELAY_US:
            return False
        self.left_us = left_us if left_us < LEASE_US else LEASE_US
        self._host_ms = host_ms
        return True
