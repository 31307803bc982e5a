"""The PSA paper's fitness and ending conditions (its section 4.3), as costs for the kernel."""

import math
from typing import NamedTuple

import numpy as np

from limphome.arrays import Array, Array32, Flags
from limphome.compiled import inlined
from limphome.lanes import Real, any_lane, below, choose, load, store
from limphome.model.equations import Motion, Triple
from limphome.model.state import ANGULAR, ATTITUDE, LINEAR, POSITION
from limphome.planning.rollouts import Flight
from limphome.training.task import Box, Limits, Stage

# Places in BoxCost.bounds. An angle is held as the sine of its half, as in a quaternion.
_BOX_M, _BOX_SINE, _BOX_RPS, _ROOM_M, _TOP_MPS, _TOP_RPS, _COAST_S = range(7)
_FAILED, _TOTAL = 0, 1  # rows of memory
_HEADING_WEIGHT = 0.3
_FAILED_MISS = 30.0


@inlined
def _squared(x: Triple) -> Real:
    return x[0] * x[0] + x[1] * x[1] + x[2] * x[2]


class BoxCost(NamedTuple):
    """The share of steps outside the box; 1 for an episode that passes a limit.

    With `by_nearness`, it is instead a mean distance from rest in the box, with late steps
    counting most. The count alone is flat: it gives no hint to a network that has not got there.
    """

    bounds: Array32
    by_nearness: bool

    def residual_count(self) -> int:
        return 1

    def observe(
        self,
        flight: Flight,
        step: int,
        motion: Motion,
        demand_n: Array32,
        residuals: Array32,
        memory: Array32,
    ) -> bool:
        position, attitude, velocity = motion
        bounds, steps = self.bounds, len(flight.step_s)
        farthest_m = max(max(abs(position[0]), abs(position[1])), abs(position[2]))
        speed2, rate2, sine2 = (
            _squared(velocity[:3]),
            _squared(velocity[3:]),
            _squared(attitude[1:]),
        )
        allowed = (
            below(farthest_m, bounds[_ROOM_M])
            * below(speed2, bounds[_TOP_MPS] ** 2)
            * below(rate2, bounds[_TOP_RPS] ** 2)
        )
        failed = max(load(memory, _FAILED), 1.0 - allowed)
        store(memory, _FAILED, failed)
        goes_on = any_lane(1.0 - failed)
        if self.by_nearness:
            drift2 = (_squared(position) + speed2 * bounds[_COAST_S] ** 2) * bounds[_BOX_M] ** -2
            turn2 = (sine2 + 0.25 * rate2) * bounds[_BOX_SINE] ** -2
            miss = math.sqrt(math.sqrt(drift2)) + _HEADING_WEIGHT * math.sqrt(math.sqrt(turn2))
            until = step + 1 if goes_on else steps
            weight = (until * until - step * step) / (steps * steps)
            total = load(memory, _TOTAL) + weight * choose(failed, _FAILED_MISS, miss)
            cost = total
        else:
            total = load(memory, _TOTAL) + (
                below(farthest_m, bounds[_BOX_M])
                * below(sine2, bounds[_BOX_SINE] ** 2)
                * below(rate2, bounds[_BOX_RPS] ** 2)
            )
            cost = choose(failed, 1.0, (steps - total) * (1.0 / steps))
        store(memory, _TOTAL, total)
        if step == steps - 1 or not goes_on:
            store(residuals, 0, math.sqrt(cost))
        return bool(goes_on)


def box_cost(stage: Stage, limits: Limits) -> BoxCost:
    box = stage.box
    bounds = (
        box.position_m, _half_sine(box), math.radians(box.rate_dps),
        limits.position_m, limits.speed_mps, math.radians(limits.rate_dps), stage.coast_s,
    )  # fmt: skip
    return BoxCost(np.array(bounds, np.float32), stage.fitness == "nearness")


def _half_sine(box: Box) -> float:
    return math.sin(math.radians(box.heading_deg) / 2) if box.heading_deg < 180 else 1.001


class Verdict(NamedTuple):
    """An episode, judged by the paper's rules."""

    fitness: int  # steps inside the box; 0 if a limit was passed
    steps: int
    settled_s: float | None  # from when it is inside to the end
    settled_share: float = 1.0  # of the episode, before it settled

    @property
    def solved(self) -> bool:
        """Inside for good, and for at least half of the episode: drifting in late is no answer."""
        return self.settled_s is not None and self.settled_share <= 0.5

    @property
    def text(self) -> str:
        count = f"{self.fitness} of {self.steps} steps"
        if self.settled_s is None:
            return f"does not end in the box ({count} count)"
        late = "" if self.solved else ", which is too late"
        return f"is in the box from {self.settled_s:g} s on{late} ({count})"


def inside_box(states: Array, box: Box) -> Flags:
    return np.asarray(
        (np.abs(states[:, POSITION]).max(axis=1) < box.position_m)
        & (np.linalg.norm(states[:, ATTITUDE][:, 1:], axis=1) < _half_sine(box))
        & (np.linalg.norm(states[:, ANGULAR], axis=1) < math.radians(box.rate_dps))
    )


def judge(time_s: Array, states: Array, box: Box, limits: Limits) -> Verdict:
    """For the states of a whole episode, the start included."""
    steps = len(states) - 1
    if (
        np.abs(states[:, POSITION]).max() > limits.position_m
        or np.linalg.norm(states[:, LINEAR], axis=1).max() > limits.speed_mps
        or np.linalg.norm(states[:, ANGULAR], axis=1).max() > math.radians(limits.rate_dps)
    ):
        return Verdict(0, steps, None)
    inside = inside_box(states, box)
    fitness = int(inside[1:].sum())
    if not inside[-1]:
        return Verdict(fitness, steps, None)
    settled = int(np.flatnonzero(~inside).max(initial=-1)) + 1
    return Verdict(fitness, steps, round(float(time_s[settled]), 6), settled / steps)
