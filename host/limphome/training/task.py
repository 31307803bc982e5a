"""A training task's file: a vehicle, where it starts, and stages of rising difficulty.

The goal is the origin, with heading 0. The last stage is the task itself.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.files import (
    AnyCase,
    FileTable,
    NonNegative,
    Number,
    Positive,
    Vector3,
    blaming,
    check_table,
    find_file,
    load_toml,
)
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.state import make_state
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.forms import InputScales, PolicyForm, network_form
from limphome.planning.rollouts import usable_thrusters

BUNDLED_TASKS = Path(__file__).parents[1] / "tasks"
PERIOD_S = 0.1  # the paper's 10 Hz
_NOISY_EPISODES = 4
_ZERO = 0.0, 0.0, 0.0


class Start(FileTable):
    position_m: Vector3 = _ZERO
    heading_deg: Number = 0.0
    velocity_mps: Vector3 = _ZERO  # in body axes
    rates_dps: Vector3 = _ZERO

    def state(self) -> Array:
        velocity = np.r_[self.velocity_mps, np.radians(self.rates_dps)]
        return make_state(self.position_m, (0.0, 0.0, math.radians(self.heading_deg)), velocity)


class Limits(FileTable):
    """Passing one ends the episode, with a fitness of 0."""

    position_m: Positive = 1e6  # from the goal, along each axis
    speed_mps: Positive = 1e6
    rate_dps: Positive = 1e6


class Box(FileTable):
    position_m: Positive  # from the goal, along each axis
    heading_deg: Annotated[float, Field(strict=True, gt=0, le=180)] = 180.0
    rate_dps: Positive = 1e6


class Stage(FileTable):
    box: Box
    duration_s: Annotated[float, Field(strict=True, ge=PERIOD_S, le=3600)]
    generations: Annotated[int, Field(strict=True, ge=1, le=1_000_000)]
    # "steps" is the paper's count of steps inside the box. "nearness" also rewards coming closer.
    fitness: Annotated[Literal["steps", "nearness"], AnyCase] = "steps"
    coast_s: Positive = 20.0  # for "nearness": a speed counts as the way it drifts in this time
    start: Start | None = None  # default: the task's
    episodes: Annotated[int, Field(strict=True, ge=1, le=64)] = 1  # each with noise of its own
    nav_noise: NonNegative = 0.0  # scales the same sigmas as a scenario's key
    thrust_noise: Annotated[float, Field(strict=True, ge=0, le=1)] = 0.0  # share of force

    @property
    def steps(self) -> int:
        return round(self.duration_s / PERIOD_S)


class TaskFile(FileTable):
    vehicle: str
    failed: tuple[str, ...] = ()
    hidden_units: Annotated[int, Field(strict=True, ge=1, le=200)] = 20
    start: Start = Start()
    limits: Limits = Limits()
    inputs: InputScales | None = None
    stage: Annotated[tuple[Stage, ...], Field(min_length=1, max_length=100)]


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    file: TaskFile
    vehicle: Vehicle

    @property
    def dynamics(self) -> Dynamics:
        return self.vehicle.without(self.file.failed)

    @property
    def generations(self) -> int:
        return sum(stage.generations for stage in self.file.stage)

    @property
    def form(self) -> PolicyForm:
        return network_form(self.file.inputs or self._natural_scales(), self.file.hidden_units)

    def start_of(self, stage: Stage) -> Array:
        return (stage.start or self.file.start).state()

    def changed(
        self,
        generations: int | None = None,
        nav_noise: float | None = None,
        thrust_noise: float | None = None,
    ) -> "Task":
        """With this many generations in all, shared as before, and this noise in every stage."""
        stages = [stage.model_dump() for stage in self.file.stage]
        if generations is not None:
            if generations < len(stages):
                raise InputError(f"the task has {len(stages)} stages. Give as many generations.")
            shares = np.cumsum([stage["generations"] for stage in stages]) / self.generations
            ends = np.round(shares * (generations - len(stages)))
            for stage, count in zip(stages, np.diff(ends, prepend=0), strict=True):
                stage["generations"] = 1 + int(count)
        for key, noise in (("nav_noise", nav_noise), ("thrust_noise", thrust_noise)):
            for stage in stages if noise is not None else ():
                stage[key] = noise
                stage["episodes"] = max(stage["episodes"], _NOISY_EPISODES if noise else 1)
        return replace(self, file=check_table(self.file.model_dump() | {"stage": stages}, TaskFile))

    def _natural_scales(self) -> InputScales:
        reach_m = 2.0 * self.file.stage[-1].box.position_m
        trip_s = scales.travel_time_s(self.dynamics, np.array([reach_m, 0.0, 0.0]), turn_rad=0.0)
        return InputScales(position_m=reach_m, speed_mps=reach_m / max(trip_s, 1.0))


def load_task(task: Task | str | Path) -> Task:
    """A bundled task by name, or a task file."""
    if isinstance(task, Task):
        return task
    path = find_file(task, BUNDLED_TASKS, "task")
    file = load_toml(path, TaskFile)
    with blaming(path):
        with blaming("vehicle"):
            loaded = Task(path.stem, file, load_vehicle(file.vehicle, path.parent))
        with blaming("failed"):
            if not len(usable_thrusters(loaded.dynamics)):
                raise InputError("no thruster is left to train. Name fewer.")
        for start in (file.start, *(stage.start for stage in file.stage if stage.start)):
            _check_start(start, file.limits, loaded.dynamics.planar)
    return loaded


def _check_start(start: Start, limits: Limits, planar: bool) -> None:
    if planar and any((start.position_m[2], start.velocity_mps[2], *start.rates_dps[:2])):
        raise InputError("start: this vehicle is planar. Give no depth, heave, roll or pitch.")
    if (
        max(map(abs, start.position_m)) > limits.position_m
        or math.hypot(*start.velocity_mps) > limits.speed_mps
        or math.hypot(*start.rates_dps) > limits.rate_dps
    ):
        raise InputError("start: it is past the limits, so every episode would fail. Widen them.")
