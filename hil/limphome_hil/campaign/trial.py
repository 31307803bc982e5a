"""One run of a campaign, and how it is judged."""

import math
from typing import Literal, NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.autopilot.supervisor import Autopilot, Steering
from limphome.model.state import LINEAR, POSITION
from limphome.planning.allocation import full_allocator
from limphome.survival.failures import Failure, ThrusterFault, crippled
from limphome_hil.baselines import PidAutopilot
from limphome_hil.campaign.draws import Conditions, draw_scenario
from limphome_hil.flight import Flown, fly_scenario
from limphome_hil.rig import open_rig
from limphome_hil.scenario import Scenario

Method = Literal["limphome", "fixed-mixer", "re-allocation"]
METHODS: tuple[Method, ...] = ("limphome", "fixed-mixer", "re-allocation")
HOLDS_FOR_S = 10.0


class Tolerance(NamedTuple):
    """How near to its goal a run must come, and stay."""

    arrives_m: float
    holds_m: float


# Waves move a vehicle by more than ideal water's tolerance. A free-flyer has none to allow for.
IN_CALM, IN_REAL_WATER = Tolerance(0.2, 0.3), Tolerance(0.5, 0.5)
UNDERACTUATED_IN_REAL_WATER = Tolerance(1.0, 1.0)


class Outcome(NamedTuple):
    run: int
    method: str
    success: bool
    arrival_s: float  # NaN if it never did
    hold_distance_m: float  # the worst of the last seconds
    broken_limit: str
    diagnoses: str
    blamed_wrongly: bool


def failure_of(scenario: Scenario) -> Failure:
    faults = [
        ThrusterFault(each.thruster, each.kind, each.force_n or 0.0) for each in scenario.file.fault
    ]
    return tuple(sorted(faults, key=lambda fault: scenario.vehicle.thruster_index(fault.thruster)))


def is_underactuated(scenario: Scenario) -> bool:
    """Once all of its faults have happened."""
    return full_allocator(crippled(scenario.vehicle, failure_of(scenario))) is None


def tolerance_of(scenario: Scenario) -> Tolerance:
    if scenario.file.world.water == "ideal" or not scenario.vehicle.dynamics.in_fluid:
        return IN_CALM
    return UNDERACTUATED_IN_REAL_WATER if is_underactuated(scenario) else IN_REAL_WATER


class _Stay:
    """Ends a run a fixed time after it first arrives with all of its faults.

    What it does meanwhile has no bearing on the end, so the last seconds are a fair sample.
    """

    def __init__(self, scenario: Scenario, stay_s: float) -> None:
        self._goal_m = scenario.file.waypoint[-1].position_m
        self._axes = 2 if scenario.vehicle.dynamics.planar else 3
        self._within_m, self._stay_s = tolerance_of(scenario).arrives_m, stay_s
        self._from_s = max((fault.at_s for fault in scenario.file.fault), default=0.0)
        self._ends_s = math.inf

    def is_over(self, time_s: float, state: Array) -> bool:
        is_there = math.dist(state[: self._axes], self._goal_m[: self._axes]) <= self._within_m
        if is_there and time_s >= self._from_s:
            self._ends_s = min(self._ends_s, time_s + self._stay_s)
        return time_s >= self._ends_s


def run_trial(base: Scenario, conditions: Conditions, run: int, method: Method) -> Outcome:
    """With the real autopilot, link and firmware logic, all in this process."""
    scenario = draw_scenario(base, conditions, run)
    file = scenario.file
    autopilot: Steering
    if method == "limphome":
        autopilot = Autopilot(scenario.vehicle, file.mission(), file.planner, seed=file.seed)
    else:
        autopilot = PidAutopilot(scenario, reallocates=method == "re-allocation")
    wiring = scenario.vehicle.wiring
    with open_rig(wiring, in_process=True, link_faults=file.link_fault, seed=file.seed) as rig:
        until = _Stay(scenario, conditions.stay_s).is_over if conditions.stay_s else None
        return judge(scenario, fly_scenario(scenario, autopilot, rig, until=until), run, method)


def judge(scenario: Scenario, flown: Flown, run: int = 0, method: str = "limphome") -> Outcome:
    time_s, distance_m = flown.truth.time_s, flown.distance_m
    tolerance = tolerance_of(scenario)
    there_s = time_s[distance_m <= tolerance.arrives_m]
    hold_m = float(distance_m[time_s >= time_s[-1] - HOLDS_FOR_S].max())
    broken = _broken_limit(scenario, flown)
    failed = {fault.thruster for fault in scenario.file.fault}
    return Outcome(
        run=run,
        method=method,
        success=bool(len(there_s) and hold_m <= tolerance.holds_m and not broken),
        arrival_s=float(there_s[0]) if len(there_s) else math.nan,
        hold_distance_m=round(hold_m, 3),
        broken_limit=broken,
        diagnoses="; ".join(
            f"{e.thruster or 'all'} {e.kind} at {e.time_s:.1f} s" for e in flown.diagnoses
        ),
        blamed_wrongly=any(event.thruster not in failed for event in flown.diagnoses),
    )


def _broken_limit(scenario: Scenario, flown: Flown) -> str:
    limits, states = scenario.file.limits, flown.truth.states
    upright = 1.0 - 2.0 * (states[:, 4] ** 2 + states[:, 5] ** 2)
    if upright.min() < math.cos(math.radians(limits.max_tilt_deg or 180.0)) - 1e-9:
        return "tilt"
    if np.linalg.norm(states[:, LINEAR], axis=1).max() > (limits.max_speed_mps or math.inf):
        return "speed"
    waters = scenario.file.waters(scenario.vehicle.dynamics.planar)
    if not waters.is_open and any(waters.clearance_m(p) < 0 for p in states[::4, POSITION]):
        return "boundary"
    return ""
