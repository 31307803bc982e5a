"""One run of a campaign, and how it is judged."""

import math
from typing import Literal, NamedTuple

import numpy as np

from limphome.autopilot.supervisor import Autopilot, Steering
from limphome.model.state import LINEAR, POSITION
from limphome_hil.baselines import PidAutopilot
from limphome_hil.campaign.draws import Conditions, draw_scenario
from limphome_hil.flight import Flown, fly_scenario
from limphome_hil.rig import open_rig
from limphome_hil.scenario import Scenario

Method = Literal["limphome", "fixed-mixer", "re-allocation"]
METHODS: tuple[Method, ...] = ("limphome", "fixed-mixer", "re-allocation")
ARRIVES_WITHIN_M, HOLDS_WITHIN_M, HOLDS_FOR_S = 0.2, 0.3, 10.0


class Outcome(NamedTuple):
    run: int
    method: str
    success: bool
    arrival_s: float  # NaN if it never did
    hold_distance_m: float  # the worst of the last seconds
    broken_limit: str
    diagnoses: str
    blamed_wrongly: bool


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
        return judge(scenario, fly_scenario(scenario, autopilot, rig), run, method)


def judge(scenario: Scenario, flown: Flown, run: int = 0, method: str = "limphome") -> Outcome:
    time_s, distance_m = flown.truth.time_s, flown.distance_m
    there_s = time_s[distance_m <= ARRIVES_WITHIN_M]
    hold_m = float(distance_m[time_s >= time_s[-1] - HOLDS_FOR_S].max())
    broken = _broken_limit(scenario, flown)
    failed = {fault.thruster for fault in scenario.file.fault}
    return Outcome(
        run=run,
        method=method,
        success=bool(len(there_s) and hold_m <= HOLDS_WITHIN_M and not broken),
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
