"""Simulated navigation: sampled, noisy, late, and now and then wrong."""

import math
from collections import deque

import numpy as np

from limphome.arrays import Array
from limphome.estimation.measurements import NavSample
from limphome.health.prediction import correct
from limphome.model.state import LINEAR, POSITION
from limphome_hil.scenario import ScenarioFile

_SIGMA = np.repeat([0.02, math.radians(0.5), 0.01, math.radians(0.5)], 3)
_SPIKE_CHANCE, _SPIKE_SIGMAS = 0.05, 40.0


class Sensors:
    """A sample is stamped with the time at which it was true, as MAVLink and ROS stamp theirs."""

    def __init__(self, file: ScenarioFile, random: np.random.Generator) -> None:
        self._world, self._disturbances, self._random = file.world, file.disturbance, random
        self._due_s = 0.0
        self._on_the_way: deque[NavSample] = deque()

    def is_due(self, time_s: float) -> bool:
        return time_s >= self._due_s - 1e-6

    def measure(self, time_s: float, true_state: Array) -> None:
        period_s = 1.0 / self._world.nav_rate_hz
        self._due_s = max(self._due_s + period_s, time_s)
        noise = self._world.nav_noise * _SIGMA * self._random.normal(size=12)
        active = [each for each in self._disturbances if each.active_at(time_s)]
        kinds = [each.kind for each in active]
        if "nav-spikes" in kinds and self._random.random() < _SPIKE_CHANCE:
            spiked = self._random.integers(12)
            noise[spiked] += _SPIKE_SIGMAS * _SIGMA[spiked] * self._random.normal()
        state = true_state.copy()
        correct(state, noise)
        for each in active:
            if each.offset_m:
                state[POSITION] += each.offset_m
            if each.kind == "velocity-zeros":
                state[LINEAR] = np.nan if each.flagged else 0.0
        if "nav-dropout" not in kinds:
            self._on_the_way.append(NavSample(time_s, state))

    def arrivals(self, time_s: float) -> list[NavSample]:
        waiting, arrived = self._on_the_way, []
        while waiting and waiting[0].time_s + self._world.nav_delay_s <= time_s + 1e-6:
            arrived.append(waiting.popleft())
        return arrived
