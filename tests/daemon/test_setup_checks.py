"""Field cases S1 to S3, and that a sound vehicle is left alone."""

import numpy as np
import pytest
from station_kit import Lockstep, scenario_of

from limphome import LimphomeError, load_vehicle
from limphome.daemon.checks.frames import FrameCheck
from limphome.daemon.checks.pulses import PulseTest
from limphome.daemon.navigation.frames import swap_ned_and_enu
from limphome.estimation.measurements import Measurements, NavSample
from limphome.model.state import (
    ANGULAR,
    ATTITUDE,
    LINEAR,
    make_state,
    rotated_to_body,
    rotated_to_ned,
)

ROUGH = {"model_error": 0.2, "current_mps": [0.06, 0.08, 0], "nav_delay_s": 0.1}
VEHICLES = ["girona500", "bluerov2-heavy"]
EAST = {"start": {"heading_deg": 90, "position_m": [0, 0, 5]}}


def pulsed(vehicle, seed=1, world=ROUGH, **options):
    scenario = scenario_of(vehicle, world=world, seed=seed)
    test = PulseTest(scenario.vehicle)
    bench = Lockstep(scenario, test, **options)
    bench.link.arm()
    bench.run(test.lasts_s + 1)
    assert test.is_over
    assert not bench.armed
    return test


def named(test):
    return {(mistake.kind, *mistake.thrusters) for mistake in test.mistakes()}


def miswired(reversed_at, swapped):
    def rewire(commands):
        first, second = swapped
        commands[first], commands[second] = commands[second], commands[first]
        commands[reversed_at] *= -1
        return commands

    return rewire


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_sound_wiring_passes(vehicle):
    assert named(pulsed(vehicle)) == set()


@pytest.mark.parametrize(
    ("vehicle", "reversed_at", "swapped"),
    [
        ("girona500", 2, (0, 1)),
        ("girona500", 3, (3, 4)),
        ("bluerov2-heavy", 1, (4, 6)),
        ("bluerov2-heavy", 7, (0, 3)),
    ],
)
def test_s1_a_reversed_thruster_and_two_swapped_channels(vehicle, reversed_at, swapped):
    names = scenario_of(vehicle).vehicle.thruster_names
    assert named(pulsed(vehicle, rewire=miswired(reversed_at, swapped))) == {
        ("reversed", names[reversed_at]),
        ("swapped", *(names[at] for at in swapped)),
    }


def test_a_channel_that_moves_nothing_is_named():
    test = pulsed("girona500", rewire=lambda commands: [*commands[:2], 0.0, *commands[3:]])
    assert named(test) == {("unclear", "sway")}


def test_pulses_lost_in_noise_name_no_mistake():
    random = np.random.default_rng(1)
    noisy = replacing(LINEAR, lambda state: state[LINEAR] + random.normal(0, 0.2, 3))
    assert named(pulsed("girona500", bend=noisy)) == {("unclear",)}


def test_pulsing_stops_when_navigation_does():
    test = pulsed("girona500", bend=lambda state: None)
    assert "Navigation" in test.failure


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_s2_pulsing_tells_a_frame_error_from_reversed_thrusters(vehicle):
    assert named(pulsed(vehicle, bend=swap_ned_and_enu)) == {("frame",)}


@pytest.mark.parametrize("vehicle", VEHICLES)
def test_s2_under_way_it_disarms_and_blames_no_thruster(vehicle):
    bench = Lockstep(scenario_of(vehicle, world=ROUGH), bend=swap_ned_and_enu, rearm_attempts=3)
    bench.ask("arm")
    bench.run(12.0)
    assert bench.run(3.0) == 0
    assert bench.told("diagnosis") == []
    with pytest.raises(LimphomeError, match=r"Frame error.*navigation\.frame"):
        bench.ask("arm")


def test_s2_on_a_boat_a_frame_error_and_a_swap_look_alike_and_both_are_named():
    (mistake,) = pulsed("otter", bend=swap_ned_and_enu).mistakes()
    assert mistake.kind == "swapped"
    assert "navigation.frame" in mistake.text


def replacing(part, value_of):
    def bend(state):
        state[part] = value_of(state)
        return state

    return bend


@pytest.mark.parametrize(
    ("bend", "words"),
    [
        (replacing(LINEAR, lambda s: rotated_to_ned(s[ATTITUDE], s[LINEAR])), "is in world axes"),
        (replacing(LINEAR, lambda s: rotated_to_body(s[ATTITUDE], s[LINEAR])), "is in body axes"),
    ],
)
def test_s3_velocity_in_the_wrong_axes_is_flagged(bend, words):
    waypoint = [{"position_m": [0, 20, 5]}]
    bench = Lockstep(scenario_of("girona500", waypoint=waypoint, world=ROUGH, **EAST), bend=bend)
    bench.ask("arm")
    bench.run(12.0)
    assert words in bench.told("navigation")[-1]
    assert bench.told("diagnosis") == []
    assert not bench.armed


def circling(bend, position_noise_m=0.02):
    """A level circle at 0.5 m/s and 0.3 rad/s while sinking, as navigation would report it."""
    check, random = FrameCheck(load_vehicle("girona500")), np.random.default_rng(1)
    for time_s in np.arange(0, 60, 0.1):
        yaw = 0.3 * time_s
        place_m = np.array([np.sin(yaw) / 0.6, -np.cos(yaw) / 0.6, 0.2 * time_s])
        place_m += random.normal(0, position_noise_m, 3)
        state = make_state(place_m, (0, 0, yaw), (0.5, 0, 0.2, 0, 0, 0.3))
        check.observe(time_s, Measurements([NavSample(time_s, bend(state))]), [0.0] * 5)
    return check.error


@pytest.mark.parametrize(
    ("part", "value_of", "words"),
    [
        (ANGULAR, lambda state: np.radians(state[ANGULAR]), "too small"),
        (ANGULAR, lambda state: np.degrees(state[ANGULAR]), "too large"),
        (ANGULAR, lambda state: state[ANGULAR] * (1, -1, -1), "pitch and yaw have the wrong sign"),
        (LINEAR, lambda state: state[LINEAR] * (1, -1, -1), "sway and heave have the wrong sign"),
        (slice(3), lambda state: state[[1, 0, 2]] * (1, 1, -1), "position's axes are swapped"),
    ],
)
def test_other_mixed_axes_and_units_are_named(part, value_of, words):
    assert words in circling(replacing(part, value_of))


@pytest.mark.parametrize("noise_m", [0.02, 0.2, 2.0])
def test_a_noisy_position_is_no_frame_error(noise_m):
    assert circling(lambda state: state, noise_m) == ""


@pytest.mark.parametrize("vehicle", VEHICLES)
@pytest.mark.parametrize("kind", ["reversed", "dead"])
def test_one_bad_thruster_from_the_start_is_no_frame_error(vehicle, kind):
    name = scenario_of(vehicle).vehicle.thruster_names[0]
    fault = [{"at_s": 0, "thruster": name, "kind": kind}]
    bench = Lockstep(scenario_of(vehicle, world=ROUGH, fault=fault, **EAST))
    bench.ask("arm")
    bench.run(15.0)
    assert bench.armed
    assert any(name in text for text in bench.told("diagnosis"))


@pytest.mark.parametrize("vehicle", ["bluerov2", *VEHICLES])
def test_pulsing_works_in_a_pool(vehicle):
    names, pool = scenario_of(vehicle).vehicle.thruster_names, {"water": "pool", "model_error": 0.2}
    assert named(pulsed(vehicle, world=pool)) == set()
    assert named(pulsed(vehicle, world=pool, rewire=miswired(2, (0, 1)))) == {
        ("reversed", names[2]),
        ("swapped", *names[:2]),
    }
