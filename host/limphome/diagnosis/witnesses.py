"""How far a poor reading can be trusted. A sound thruster reads poorly too, if the hull is held
or its propeller draws air; so a peer must show, in the same moment, that thrust does move it."""

import math
from collections.abc import Sequence

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.baseline import Comparison
from limphome.diagnosis.levels import Member
from limphome.diagnosis.readings import Reading, Trust
from limphome.diagnosis.restraint import Restraint
from limphome.diagnosis.status import ThrusterStatus
from limphome.diagnosis.surface import Surface
from limphome.model.dynamics import Dynamics
from limphome.model.faults import SOUND

SAME_DIRECTION = 0.3  # the most misfit of a hull that moves freely
_ANSWERS_ABOVE, _FULL_ANSWER = 0.35, (0.7, 1.7)
_MOVING_MPS, _SLIDING_MPS = 0.16, 0.08  # a hull that is held still rocks, and navigation errs
_TEST_LASTS_S = 1.0
_PEERS_OVERLAP = 0.3
_POOR_BELOW, _POOR_SIGMAS, _POOR_FOR_S = 0.62, 2.2, 8.0


class Witnesses:
    def __init__(
        self,
        dynamics: Dynamics,
        thrusters: Sequence[ThrusterStatus],
        surface: Surface,
        restraint: Restraint,
    ) -> None:
        self._dynamics, self._thrusters = dynamics, thrusters
        self._surface, self._restraint = surface, restraint
        columns = np.linalg.solve(np.linalg.cholesky(dynamics.mass), dynamics.wrench_per_n)
        columns /= np.linalg.norm(columns, axis=0) + 1e-12
        # How alike two thrusters' motions are: a contact that stops one must then hinder both.
        self._overlap = np.abs(columns.T @ columns)
        self._poor: dict[int, tuple[float, float]] = {}  # when each first and last read poorly
        self._cleared_s = np.full(len(thrusters), -math.inf)

    def merits(self, index: int) -> Array:
        """Of each thruster, as a witness for this one."""
        vouches = [self._surface.vouches(at, index) for at in range(len(self._thrusters))]
        return np.asarray(self._overlap[index] + 10.0 * np.array(vouches))

    def note(self, time_s: float, index: int, seen: Comparison, reading: Reading) -> None:
        is_low = reading.share < _POOR_BELOW and reading.shortfall_sigmas > _POOR_SIGMAS
        if is_low or seen.misfit > SAME_DIRECTION:
            first_s = self._poor[index][0] if index in self._poor_ones(time_s) else time_s
            self._poor[index] = first_s, time_s
        elif reading.clears:
            self._cleared_s[index] = time_s
            if index in self._poor and self._has_travelled([index]):
                del self._poor[index]

    def seems_held(self, time_s: float) -> bool:
        """Two that read poorly together are far more often held than broken."""
        poor = self._poor_ones(time_s)
        return len(poor) > 2 or (len(poor) == 2 and not self._is_free(poor))

    def _poor_ones(self, time_s: float) -> list[int]:
        lately = (at for at, (_, last_s) in self._poor.items() if time_s - last_s < _POOR_FOR_S)
        return [at for at in lately if self._thrusters[at].kind == SOUND]

    def _has_travelled(self, poor: Sequence[int]) -> bool:
        """Since a moment before they all began to read poorly."""
        return self._restraint.has_travelled(max(self._poor[at][0] for at in poor) - _TEST_LASTS_S)

    def _is_free(self, poor: Sequence[int]) -> bool:
        """It has travelled; or it needs these two for that, but the others all answer in full."""
        since_s = max(self._poor[at][0] for at in poor)
        others = [
            at for at, each in enumerate(self._thrusters) if at not in poor and each.in_service
        ]
        is_vouched_for = len(others) > 2 and bool((self._cleared_s[others] > since_s).all())
        return is_vouched_for or self._has_travelled(poor)

    def trust(
        self,
        time_s: float,
        own: tuple[Member, Comparison],
        peer: tuple[Member, Comparison] | None,
        velocity: Array,
        was_jolted: bool,
    ) -> Trust:
        """`velocity` is the hull's at the end of the test; zero if it is not known."""
        index, thrusters = own[0].thruster, self._thrusters
        others = [at for at, each in enumerate(thrusters) if at != index and each.in_service]
        if own[1].misfit > SAME_DIRECTION:
            return Trust.NONE
        if not others:  # the last one left has no witness, and needs the most readings instead
            return Trust.AFLOAT if self._restraint.has_travelled(-math.inf) else Trust.NONE
        if peer is None or (share := self._answer(index, *peer)) is None:
            return Trust.NONE
        if not self._dynamics.in_fluid:
            return Trust.FREE
        poor = [at for at in self._poor_ones(time_s) if at != index]
        pair = [*poor, index] if index in self._poor else poor
        if len(poor) > 1 or (poor and not (self._has_travelled(poor) or self._is_free(pair))):
            return Trust.NONE
        if self._surface.is_near[index]:
            return Trust.AFLOAT
        is_moving = math.hypot(*velocity[:3]) > _MOVING_MPS
        if poor:
            return Trust.TOUCHED
        if was_jolted or share + 0.5 * peer[1].sigma < _FULL_ANSWER[0]:
            return Trust.TOUCHED if is_moving else Trust.NONE
        if self._overlap[index, peer[0].thruster] < _PEERS_OVERLAP:
            # Such a witness cannot tell whether this one pushes against a wall.
            is_moving &= abs(float(velocity @ self._dynamics.wrench_per_n[:, index])) > _SLIDING_MPS
        return Trust.FREE if is_moving and share < _FULL_ANSWER[1] else Trust.STILL

    def _answer(self, index: int, peer: Member, seen: Comparison) -> float | None:
        """The share of its force that the witness gave; None if that proves nothing."""
        gain = self._thrusters[peer.thruster].gains[peer.side < 0]
        if not (
            gain and seen.misfit < SAME_DIRECTION and self._surface.vouches(peer.thruster, index)
        ):
            return None
        share, sigma = seen.share / gain, seen.sigma / abs(gain)
        return share if share > max(_ANSWERS_ABOVE + sigma, 3 * sigma) else None
