"""Runs any optimizer on any problem, within a budget that the caller owns."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from limphome.arrays import Array32
from limphome.planning.rollouts import Scores


class Optimizer(Protocol):
    """Minimises over the box from -1 to 1, a population at a time. It knows nothing of vehicles."""

    @property
    def needs_residuals(self) -> bool:
        """Whether the scores for the population just asked for must carry residuals."""

    @property
    def finished(self) -> bool: ...

    def ask(self) -> Array32:
        """(population, parameters)."""

    def tell(self, scores: Scores) -> None: ...


Objective = Callable[[Array32, bool], Scores]


class Search:
    """Can be stopped after any round, and resumed; it always has the best so far."""

    def __init__(self, optimizer: Optimizer, objective: Objective) -> None:
        self.optimizer = optimizer
        self._objective = objective
        self.best = np.empty(0, np.float32)
        self.best_cost = np.inf
        self.evaluations = 0

    def step(self) -> None:
        population = self.optimizer.ask()
        scores = self._objective(population, self.optimizer.needs_residuals)
        self.evaluations += len(population)
        winner = scores.costs.argmin()
        if scores.costs[winner] < self.best_cost or not self.best.size:
            self.best, self.best_cost = population[winner].copy(), float(scores.costs[winner])
        self.optimizer.tell(scores)

    def run(self, evaluations: float, in_time: Callable[[], bool] = lambda: True) -> None:
        """At least one round; then on until finished, out of time, or past this many in all."""
        while not self.optimizer.finished:
            self.step()
            if self.evaluations >= evaluations or not in_time():
                return
