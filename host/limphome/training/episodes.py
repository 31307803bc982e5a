"""A stage's episodes, with their noise: in the fast kernel to train, in the simulator to judge."""

from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32
from limphome.lanes import load, store
from limphome.model.equations import Motion, add3, add6, constrained, multiply, six_at, triple_at
from limphome.model.simulator import advance, machine_of
from limphome.model.state import STATE_SIZE
from limphome.planning.controller import Controller
from limphome.planning.rollouts import (
    HIGH_N,
    Flight,
    Policy,
    Problem,
    make_flight,
    usable_thrusters,
)
from limphome.training.fitness import Verdict, box_cost, judge
from limphome.training.task import PERIOD_S, Stage, Task, load_task

# At a nav_noise of 1: position, half angles, velocity and rates, three axes each.
_SIGMAS = np.repeat([0.02, np.radians(0.5) / 2, 0.01, np.radians(0.5)], 3)


class NoisyPolicy(NamedTuple):
    """Sees a noisy state and drives noisy thrusters. All lanes meet the same noise."""

    inner: Policy
    sensor_error: Array32  # (steps, 12)
    thrust_gain: Array32  # (steps, usable)

    def parameter_count(self) -> int:
        return self.inner.parameter_count()

    def demand(
        self, flight: Flight, parameters: Array32, step: int, motion: Motion, demand_n: Array32
    ) -> None:
        error = self.sensor_error[step]
        seen = (
            add3(motion[0], 1.0, triple_at(error, 0)),
            multiply(motion[1], (np.float32(1.0), error[3], error[4], error[5])),
            add6(motion[2], 1.0, six_at(error, 6)),
        )
        self.inner.demand(flight, parameters, step, constrained(flight.body, seen), demand_n)
        for at in range(len(demand_n)):
            force_n = min(load(demand_n, at), flight.thrusters.table[at, HIGH_N])
            store(demand_n, at, force_n * self.thrust_gain[step, at])


def _noise(task: Task, stage: Stage, random: np.random.Generator) -> tuple[Array, Array]:
    error = stage.nav_noise * _SIGMAS * random.standard_normal((stage.steps, 12))
    if task.dynamics.planar:
        error[:, [2, 3, 4, 8, 9, 10]] = 0.0
    gain = random.normal(1.0, stage.thrust_noise, (stage.steps, len(task.dynamics.lag_s)))
    return error, np.maximum(gain, 0.0)


def training_episode(task: Task, stage: Stage, random: np.random.Generator) -> Problem:
    dynamics = task.dynamics
    flight = make_flight(dynamics, task.start_of(stage), np.full(stage.steps, PERIOD_S))
    error, gain = _noise(task, stage, random)
    gain32 = np.ascontiguousarray(gain[:, usable_thrusters(dynamics)], np.float32)
    policy = NoisyPolicy(task.form.policy(flight), error.astype(np.float32), gain32)
    return Problem(flight, policy, box_cost(stage, task.file.limits))


class Episode(NamedTuple):
    time_s: Array
    states: Array
    force_n: Array  # (steps, thrusters)
    verdict: Verdict


def fly_task(
    task: Task | str,
    controller: Controller,
    *,
    nav_noise: float = 0.0,
    thrust_noise: float = 0.0,
    seed: int = 0,
) -> Episode:
    """The last stage in the accurate simulator, by the paper's rules; with no noise by default."""
    task = load_task(task).changed(nav_noise=nav_noise, thrust_noise=thrust_noise)
    stage = task.file.stage[-1]
    error, gain = _noise(task, stage, np.random.default_rng(seed))
    dynamics, output = task.dynamics, controller.output
    machine, period_s = machine_of(dynamics), np.array([PERIOD_S])
    states = np.empty((stage.steps + 1, STATE_SIZE))
    states[0] = task.start_of(stage)
    force_n, lagged_n = np.zeros_like(gain), np.zeros(gain.shape[1])
    for step in range(stage.steps):
        seen = _seen(states[step], error[step]) if stage.nav_noise else states[step]
        demand_n = output.force_n(seen, step * PERIOD_S) * gain[step]
        force_n[step] = demand_n.clip(dynamics.force_low_n, dynamics.force_high_n)
        advance(machine, states[step : step + 2], lagged_n, force_n[step : step + 1], period_s)
    time_s = np.linspace(0.0, PERIOD_S * stage.steps, stage.steps + 1)
    return Episode(time_s, states, force_n, judge(time_s, states, stage.box, task.file.limits))


def _seen(state: Array, error: Array) -> Array:
    attitude = multiply.py_func(state[3:7], (1.0, *error[3:6]))  # type: ignore[attr-defined]
    return np.concatenate((state[:3] + error[:3], attitude, state[7:] + error[6:]))
