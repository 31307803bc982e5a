"""Flies a scenario, given as keys, with the real autopilot and firmware logic in this process."""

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
