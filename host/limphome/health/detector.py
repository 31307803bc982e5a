"""Runs the filter and the evidence together, and says when something has changed."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from limphome.estimation.measurements import NavSample
from limphome.health.cases import Case
from limphome.health.estimator import Belief, Estimator
from limphome.health.evidence import Evidence, Jumps
from limphome.health.explanations import Explanation, explanations, pack
from limphome.health.kinds import POWER
from limphome.health.suspicion import Suspect, rank
from limphome.model.vehicle import Vehicle

LONGEST_GAP_S = 2.0  # between samples, for evidence to carry over
_WORTH_SCORING = 13.0  # χ²; below it no explanation could win
# The linear model is right to about a tenth of the signal, so none counts as clearer than this.
_CLEAREST = 150.0
_KEPT_SAMPLES = 400
_FEW_SAMPLES = 4
_CLEAR_LOG_ODDS = 2.5
_OLDEST_ONSET_S = 8.0
_EXPLANATIONS_LAST_S = 0.5
_STALL_LOG_ODDS = 22.0
_SILENCING_KINDS = ("dead", "forward-only", "reverse-only")


class Detector:
    def __init__(self, vehicle: Vehicle) -> None:
        self.estimator = Estimator(vehicle)
        self._dynamics = vehicle.dynamics
        self._evidence = Evidence(len(self.estimator.prior.mean))
        self._samples: deque[NavSample] = deque(maxlen=_KEPT_SAMPLES)
        self._sample_count = 0
        self._trust = 1.0
        self._keep_slot: int | None = None
        self._explained: tuple[float, list[Explanation], Jumps] | None = None

    def observe(
        self, sample: NavSample, cases: Sequence[Case], stalled: Sequence[int]
    ) -> list[Suspect]:
        """What may have changed lately, likeliest first; usually nothing."""
        before = self.estimator.belief
        elapsed_s = sample.time_s - self._samples[-1].time_s if self._samples else math.inf
        if before is not None and elapsed_s <= LONGEST_GAP_S:
            self._evidence.open(before, self._sample_count, self._keep_slot)
        self._samples.append(sample)
        self._sample_count += 1
        is_stirred, self._keep_slot = self._trust < 1.0, None
        update = self.estimator.update(sample, trusting=is_stirred)
        if update is None or elapsed_s > LONGEST_GAP_S:
            self.start_afresh()
            return []
        chi_square = self._evidence.absorb(update, elapsed_s)
        self._trust = min(1.0, _CLEAREST / (chi_square + 1e-9))
        if chi_square < _WORTH_SCORING and not stalled:
            return []
        suspects = self._rank(cases, stalled)
        if self.age_s(suspects[0]) < _OLDEST_ONSET_S:
            self._keep_slot = suspects[0].slot
        return suspects

    def start_afresh(self) -> None:
        """Drop the evidence, as the filter has been told something that it does not allow for."""
        self._evidence.clear()
        self._explained = self._keep_slot = None
        self._trust = 1.0

    def belief_before(self, suspect: Suspect) -> Belief:
        onset = self._evidence.onsets[suspect.slot]
        assert onset is not None
        return onset.belief

    def age_s(self, suspect: Suspect) -> float:
        assert self.estimator.belief is not None
        return self.estimator.belief.time_s - self.belief_before(suspect).time_s

    def samples_since(self, suspect: Suspect) -> int:
        onset = self._evidence.onsets[suspect.slot]
        assert onset is not None
        return self._sample_count - onset.sample_number

    def go_over_again(self, suspect: Suspect, allow_for: Callable[[], None]) -> None:
        """Rewind to the onset, so that nothing the filter learned from the fault is kept."""
        again = list(self._samples)[-self.samples_since(suspect) :]
        self.estimator.belief = start = self.belief_before(suspect)
        allow_for()
        rows = suspect.explanation.rows
        # Each pass is linearised about what the last one found, as in Gauss-Newton.
        for _ in range(3 if len(again) <= _FEW_SAMPLES else 1):
            self.estimator.belief = start.copy()
            for sample in again:
                self.estimator.update(sample, trusting=True)
            if self.estimator.belief is not None and suspect.explanation.thrusters:
                start.unknowns[rows] = self.estimator.belief.unknowns[rows]
        self.start_afresh()

    def likeliest_kind(self, case: Case) -> str:
        """Of a change that has just been seen. Its lag hides part of it, for a moment."""
        assert self._explained is not None
        assert self.estimator.belief is not None
        own = [each for each in self._explained[1] if each.thrusters == (case.index,)]
        jumps = pack(own)
        log_odds = [*self._evidence.log_odds(jumps, self._trust).T]  # or none: it may be sudden
        for slot, onset in enumerate(self._evidence.onsets):
            if onset is not None:
                lags = (self.estimator.belief.time_s - onset.belief.time_s + 1e-6) / (
                    self._dynamics.lag_s[case.index] + 1e-6
                )
                shown = 1.0 + math.expm1(-lags) / lags
                partial = jumps._replace(mean=shown * jumps.mean, spread=shown * jumps.spread)
                log_odds.append(self._evidence.log_odds(partial, self._trust)[:, slot])
        totals = np.logaddexp.reduce(log_odds) + [each.log_prior for each in own]
        # So early, kinds are hard to tell apart; any but the commonest must stand out.
        totals += [_CLEAR_LOG_ODDS * (each.kind == "dead") for each in own]
        return own[int(totals.argmax())].kind

    def _rank(self, cases: Sequence[Case], stalled: Sequence[int]) -> list[Suspect]:
        onsets = [onset for onset in self._evidence.onsets if onset is not None]
        now_s = self._samples[-1].time_s
        if self._explained is None or now_s - self._explained[0] > _EXPLANATIONS_LAST_S:
            # From a second ago, before the filter began to absorb whatever is going on.
            belief = min(onsets, key=lambda onset: abs(now_s - 1.0 - onset.belief.time_s)).belief
            found = explanations(cases, belief, self.estimator.prior, self._dynamics)
            self._explained = now_s, found, pack(found)
        _, found, jumps = self._explained
        log_priors = [
            each.log_prior + _STALL_LOG_ODDS * _stalls_met(each, stalled) for each in found
        ]
        log_odds = self._evidence.log_odds(jumps, self._trust) + np.array(log_priors)[:, None]
        log_odds[:, [onset is None for onset in self._evidence.onsets]] = -np.inf
        return rank(found, log_odds)


def _stalls_met(explanation: Explanation, stalled: Sequence[int]) -> int:
    """How many of the stalls it accounts for. One alone says nothing of the power."""
    if explanation.kind == POWER:
        return len(stalled) if len(stalled) > 1 else 0
    is_silent = explanation.kind in _SILENCING_KINDS
    return is_silent * sum(at in explanation.thrusters for at in stalled)
