"""Failures that people who run thrusters have reported, flown through the whole loop."""

import numpy as np
import pytest

from flying import fly, said, verdicts
from limphome import load_vehicle
from limphome.estimation import prediction
from vehicles import changed_vehicle

WORLD = {"model_error": 0.2, "current_mps": [0.06, 0.08, 0]}
UNDER_WAY = {
    "start": {"position_m": [0, 0, 5]},
    "waypoint": [{"position_m": [60, 0, 5]}],
    "world": WORLD,
}
BOTH = pytest.mark.parametrize("name", ["girona500", "bluerov2-heavy"])
DRIVER = {"girona500": "surge-port", "bluerov2-heavy": "rear-left"}


def failing(name, kind, duration_s=20, at_s=10, **keys):
    fault = {"at_s": at_s, "thruster": DRIVER[name], "kind": kind, **keys}
    return fly(name, **UNDER_WAY, duration_s=duration_s, fault=[fault])


def disturbed(name, duration_s=30, **keys):
    return fly(name, **UNDER_WAY, duration_s=duration_s, disturbance=[{"at_s": 10, **keys}])


@BOTH
@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("dead", {}),
        ("weak", {"gain": 0.5}),
        ("reversed", {}),
        ("stuck", {"force_n": -15}),
        ("reverse-only", {}),
        ("intermittent", {}),
        ("intermittent", {"reverses": True}),  # D1
    ],
)
def test_each_kind_is_named_soon_and_then_rightly(name, kind, keys):
    _, flown = failing(name, kind, duration_s=45, **keys)
    assert {thruster for thruster, _ in verdicts(flown)} == {DRIVER[name]}
    first, last = flown.diagnoses[0], flown.diagnoses[-1]
    assert 10 < first.time_s < (30 if kind == "weak" else 22)
    # One that comes and goes within a slow vehicle's test is read as its average.
    assert last.kind == kind or (name, kind, keys) == ("girona500", "intermittent", {})
    assert first.confidence > 0.9
    assert DRIVER[name] in last.text


def test_an_idle_thruster_is_named_once_it_is_needed():
    fault = {"at_s": 0, "thruster": "sway", "kind": "forward-only"}
    waypoints = [{"position_m": [5, 0, 5], "arrival_speed_mps": 0}, {"position_m": [5, -1.4, 5]}]
    keys = {"start": UNDER_WAY["start"], "waypoint": waypoints, "fault": [fault]}
    _, flown = fly("girona500", duration_s=55, **keys)
    assert verdicts(flown)[-1] == ("sway", "forward-only")


def test_a_second_fault_is_named_after_the_first():
    faults = [
        {"at_s": 8, "thruster": "rear-left", "kind": "dead"},
        {"at_s": 20, "thruster": "vertical-front-left", "kind": "stuck", "force_n": 25},
    ]
    _, flown = fly("bluerov2-heavy", **UNDER_WAY, duration_s=32, fault=faults)
    assert dict(verdicts(flown)) == {"rear-left": "dead", "vertical-front-left": "stuck"}


def test_two_that_die_at_once_are_not_taken_for_a_power_loss():
    faults = [
        {"at_s": 10, "thruster": f"surge-{side}", "kind": "dead"} for side in ("port", "starboard")
    ]
    _, flown = fly("girona500", **UNDER_WAY, duration_s=45, fault=faults)
    assert dict(verdicts(flown)) == {"surge-port": "dead", "surge-starboard": "dead"}


@BOTH
def test_d1_an_erratic_thruster_is_left_out(name):
    autopilot, flown = failing(name, "intermittent", duration_s=40, reverses=True)
    index = autopilot.vehicle.thruster_index(DRIVER[name])
    assert np.abs(flown.truth.force_n[flown.truth.time_s > 30, index]).max() < 1e-3


@BOTH
def test_d2_a_slow_starter_gets_one_verdict_and_drag_is_unharmed(name):
    sound, _ = fly(name, **UNDER_WAY, duration_s=10)
    autopilot, flown = failing(name, "slow-start", duration_s=45)
    assert verdicts(flown) == [(DRIVER[name], "dead")]
    before, after = (each.estimator.dynamics().quadratic_drag[0, 0] for each in (sound, autopilot))
    assert after == pytest.approx(before, rel=0.25)


def test_d3_plans_still_use_the_reverse_of_a_reverse_only_thruster():
    fault = {"at_s": 8, "thruster": "surge-port", "kind": "reverse-only"}
    _, flown = fly(
        "girona500", **UNDER_WAY, duration_s=50, fault=[fault], home={"position_m": [-6, 0, 5]}
    )
    assert verdicts(flown)[-1] == ("surge-port", "reverse-only")
    assert flown.truth.force_n[flown.truth.time_s > 15, 0].min() < -0.65 * 36.26  # beyond any test
    assert flown.arrived


@BOTH
def test_d4_a_dead_bus_is_one_power_fault_and_nothing_restarts(name):
    autopilot, flown = disturbed(name, duration_s=70, kind="power-loss", until_s=60)
    assert verdicts(flown) == [(None, "power")]
    assert all(each.in_service for each in autopilot.monitor.thrusters)
    assert np.abs(flown.truth.force_n[flown.truth.time_s > 15]).max() < 1e-3


def test_d4_the_kill_switch_condemns_no_thruster_and_nothing_restarts():
    vehicle = changed_vehicle(load_vehicle("girona500"), board={"kill_switch_pin": 22})
    _, flown = disturbed(vehicle, kind="kill-switch", until_s=14)
    assert {thruster for thruster, _ in verdicts(flown)} <= {None}
    assert said(flown, "Disarmed") == [pytest.approx(10.1, abs=0.11)]
    assert np.abs(flown.truth.force_n[flown.truth.time_s > 13]).max() < 1e-3


@BOTH
def test_d5_a_thruster_that_returns_is_tested_and_readmitted_once(name):
    autopilot, flown = failing(name, "dead", duration_s=70, until_s=20)
    assert verdicts(flown)[-1] == (DRIVER[name], "dead")
    assert len(said(flown, "back in service")) == 1
    assert all(each.in_service for each in autopilot.monitor.thrusters)


@BOTH
@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "battery-sag", "until_s": 25},  # D6
        {"kind": "battery-sag"},
        {"kind": "current", "current_mps": [-0.1, -0.05, 0]},  # D7
        {"kind": "velocity-zeros", "until_s": 15},  # D8
        {"kind": "velocity-zeros", "until_s": 15, "flagged": True},
        {"kind": "nav-spikes"},
    ],
    ids=lambda keys: "-".join(map(str, keys.values())),
)
def test_d6_to_d8_no_thruster_is_blamed(name, keys):
    _, flown = disturbed(name, **keys)
    assert verdicts(flown) == []
    assert np.abs(flown.truth.states[:, 1]).max() < 1.0  # a test of sway moves it off its line


@BOTH
def test_d9_an_outage_pauses_identification_and_a_jump_causes_no_lurch(name):
    learned = {}

    def note(autopilot, time_s):
        if belief := autopilot.estimator.belief:
            learned[round(time_s)] = belief.unknowns[prediction.MASS : prediction.START_LOSS].copy()

    spells = [
        {"at_s": 10, "until_s": 40, "kind": "nav-dropout"},
        {"at_s": 30, "kind": "position-jump", "offset_m": [3, -2, 0]},
    ]
    _, flown = fly(name, each_cycle=note, duration_s=70, world=WORLD, disturbance=spells)
    time_s, force_n = flown.truth.time_s, np.abs(flown.truth.force_n).max(axis=1)
    assert (learned[11] == learned[39]).all()
    assert force_n[(time_s > 14) & (time_s < 40)].max() < 1e-3
    assert force_n[time_s < 40.3][-5:].max() < 0.2 * 36
    assert verdicts(flown) == []
    assert flown.truth.states[-1, :2] == pytest.approx([-3, 2], abs=0.15)


def with_telemetry():
    return changed_vehicle(
        load_vehicle("girona500"), {"output": "dshot300"}, board={"telemetry_pin": 17}
    )


def test_d10_silent_escs_raise_no_alarm():
    world = WORLD | {"silent_escs": ["surge-port", "sway"]}
    assert verdicts(fly(with_telemetry(), **UNDER_WAY | {"world": world}, duration_s=20)[1]) == []


def test_telemetry_names_a_stall_sooner_than_noisy_navigation_can():
    keys = UNDER_WAY | {"world": WORLD | {"nav_noise": 25, "nav_rate_hz": 2}, "duration_s": 24}
    keys["fault"] = [{"at_s": 20, "thruster": "surge-port", "kind": "dead"}]
    assert not [event for event in fly("girona500", **keys)[1].diagnoses if event.time_s < 21.6]
    first = fly(with_telemetry(), **keys)[1].diagnoses[0]
    assert (first.thruster, first.kind, first.time_s < 21.6) == ("surge-port", "dead", True)


def test_test_signals_are_announced_and_spare_a_locked_out_thruster():
    def lock_out_at_20_s(autopilot, time_s):
        if 20 <= time_s < 20.04:
            autopilot.monitor.lock_out(0, True)

    fault = {"at_s": 10, "thruster": "surge-port", "kind": "dead"}
    _, flown = fly(
        "girona500", each_cycle=lock_out_at_20_s, **UNDER_WAY, duration_s=50, fault=[fault]
    )
    assert said(flown, "Testing surge-port")[0] <= flown.diagnoses[0].time_s < 20
    assert not flown.truth.commands[flown.truth.time_s > 20.6, 0].any()


@BOTH
def test_slow_late_navigation_still_names_the_thruster_and_gets_home(name):
    keys = UNDER_WAY | {"world": WORLD | {"nav_rate_hz": 2, "nav_delay_s": 0.2}, "duration_s": 60}
    fault = {"at_s": 10, "thruster": DRIVER[name], "kind": "dead"}
    _, flown = fly(name, **keys, fault=[fault], home={"position_m": [0, 0, 3]})
    assert dict(verdicts(flown)) == {DRIVER[name]: "dead"}
    assert flown.arrived
