"""Incremental evolution: ESP through a task's stages, each seeded with the last one's best."""

from dataclasses import dataclass, field

import numpy as np

from limphome.arrays import Array32
from limphome.lanes import LANES
from limphome.planning.controller import Controller
from limphome.planning.esp import Esp
from limphome.planning.rollouts import Problem
from limphome.training.episodes import training_episode
from limphome.training.task import PERIOD_S, Stage, Task


@dataclass
class Curve:
    """The learning curve, one entry a generation. Costs compare only within a stage."""

    stage: list[int] = field(default_factory=list)
    best_cost: list[float] = field(default_factory=list)
    mean_cost: list[float] = field(default_factory=list)


class Trainer:
    """All of its state follows from the task, the seed, `esp` and `curve`."""

    def __init__(self, task: Task, seed: int) -> None:
        self.task, self.seed = task, seed
        self.curve = Curve()
        self._stage_ends = np.cumsum([stage.generations for stage in task.file.stage])
        self._episodes: dict[int, list[Problem]] = {}
        units = task.file.hidden_units
        size = self._episodes_of(0)[0].policy.parameter_count() // units
        self.esp = Esp(units, size, np.random.default_rng(seed))

    @property
    def generation(self) -> int:
        return len(self.curve.stage)

    @property
    def finished(self) -> bool:
        return self.generation >= self.task.generations

    def step(self) -> None:
        """One generation."""
        place = int(np.searchsorted(self._stage_ends, self.generation, side="right"))
        if self.generation and place != self.curve.stage[-1]:
            self.esp.seed(self.esp.best)
        episodes, networks = self._episodes_of(place), self.esp.ask()
        if self.esp.best_cost == np.inf:  # the seed itself competes, so no stage loses ground
            networks[0] = self.esp.best
        costs = episodes[self.generation % len(episodes)].score(networks).costs
        self.esp.breed(costs, *_champion(networks, costs, episodes))
        self.curve.stage.append(place)
        self.curve.best_cost.append(self.esp.best_cost)
        self.curve.mean_cost.append(float(costs.mean()))

    def controller(self, made_by: str = "") -> Controller:
        """The best network so far."""
        task = self.task
        best = self.esp.best.copy()
        return Controller(task.vehicle, task.dynamics, task.form, best, PERIOD_S, None, made_by)

    def runners_up(self, count: int) -> Array32:
        """The best of one more generation, on all of the last stage's episodes."""
        networks, episodes = self.esp.ask(), self._episodes_of(len(self._stage_ends) - 1)
        costs = np.sum([episode.score(networks).costs for episode in episodes], axis=0)
        return np.asarray(networks[costs.argsort(kind="stable")[:count]])

    @property
    def stage(self) -> Stage:
        """That of the latest generation."""
        return self.task.file.stage[self.curve.stage[-1] if self.generation else 0]

    def _episodes_of(self, place: int) -> list[Problem]:
        if place not in self._episodes:
            stage, random = (
                self.task.file.stage[place],
                np.random.default_rng([self.seed, place, 1]),
            )
            episodes = [training_episode(self.task, stage, random) for _ in range(stage.episodes)]
            self._episodes = {place: episodes}
        return self._episodes[place]


def _champion(networks: Array32, costs: Array32, episodes: list[Problem]) -> tuple[Array32, float]:
    """With noise, one episode's winner may be lucky: the leaders fly all of them."""
    if len(episodes) > 1:
        networks = networks[np.union1d(costs.argsort()[: LANES - 1], [0])]
        costs = np.mean([episode.score(networks).costs for episode in episodes], axis=0)
    return networks[costs.argmin()], float(costs.min())
