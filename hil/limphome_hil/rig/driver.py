"""Drives a rig's board directly, in the daemon's place: for tests of outputs and failsafes."""

from collections.abc import Sequence

from limphome.board.link import BoardLink
from limphome.errors import LimphomeError
from limphome_hil.rig.base import Rig

CYCLE_S = 0.05
_CONNECT_TIMEOUT_S = 5.0


class BoardDriver:
    """A link on a lockstep rig. `status` is the board's, as of the last cycle."""

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.link = BoardLink(rig.wiring, rig.host_port())
        self.time_s = 0.0
        self.neutral = [0.0] * len(rig.wiring.outputs)
        self.status = self.link.poll(self.time_s)

    def arm(self) -> None:
        """Arm, and start the link's faults. Raises LimphomeError if the board will not."""
        give_up_s = self.time_s + _CONNECT_TIMEOUT_S
        self.run(self.neutral)
        while not self.status.connected and self.time_s < give_up_s:
            self.run(self.neutral)
        self.link.arm()
        self.run(self.neutral)
        while self.status.arming:
            self.run(self.neutral)
        if not self.status.armed:
            raise LimphomeError(self.status.reason)
        self.rig.start_faults()

    def run(self, commands: Sequence[float], duration_s: float = CYCLE_S) -> Sequence[float]:
        """Send `commands` each cycle. Returns what the thrusters got in the last."""
        for _ in range(max(1, round(duration_s / CYCLE_S))):
            self.link.send(commands, self.time_s)
            seen = self._advance()
            self.status = self.link.poll(self.time_s)
        return seen

    def freeze(self, duration_s: float) -> Sequence[float]:
        """Be a host that neither writes nor reads. Returns what the thrusters got at the end."""
        for _ in range(max(1, round(duration_s / CYCLE_S))):
            seen = self._advance()
        return seen

    def _advance(self) -> Sequence[float]:
        self.time_s += CYCLE_S
        return self.rig.advance(CYCLE_S)
