"""What the bench flies, and how it judges the end."""

import pytest

from flying import fly, scenario_of
from limphome.daemon.station import Station
from limphome_hil.baselines import PidAutopilot
from limphome_hil.flight import fly_scenario
from limphome_hil.rig import open_rig

TRIP = {
    "duration_s": 20,
    "start": {"position_m": [0, 0, 5]},
    "waypoint": [{"position_m": [3, 0, 5]}, {"position_m": [3, 3, 5]}],
    "home": {"position_m": [0, 0, 4]},
}
SLIGHT_FAULT = [{"at_s": 1, "thruster": "front-left", "kind": "weak", "gain": 0.95}]


def fly_pid(meddle=lambda route: None, **keys):
    scenario = scenario_of("bluerov2-heavy", **TRIP | keys)
    autopilot = PidAutopilot(scenario.changed(fault=[]), reallocates=False)
    meddle(autopilot.route)
    with open_rig(scenario.vehicle.wiring, in_process=True) as rig:
        return fly_scenario(scenario, autopilot, rig)


def test_home_is_a_right_place_to_end_only_after_a_fault():
    assert fly_pid().arrived
    needless = fly_pid(lambda route: route.go_home())
    assert (needless.arrived, needless.goal_ned_m.tolist()) == (False, [3, 3, 5])
    needed = fly_pid(lambda route: route.go_home(), fault=SLIGHT_FAULT)
    assert (needed.arrived, needed.goal_ned_m.tolist()) == (True, [0, 0, 4])


def test_a_waypoint_that_was_left_out_is_noticed():
    flown = fly_pid(lambda route: route.go_to(route.mission.waypoint[-1]))
    assert flown.distance_m[-1] < 0.2
    assert not flown.arrived


def test_believing_that_it_is_there_is_not_enough():
    flown = fly_pid(disturbance=[{"at_s": 1, "kind": "position-jump", "offset_m": [0.6, 0, 0]}])
    assert flown.distance_m[-1] == pytest.approx(0.6, abs=0.1)
    assert not flown.arrived


def test_our_autopilot_flies_behind_the_station_with_every_sensor(monkeypatch):
    heard, step = [], Station.step

    def overhear(station, time_s, measured, *rest):
        heard.append(measured)
        return step(station, time_s, measured, *rest)

    monkeypatch.setattr(Station, "step", overhear)
    world = {"water": "coastal", "nav_delay_s": 1.0}
    _, flown = fly("girona500", **TRIP | {"duration_s": 5, "world": world})
    assert flown.events[0][:3] == (0.0, "board", "Armed.")
    assert sum(len(each.nav) for each in heard[-40:]) == 20
    assert sum(len(each.imu) for each in heard[-40:]) == 100
