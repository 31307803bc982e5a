"""Flies a scenario, given as keys, with the real autopilot and firmware logic in this process."""

import numpy as np

from limphome import load_vehicle
from limphome.autopilot.supervisor import Autopilot
from limphome.files import check_table
from limphome_hil.flight import fly_scenario
from limphome_hil.rig import open_rig
from limphome_hil.scenario import Scenario, ScenarioFile


def scenario_of(vehicle, **keys):
    file = check_table({"vehicle": "given"} | keys, ScenarioFile)
    return Scenario("test", file, load_vehicle(vehicle))


def fly(vehicle, prepare=lambda autopilot: None, each_cycle=lambda autopilot, time_s: None, **keys):
    scenario = scenario_of(vehicle, **keys)
    autopilot = Autopilot(scenario.vehicle, scenario.file.mission(), seed=scenario.file.seed)
    prepare(autopilot)
    with open_rig(scenario.vehicle.wiring, in_process=True) as rig:
        flown = fly_scenario(scenario, autopilot, rig, progress=lambda t: each_cycle(autopilot, t))
    return autopilot, flown


def verdicts(flown):
    return [(event.thruster, event.kind) for event in flown.diagnoses]


def said(flown, words):
    return [event.time_s for event in flown.events if words in event.text]


def tilt_deg(flown):
    states = flown.truth.states
    return np.degrees(np.arccos((1 - 2 * (states[:, 4] ** 2 + states[:, 5] ** 2)).clip(-1, 1)))


def _last_shares(vehicle, flown, last_s):
    time_s, full_n = flown.truth.time_s, load_vehicle(vehicle).dynamics.force_high_n
    return flown.truth.force_n[time_s > time_s[-1] - last_s] / full_n


def effort(vehicle, flown, last_s):
    """The root mean square of the true thrust, as a share of full."""
    return np.sqrt((_last_shares(vehicle, flown, last_s) ** 2).mean())


def reversals_per_s(vehicle, flown, last_s):
    """Of each thruster's true force, on average."""
    signs = [np.sign(each[np.abs(each) > 5e-4]) for each in _last_shares(vehicle, flown, last_s).T]
    return np.mean([np.count_nonzero(np.diff(each)) for each in signs]) / last_s
