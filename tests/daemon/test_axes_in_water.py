"""Field case W6 and its kind: real water and failed thrusters are no frame error."""

import re

import numpy as np
import pytest
from station_kit import Lockstep

from flying import fly, said, scenario_of
from limphome import load_vehicle
from limphome.board.status import BoardStatus
from limphome.daemon.checks.frames import FrameCheck
from limphome.daemon.navigation.frames import swap_ned_and_enu
from limphome.daemon.vetting import Vetting
from limphome.estimation.measurements import Measurements, NavSample
from limphome.events import Event
from limphome.model.state import make_state

VERDICT = Event(0.0, "diagnosis", "sway is reversed.", "sway", "reversed", 0.99)


def trip(vehicle, duration_s, **world):
    depth_m = 3.0 * load_vehicle(vehicle).dynamics.is_submersible
    return {
        "start": {"position_m": [0, 0, depth_m], "heading_deg": 70},
        "waypoint": [{"position_m": [north, east, depth_m]} for north, east in ((2, 8), (-9, 2))],
        "duration_s": duration_s,
        "world": {"water": "coastal", "model_error": 0.2} | world,
    }


def of_navigation(flown):
    return [event.text for event in flown.events if event.topic == "navigation"]


@pytest.mark.parametrize("water", ["coastal", "rough"])
@pytest.mark.parametrize("seed", [1, 2])
def test_w6_a_boat_in_swell(water, seed):
    _, flown = fly("otter", seed=seed, **trip("otter", 30, water=water, imu=seed == 1))
    assert of_navigation(flown) == said(flown, "Disarm") == []


@pytest.mark.parametrize(
    ("vehicle", "turn_deg", "world", "duration_s"),
    [
        ("bluerov2-heavy", 30, {}, 35),
        ("girona500", -30, {"imu": False}, 35),
        pytest.param("bluerov2", 30, {"dead_reckoning": True}, 150, marks=pytest.mark.slow),
    ],
)
def test_w6_a_turned_dvl_is_named_once(vehicle, turn_deg, world, duration_s):
    _, flown = fly(vehicle, **trip(vehicle, duration_s, dvl_turn_deg=turn_deg, **world))
    (text,) = of_navigation(flown)
    assert said(flown, "Disarm") == []
    angle, side = re.match(r"The DVL seems to be mounted (\d+)° to (\w+)", text).groups()
    assert int(angle) == pytest.approx(30, abs=8)
    assert side == ("starboard" if turn_deg > 0 else "port")


def test_a_dvl_that_points_to_starboard_sees_headway_as_going_to_port():
    check = FrameCheck(load_vehicle("girona500"))
    velocity = 0.5 * np.cos(np.pi / 6), -0.5 * np.sin(np.pi / 6), 0, 0, 0, 0
    for time_s in np.arange(0, 30, 0.1):
        state = make_state((0.5 * time_s, 0, 5), velocity=velocity)
        check.observe(time_s, Measurements([NavSample(time_s, state)]), [0.0] * 5)
    assert (check.error, "30° to starboard" in check.mounting) == ("", True)


@pytest.mark.parametrize(
    ("vehicle", "reversed_at"),
    [("otter", (0,)), ("otter", (0, 1)), ("girona500", (3, 4)), ("bluerov2", (4, 5))],
)
def test_reversed_thrusters_are_no_frame_error(vehicle, reversed_at):
    names = load_vehicle(vehicle).thruster_names
    fault = [{"at_s": 0, "thruster": names[at], "kind": "reversed"} for at in reversed_at]
    _, flown = fly(vehicle, fault=fault, **trip(vehicle, 15, imu=False))
    assert said(flown, "error") == []


@pytest.mark.parametrize("vehicle", ["bluerov2", "bluerov2-heavy"])
def test_a_real_frame_error_still_shows_in_coastal_water(vehicle):
    bench = Lockstep(scenario_of(vehicle, **trip(vehicle, 60)), bend=swap_ned_and_enu)
    bench.ask("arm")
    bench.run(15.0)
    assert "navigation.frame" in bench.station.vetting.frames.error
    assert (bench.armed, bench.told("diagnosis")) == (False, [])


def board(is_armed=True):
    return BoardStatus(True, is_armed, "", False, (0.2,) * 5, True, ())


def test_without_doubt_even_the_first_verdict_is_told_at_once():
    assert Vetting(load_vehicle("girona500")).vet(0.0, [], board(), [VERDICT]) == [VERDICT]


@pytest.mark.parametrize(
    ("time_s", "is_armed", "is_in_doubt"), [(8.1, True, True), (2, False, True), (2, True, False)]
)
def test_in_doubt_a_verdict_waits_but_is_never_lost(time_s, is_armed, is_in_doubt):
    vetting = Vetting(load_vehicle("girona500"))
    vetting.frames.is_in_doubt = True
    states = "sound", "sound", "reversed", "sound", "untested"
    assert vetting.vet(0.0, [], board(), [VERDICT]) == []
    assert vetting.states(states) == ("sound", "sound", "suspect", "sound", "untested")
    vetting.frames.is_in_doubt = is_in_doubt
    told, *caveats = vetting.vet(time_s, [], board(is_armed), [])
    assert told == VERDICT
    assert ["navigation.frame" in each.text for each in caveats] == [True] * is_in_doubt
    assert vetting.states(states) == states


def test_checks_that_the_motion_never_settles_give_up():
    check, state = FrameCheck(load_vehicle("girona500")), make_state((0, 0, 5))
    for time_s in np.arange(0, 620, 0.5):
        assert not check.is_over or time_s > 599
        check.observe(time_s, Measurements([NavSample(time_s, state)]), [0.2] * 5)
    assert (check.is_over, check.error) == (True, "")
