"""Judges by passive evidence alone, where nothing can be tested: in watch mode, and in logs."""

import math
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.motion import Row
from limphome.diagnosis.response import DEMAND, Response
from limphome.diagnosis.status import Phase, ThrusterStatus
from limphome.diagnosis.surface import Surface
from limphome.diagnosis.suspicion import Suspicion
from limphome.model.faults import SOUND

# Scores. In the real logs of docs/replay.md, no sound thruster has got past 2.
VERDICT_AT = 2.7
_OVERWHELMING_AT = 2.5 * VERDICT_AT
_ALONE_AT = 1.5 * VERDICT_AT  # with no peer on its axis, any push there looks like its doing
_OVER_PEERS, _OVER_RIVALS = 0.33 * VERDICT_AT, 0.2 * VERDICT_AT
_RIVAL_LINGERS_S = 15.0  # a lead must come from its own rise, not from the end of a contact
_LEARNING_PAUSES_AT, _SUSPECT_AT, _SOUND_AT = 0.4 * VERDICT_AT, 0.7 * VERDICT_AT, 0.8 * VERDICT_AT
_LEAST_WEAK, _WEAK_BELOW = 0.15, 0.62  # shares of its usual thrust
_A_MOMENT_S = 2.0  # for so long, one thruster may well have been doing all the work
_SECOND_LOOK_S = 5.0  # a stuck thruster is as deaf as a dead one, and its push takes time to show
_DRIVEN_SHARE, _ENOUGH_THRUST_S = 0.05, 12.0
_AFLOAT_WEIGHT = 0.6  # of the evidence about a propeller that may draw air
_FOLLOWS = 0.3  # the share of an axis's quick motion that thrust must explain
_FORGIVES = 0.2  # seconds against the thrust that each second with it makes up for
_DRIVES_AXIS = 0.2  # of the axis's scale, at full thrust
_SLOWEST_ROWS_S = 0.21  # any slower, and most of a change of thrust falls between two samples
_AXES = np.array(["surge", "sway", "heave", "roll", "pitch", "yaw"])


class Finding(NamedTuple):
    thruster: int
    kind: str
    share: float
    confidence: float
    since_s: float


class Observer:
    def __init__(
        self,
        response: Response,
        suspicion: Suspicion,
        thrusters: Sequence[ThrusterStatus],
        surface: Surface,
        full_n: Array,
    ) -> None:
        self._response, self._suspicion, self._thrusters = response, suspicion, thrusters
        self._surface, self._driven_n = surface, _DRIVEN_SHARE * full_n
        self._drives = np.abs(response.per_n) * full_n > _DRIVES_AXIS * response.scale[:, None]
        self._weights = np.ones(len(thrusters))
        self._driven_s, self._afloat_s = np.zeros((2, len(thrusters)))
        # Few files have the levers of roll and pitch right.
        self._is_telling = self._drives.any(axis=1) & ~np.isin(_AXES, ("roll", "pitch"))
        is_shared = self._is_telling & (self._drives.sum(axis=1) > 1)
        self._is_alone = ~(is_shared @ self._drives)
        self._against_s = np.zeros(6)  # for how long each axis has moved against its thrust
        self._is_against = np.zeros(len(thrusters), np.bool_)
        self._is_powerless = False
        self._earlier = deque([suspicion.best.tolist()], maxlen=2)  # at the last reviews
        self._rival_peak = 0.0
        self._can_judge = [False] * len(thrusters)
        self._second_look: tuple[float, Finding] | None = None

    @property
    def is_wary(self) -> bool:
        """Evidence is rising, so the latest motion should not be learned as normal."""
        return bool(self._suspicion.best[:-1].max() > _LEARNING_PAUSES_AT)

    def observe(self, row: Row) -> Finding | None:
        self._suspicion.observe(self._response, row.from_s, row.to_s, self._weights)
        finding = self._find(row.to_s)
        if finding and finding.kind == "dead":
            self._second_look = row.to_s + _SECOND_LOOK_S, finding
        elif finding:
            self._second_look = None
        elif self._second_look and row.to_s > self._second_look[0]:
            finding, self._second_look = self._second_look[1], None
        return finding

    def _find(self, time_s: float) -> Finding | None:
        suspicion = self._suspicion
        *scores, rival = suspicion.best.tolist()
        if (top := max(scores)) < VERDICT_AT:
            return None
        index = scores.index(top)
        lead = top - max(scores[:index] + scores[index + 1 :], default=0.0)
        since_s = float(suspicion.since_s[index])
        kind, share = suspicion.likeliest(index), suspicion.gain(index)
        # The jolt of losing all thrust may look like one thruster's, until a rival catches up.
        before = self._earlier[0]
        is_gaining = top - rival > before[index] - before[-1]
        rival = max(rival, self._rival_peak)
        is_ahead = is_gaining and lead > _OVER_PEERS and top - rival > _OVER_RIVALS
        if not is_ahead or top < self._score_needed(index, kind, share, time_s - since_s):
            return None
        odds = math.exp(VERDICT_AT + min(lead, top - rival, VERDICT_AT))
        return Finding(index, kind, max(share, _LEAST_WEAK), round(odds / (1 + odds), 4), since_s)

    def _score_needed(self, index: int, kind: str, share: float, lasted_s: float) -> float:
        is_too_slow = self._response.period_s >= _SLOWEST_ROWS_S
        if is_too_slow or self._is_against[index] or (kind == "weak" and share > _WEAK_BELOW):
            return math.inf
        kinds = [each.kind for each in self._thrusters]
        # A first fault is known only roughly, and what it leaves may look like a second.
        is_another = kinds[index] == SOUND and set(kinds) != {SOUND}
        may_be_air = kind == "weak" and self._surface.is_near[index]
        if is_another or may_be_air or lasted_s < _A_MOMENT_S or not self._can_judge[index]:
            return _OVERWHELMING_AT
        return _ALONE_AT if self._is_alone[index] else VERDICT_AT

    def review(self, elapsed_s: float) -> None:
        self._note_thrust(elapsed_s)
        self._note_what_can_be_judged(elapsed_s)
        # What it did long ago must not outweigh what it does now.
        alive = self._suspicion.alive
        np.minimum(np.maximum(alive, -_SOUND_AT, out=alive), 2.0 * _SOUND_AT, out=alive)
        scores = self._suspicion.best.tolist()
        self._earlier.append(scores)
        self._rival_peak = max(scores[-1], self._rival_peak * (1 - elapsed_s / _RIVAL_LINGERS_S))
        for index, status in enumerate(self._thrusters):
            if status.kind != SOUND:
                continue
            if scores[index] > _SUSPECT_AT and self._can_judge[index]:
                status.phase = Phase.SUSPECT
            elif alive[index] > _SOUND_AT and self._can_judge[index]:
                status.phase = Phase.SOUND
            elif alive[index] < 0.0 or status.phase is Phase.SUSPECT:
                status.phase = Phase.UNTESTED

    def _note_thrust(self, elapsed_s: float) -> None:
        is_driven = np.abs(self._response.gains[DEMAND]) > self._driven_n
        self._driven_s += elapsed_s * is_driven
        self._afloat_s += elapsed_s * (is_driven & self._surface.is_near)
        self._weights = np.where(self._surface.is_near, _AFLOAT_WEIGHT, 1.0)

    def _note_what_can_be_judged(self, elapsed_s: float) -> None:
        """A thruster needs an axis that follows its thrust, and none that goes against it."""
        suspicion, follows = self._suspicion, self._response.follows
        telling = max(VERDICT_AT, suspicion.best[:-1].max())
        is_mirrored = suspicion.mirrored > max(telling, suspicion.powerless)
        self._is_powerless = suspicion.powerless > telling
        if is_mirrored:
            self._response.skip_unlearned()  # or that would soon pass for normal
        is_following = follows > _FOLLOWS
        is_against = self._is_telling & ((follows < -_FOLLOWS) | is_mirrored)
        self._against_s += elapsed_s * np.where(is_against, 1.0, -_FORGIVES * is_following)
        against = np.maximum(self._against_s, 0.0, out=self._against_s) > 0.0
        # Where several axes are the wrong way round, nothing in the log can be trusted.
        self._is_against = against @ self._drives | (np.count_nonzero(against) > 1)
        suspicion.alive[self._is_against | self._is_powerless] = -_SOUND_AT
        can_judge = is_following @ self._drives & ~self._is_against
        self._can_judge = (can_judge & (self._response.period_s < _SLOWEST_ROWS_S)).tolist()

    def why_unjudged(self, under_way_s: float) -> str:
        """Names the thrusters that are neither sound nor faulty, each with its reason."""
        by_reason: dict[str, list[str]] = {}
        for index, status in enumerate(self._thrusters):
            if status.phase in (Phase.UNTESTED, Phase.SUSPECT):
                by_reason.setdefault(self._reason(index, under_way_s), []).append(status.name)
        count = len(self._thrusters)
        return " ".join(
            f"Could not judge {'any thruster' if len(names) == count else ', '.join(names)}: {why}"
            for why, names in by_reason.items()
        )

    def _reason(self, index: int, under_way_s: float) -> str:
        if self._thrusters[index].phase is Phase.SUSPECT:
            return "the motion suggests a fault, but too weakly, or something else fits as well."
        if self._driven_s.max() <= _ENOUGH_THRUST_S:
            return f"there was too little thrust in these {under_way_s:.0f} s."
        if self._response.period_s >= _SLOWEST_ROWS_S:
            return (
                f"the motion was sampled at only {1 / self._response.period_s:.1f} Hz. "
                "Log attitude and outputs at 10 Hz or more."
            )
        if self._is_against[index]:
            axes = _AXES[self._against_s > 0.0]
            return (
                f"the vehicle moves against its thrust in {', '.join(axes)}. "
                "Check the thrusters' order and directions, and the frame of the navigation."
            )
        if self._driven_s[index] <= _ENOUGH_THRUST_S:
            return f"there was too little thrust in these {under_way_s:.0f} s."
        if self._afloat_s[index] > self._driven_s[index] / 2:
            return "the vehicle was mostly at the surface, where propellers draw air."
        if self._is_powerless:
            return "thrust no longer moves the vehicle. It may be held, ashore or without power."
        if not self._can_judge[index]:
            return "the motion hardly follows the thrust. Check that the file is this vehicle's."
        return "the motion showed too little of the changes in thrust."
