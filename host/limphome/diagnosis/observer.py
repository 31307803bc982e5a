"""Judges by passive evidence alone, where nothing can be tested: in watch mode, and in logs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.motion import Row
from limphome.diagnosis.response import Response
from limphome.diagnosis.status import Phase, ThrusterStatus
from limphome.diagnosis.surface import Surface
from limphome.diagnosis.suspicion import ALIVE, Suspicion

VERDICT_AT = 7.0  # of a score; well above the highest that any sound thruster has had in real logs
_LEADS_BY = 1 / 3  # of that, over every other thruster and every rival
_LEARNS_FOR_S = 12.0  # under thrust, before any evidence counts
_DRIVEN_SHARE = 0.05
_AFLOAT_WEIGHT = 0.3
_WEAK_BELOW = 0.6
_FOLLOWS = 0.4  # the share of an axis's motion that thrust must explain
_SLOWEST_ROWS_S = 0.3
_AXES = ("surge", "sway", "heave", "roll", "pitch", "yaw")


class Finding(NamedTuple):
    thruster: int
    kind: str
    share: float
    confidence: float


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
        self._surface, self._full_n = surface, full_n
        self._weights = np.zeros(len(thrusters))
        self._driven_s, self._afloat_s = np.zeros((2, len(thrusters)))
        self._follows = np.zeros(6)

    def observe(self, row: Row) -> Finding | None:
        suspicion = self._suspicion
        suspicion.observe(self._response, row.from_s, row.to_s, self._weights)
        index = int(suspicion.best.argmax())
        if index == len(self._thrusters) or suspicion.best[index] < VERDICT_AT:
            return None
        lead = suspicion.best[index] - np.partition(suspicion.best, -2)[-2]
        kind, share = suspicion.likeliest(index), suspicion.gain(index)
        is_plain = kind != "weak" or not (share > _WEAK_BELOW or self._surface.is_near[index])
        if lead < _LEADS_BY * VERDICT_AT or not is_plain:
            return None
        return Finding(index, kind, max(share, 0.15), round(1.0 / (1.0 + math.exp(-lead - 2.0)), 4))

    def review(self, elapsed_s: float) -> None:
        surface, suspicion = self._surface, self._suspicion
        is_driven = np.abs(self._response.gains[2]) > _DRIVEN_SHARE * self._full_n
        self._driven_s += elapsed_s * is_driven
        self._afloat_s += elapsed_s * (is_driven & surface.is_near)
        self._follows = self._response.explained_share()
        self._weights[:] = self._is_judging
        driven = np.flatnonzero(is_driven).tolist()
        for index in np.flatnonzero(surface.is_near).tolist():
            has_peer = any(surface.vouches(other, index) for other in driven if other != index)
            self._weights[index] *= _AFLOAT_WEIGHT * has_peer
        for index, status in enumerate(self._thrusters):
            is_in_doubt = suspicion.best[index] > max(VERDICT_AT / 2, suspicion.best[-1])
            if is_in_doubt or suspicion.scores[index, ALIVE] > VERDICT_AT / 2:
                status.exercised(is_in_doubt)
            elif status.phase is Phase.SUSPECT:
                status.phase = Phase.UNTESTED

    @property
    def _is_judging(self) -> bool:
        is_learned = self._driven_s.max() > _LEARNS_FOR_S and self._follows.max() > _FOLLOWS
        return bool(is_learned and self._response.period_s < _SLOWEST_ROWS_S and not self._against)

    @property
    def _against(self) -> list[str]:
        return [_AXES[axis] for axis in (0, 1, 2, 5) if self._follows[axis] < -_FOLLOWS]

    def why_untested(self, under_way_s: float) -> str:
        untested = [at for at, each in enumerate(self._thrusters) if each.phase is Phase.UNTESTED]
        if not untested:
            return ""
        is_all = len(untested) == len(self._thrusters)
        names = "any thruster" if is_all else ", ".join(self._thrusters[at].name for at in untested)
        if self._driven_s[untested].max() <= _LEARNS_FOR_S:
            why = f"there was too little thrust in these {under_way_s:.0f} s."
        elif self._response.period_s >= _SLOWEST_ROWS_S:
            why = (
                f"the motion was sampled at only {1 / self._response.period_s:.1f} Hz. "
                "Log attitude and outputs at 10 Hz or more."
            )
        elif self._against:
            why = (
                f"the vehicle moves against its thrust in {' and '.join(self._against)}. "
                "Check the thrusters' order and directions, and the frame of the navigation."
            )
        elif self._afloat_s[untested].sum() > 0.6 * self._driven_s[untested].sum():
            why = "the vehicle was mostly at the surface, where propellers draw air."
        elif self._follows.max() <= _FOLLOWS:
            why = "the motion hardly follows the thrust. Check that the file is this vehicle's."
        else:
            why = "the thrust changed too little to show in the motion."
        return f"Could not judge {names}: {why}"
