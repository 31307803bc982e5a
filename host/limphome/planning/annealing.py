"""Simulated annealing with Boltzmann cooling: Algorithm 1 of Ahmadzadeh, Leonetti and Kormushev.

The paper leaves the neighbour open. Here it is a Gaussian step whose size controls itself to keep
the share of accepted moves, as in the work that the paper describes in its section 4.1.
"""

import math

import numpy as np

from limphome.arrays import Array, Array32
from limphome.planning.rollouts import Scores

_FIRST_STEP = 0.5
_ACCEPTED_SHARE = 0.25
_ADAPTATION = 0.15


class Annealing:
    """One independent chain for each start.

    `temperature` is the first one, in units of cost. A chain ends when its best has not gained
    `tolerance` for `patience` iterations.
    """

    needs_residuals = False

    def __init__(
        self,
        starts: Array32,
        random: np.random.Generator,
        temperature: float = 1.0,
        patience: float = 500,
        tolerance: float = 1e-2,
    ) -> None:
        chains = len(starts)
        self._random = random
        self._temperature, self._patience, self._tolerance = temperature, patience, tolerance
        self.current = np.clip(starts, -1.0, 1.0).astype(np.float32)
        self.current_costs = np.full(chains, 1e30)
        self.best, self.best_costs = self.current.copy(), np.full(chains, np.inf)
        self.evaluations = np.zeros(chains, np.int64)
        self._step = np.full(chains, _FIRST_STEP)
        self._to_beat = np.full(chains, np.inf)
        self._gained_at = np.zeros(chains, np.int64)
        self._running = np.arange(chains)
        self._iteration = 0
        self._asked = self.current.copy()

    @property
    def finished(self) -> bool:
        return not len(self._running)

    def ask(self) -> Array32:
        return self._asked

    def tell(self, scores: Scores) -> None:
        running, costs = self._running, np.minimum(scores.costs, 1e30).astype(np.float64)
        temperature = boltzmann_temperature(self._temperature, max(self._iteration, 1))
        chance = acceptance_chance(costs - self.current_costs[running], temperature)
        accepted = chance > self._random.random(len(running))
        self.current[running[accepted]] = self._asked[accepted]
        self.current_costs[running[accepted]] = costs[accepted]
        step = self._step[running] * np.exp(_ADAPTATION * (accepted - _ACCEPTED_SHARE))
        self._step[running] = np.minimum(step, 1.0)

        better = costs <= self.best_costs[running]
        self.best[running[better]] = self._asked[better]
        self.best_costs[running[better]] = costs[better]
        gained = running[costs < self._to_beat[running]]
        self._to_beat[gained] = self.best_costs[gained] - self._tolerance
        self._gained_at[gained] = self._iteration
        self.evaluations[running] += 1

        self._running = running[self._iteration - self._gained_at[running] < self._patience]
        self._iteration += 1
        centres = self.current[self._running]
        moves = self._step[self._running, None] * self._random.standard_normal(centres.shape)
        self._asked = (centres + moves).clip(-1.0, 1.0).astype(np.float32)


def boltzmann_temperature(first: float, iteration: int) -> float:
    """Falls with the logarithm of the iteration, which counts from 1."""
    return first * math.log(2.0) / math.log(1.0 + iteration)


def acceptance_chance(rise: Array, temperature: float) -> Array:
    """Metropolis's rule: lines 8 and 13."""
    return np.asarray(np.exp(-np.clip(rise / temperature, 0.0, 700.0)))
