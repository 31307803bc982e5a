"""Draws a campaign's runs. Each depends on the seed and its own number alone."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from limphome.arrays import Array
from limphome.errors import InputError
from limphome.model import scales
from limphome.model.vehicle import Vehicle
from limphome.survival.failures import other_faults
from limphome_hil.scenario import Scenario

FaultSet = Literal["dead", "other", "double", "all", "none"]
_RADIUS_IN_WAVES_M = 0.5


@dataclass(frozen=True)
class Conditions:
    faults: FaultSet = "dead"
    seed: int = 0
    duration_s: float = 180.0
    max_current_mps: float = 0.2
    stay_s: float | None = None  # a run ends so long after it arrives, if that is sooner


def draw_scenario(base: Scenario, conditions: Conditions, number: int) -> Scenario:
    """The base keeps its vehicle, start position, limits, planner, water and navigation."""
    random = np.random.default_rng([conditions.seed, number])
    dynamics = base.vehicle.dynamics
    start_m = np.array(base.file.start.position_m)
    goal_m = _draw_goal(base, start_m, random)
    way_rad, speed_mps = (
        random.uniform(0, 2 * math.pi),
        random.uniform(0, conditions.max_current_mps),
    )
    current_mps = (
        dynamics.in_fluid * speed_mps * np.array([math.cos(way_rad), math.sin(way_rad), 0])
    )
    # On the way, so that the failure matters.
    trip_s = min(scales.travel_time_s(dynamics, goal_m - start_m, 0.0), conditions.duration_s / 3)
    times_s = np.sort(random.uniform(0.1 * trip_s, trip_s, 2)).round(2).tolist()
    goal: dict[str, object] = {"position_m": goal_m.tolist()}
    if dynamics.in_fluid and base.file.world.water != "ideal":
        goal["radius_m"] = _RADIUS_IN_WAVES_M
    return base.changed(
        duration_s=conditions.duration_s,
        seed=int(random.integers(2**31)),
        start={"position_m": start_m.tolist(), "heading_deg": round(random.uniform(-180, 180), 1)},
        waypoint=[goal],
        home=goal,
        fault=_draw_faults(base.vehicle, conditions.faults, number, times_s, random),
        world=base.file.world.model_dump(exclude_unset=True)
        | {"current_mps": current_mps.round(4).tolist()},
    )


def _draw_goal(base: Scenario, start_m: Array, random: np.random.Generator) -> Array:
    dynamics = base.vehicle.dynamics
    waters = base.file.waters(dynamics.planar)
    nearest_m, farthest_m = (3.0, 20.0) if dynamics.in_fluid else (0.5, 2.0)
    for _ in range(1000):
        way = random.normal(size=3) * (1.0, 1.0, 0.3 if dynamics.in_fluid else 1.0) * waters.kept
        goal_m = start_m + random.uniform(nearest_m, farthest_m) * way / np.linalg.norm(way)
        is_submerged = not dynamics.is_submersible or goal_m[2] > 0.5
        if is_submerged and waters.clearance_m(goal_m) > nearest_m / 3:
            return np.asarray(goal_m.round(3))
    raise InputError(
        f"no goal {nearest_m:g} to {farthest_m:g} m from the start lies inside the limits. "
        "Widen the fence, or move the start."
    )


def _draw_faults(
    vehicle: Vehicle,
    faults: FaultSet,
    number: int,
    times_s: list[float],
    random: np.random.Generator,
) -> list[dict[str, Any]]:
    names = vehicle.thruster_names
    first = number % len(names)  # each thruster in turn
    if faults == "all":
        faults = ("dead", "other", "double")[int(random.integers(3))]
    if faults == "none":
        return []
    if faults == "other":
        choices = other_faults(vehicle, first)
        return [{"at_s": times_s[0], **choices[int(random.integers(len(choices)))].keys()}]
    others = [at for at in range(len(names)) if at != first and faults == "double"]
    chosen = [first, *random.permutation(others)[:1]]
    return [
        {"at_s": at_s, "thruster": names[at], "kind": "dead"}
        for at, at_s in zip(chosen, times_s, strict=False)
    ]
