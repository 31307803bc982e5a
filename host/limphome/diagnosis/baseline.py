"""What a thruster's answer is compared with: its own past, or failing that its peers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.diagnosis.demodulation import Echo
from limphome.diagnosis.levels import Member
from limphome.diagnosis.readings import VARIES, Reading
from limphome.model.dynamics import Dynamics

# One sigma each, as shares. On one axis: from test to test, and in a vehicle file.
_AXIS_VARIES, _AXIS_ERROR = 0.12, 0.25
# Of strength: between the two ways, and between peers.
_SIDES_DIFFER, _PEERS_DIFFER = 0.15, 0.1
_SPILLS = 0.15  # on to axes that it should not move
_SENSOR_OFFSET_M = 0.1  # an IMU or a DVL that is off centre takes turning for moving


class Comparison(NamedTuple):
    share: float  # of what was expected
    sigma: float  # of this measurement
    baseline_sigma: float  # of what was expected, as a share of it
    misfit: float  # how far the motion's direction differed, beyond noise


class Lesson(NamedTuple):
    """What one test would teach."""

    member: Member
    strength: float
    sigma: float
    shape: Array
    variance: Array


class Baseline:
    """Each thruster's answer is a shape, across the axes, times a strength for each way."""

    def __init__(self, dynamics: Dynamics, per_n: Array) -> None:
        self._masses = dynamics.mass.diagonal()
        self._filed = per_n.T  # (thruster, axis)
        self._spill = (self._filed**2 @ self._masses)[:, None] / self._masses * _SPILLS**2
        self._shape = self._filed.copy()
        self._shape_variance = (_AXIS_ERROR * self._filed) ** 2 + self._spill
        turning = (self._filed[:, 3:] ** 2).sum(axis=1, keepdims=True)
        self._shape_variance[:, :3] += _SENSOR_OFFSET_M**2 * turning / 2
        # Sums over the tests learned from: of weight, and of weight times log strength.
        self._weight, self._sum = np.zeros((2, len(self._filed), 2))

    @property
    def sigmas(self) -> Array:
        """(thruster, way): how well each strength is known from that way's own tests."""
        return np.asarray((self._weight + 1e-6) ** -0.5)

    @property
    def has_learned(self) -> bool:
        return bool(self._weight.any())

    def per_n(self) -> Array:
        """(axis, thruster): each one's usual effect, as well as it is known."""
        logs = [
            self._strength(at, 1)[0] + self._strength(at, -1)[0] for at in range(len(self._sum))
        ]
        return np.asarray(self._shape.T * np.exp(0.5 * np.array(logs)))

    def compare(self, members: Sequence[Member], echo: Echo) -> list[Comparison]:
        """All at once, since members that move the same axes are told apart by their shapes too."""
        indices, eye = [member.thruster for member in members], np.eye(len(members))
        logs, sigmas = np.array([self._strength(each.thruster, each.side) for each in members]).T
        shape = self._shape[indices].T  # (axis, member), as the echo is
        doubt = (self._shape_variance[indices] + self._wander(indices)).T
        strengths = np.exp(logs)
        for _ in range(2):  # the doubt in a shape goes with the strength, which is being found
            scaled = doubt * np.maximum(strengths**2, 0.04 * np.exp(2 * logs))
            inverse = np.linalg.inv(echo.covariance + scaled[..., None] * eye)
            pull = shape[..., None] * inverse * echo.is_measured[:, None, None]
            covariance = np.linalg.inv((pull * shape[:, None]).sum(axis=0) + 1e-9 * eye)
            weights = covariance @ pull
            strengths = np.einsum("amn,an->m", weights, echo.per_n)
        noise = np.einsum("amn,ank,amk->m", weights, echo.covariance, weights)
        noise = np.where(covariance.diagonal() > 1e6, np.inf, noise)
        # In units of kinetic energy, since a contact takes away a projection in those units.
        usual = np.diagonal(echo.covariance, axis1=1, axis2=2) + scaled
        excess = np.maximum(np.abs(echo.per_n - strengths * shape) - 1.5 * np.sqrt(usual), 0.0)
        misfits = np.sqrt((self._masses * echo.is_measured) @ excess**2 / (self._masses @ shape**2))
        per_usual = np.exp(-logs)
        columns = strengths * per_usual, np.sqrt(noise) * per_usual, sigmas, misfits * per_usual
        return [Comparison(*each) for each in np.array(columns).T.tolist()]

    def lesson(
        self, member: Member, seen: Comparison, reading: Reading, echo: Echo, at: int
    ) -> Lesson:
        """The reading's share is of what the other thrusters gave at the time."""
        usual = math.exp(self._strength(member.thruster, member.side)[0])
        shape, variance = (
            echo.per_n[:, at],
            np.where(echo.is_measured, echo.covariance[:, at, at], np.inf),
        )
        size = seen.share * usual
        sigma = math.hypot(reading.sigma, VARIES)
        return Lesson(member, reading.share * usual, sigma, shape / size, variance / size**2)

    def learn(self, lesson: Lesson) -> None:
        index = lesson.member.thruster
        way = index, int(lesson.member.side < 0)
        self._weight[way] += lesson.sigma**-2
        self._sum[way] += lesson.sigma**-2 * math.log(lesson.strength)
        known = self._shape_variance[index]
        gain = known / (known + lesson.variance + self._wander([index])[0])
        self._shape[index] += gain * (lesson.shape - self._shape[index])
        self._shape_variance[index] *= 1.0 - gain

    def _wander(self, indices: Sequence[int]) -> Array:
        return (_AXIS_VARIES * self._shape[indices]) ** 2 + 0.3 * self._spill[indices]

    def _strength(self, index: int, side: int) -> tuple[float, float]:
        """Its log and that log's sigma, from this way's tests, the other way's, and the peers'."""
        weights, sums = self._weight.tolist(), self._sum.tolist()
        pairs = zip(weights, sums, strict=True)
        peers = [
            sum(logs) / sum(each)
            for at, (each, logs) in enumerate(pairs)
            if at != index and any(each)
        ]
        # The file counts as one more peer.
        mean = sum(peers) / (len(peers) + 1)
        variance = _PEERS_DIFFER**2 + _AXIS_ERROR**2 / (len(peers) + 1)
        for way in (int(side > 0), int(side < 0)):
            variance += _SIDES_DIFFER**2 / 2
            mean = (mean / variance + sums[index][way]) / (1 / variance + weights[index][way])
            variance = 1 / (1 / variance + weights[index][way])
            variance += _SIDES_DIFFER**2 / 2 * (way == int(side > 0)) * bool(weights[index][way])
        return mean, math.sqrt(variance)
