"""The sea plant against closed-form physics, one effect at a time."""

import math

import numpy as np
import pytest
from water_kit import STEP_S, drive, world_of

from flying import scenario_of
from limphome import InputError, load_vehicle
from limphome.model.state import euler_from_quaternion, rotated_to_ned
from limphome_hil.water import Effects, WaterKeys
from vehicles import random_vehicle, vehicle_from

G, MASS, ADDED, DRAG, FULL, LAG = 9.81, 12.0, 6.0, 20.0, 40.0, 0.2
HALF_LENGTH, HALF_HEIGHT, INERTIA = 0.23, 0.125, 0.5  # the hull is that of a 12 kg vehicle


def block(drag=DRAG, second=None, **body):
    """Neutral, alike on all axes, with one thruster that pushes ahead through its centre."""
    thruster = {
        "name": "screw", "position_m": [0, 0, 0], "direction": [1, 0, 0],
        "max_forward_n": FULL, "max_reverse_n": FULL, "time_constant_s": LAG,
    }  # fmt: skip
    keys = {
        "mass_kg": MASS,
        "inertia_kgm2": [INERTIA] * 3,
        "added_mass": [ADDED] * 3 + [0] * 3,
        "linear_drag": [drag] * 3 + [drag / 10] * 3,
    }
    others = [thruster | {"name": "second"} | second] if second else []
    return vehicle_from({"name": "block", "body": keys | body, "thruster": [thruster, *others]})


def velocity_ned(truth):
    return rotated_to_ned(truth.states[:, 3:7], truth.states[:, 7:10])


def test_ideal_water_is_what_the_first_release_flew():
    """The figures come from running that release."""
    heard = drive(
        "girona500", 10, [0.5, 0.3, 0.8, 0, 0.2], seed=7,
        world={"model_error": 0.2, "thrust_noise": 0.1, "current_mps": [0.1, 0, 0]},
        fault=[{"at_s": 2, "thruster": "sway", "kind": "intermittent"}],
        disturbance=[
            {"at_s": 1, "kind": "nav-spikes"}, {"at_s": 3, "kind": "push", "force_n": [1, 2, 3]},
        ],
    )  # fmt: skip
    assert heard.truth.states[-1, :3] == pytest.approx([2.7326292, 2.5355574, 5.0654541], abs=1e-6)
    assert heard.nav[-1, :3] == pytest.approx([2.7111263, 2.5337096, 5.06012], abs=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_with_its_effects_off_the_sea_agrees_with_the_ideal_plant(seed):
    vehicle = random_vehicle(seed, coupled=seed % 2, planar=seed == 4)
    commands = np.random.default_rng(seed).uniform(-0.6, 0.6, len(vehicle.thruster_names))
    world = {"model_error": 0.2, "current_mps": [0.2, -0.1, 0]}
    ideal, sea = (
        drive(vehicle, 3, commands, seed=seed, world=world | more).truth
        for more in ({}, {"thruster_offset_m": 1e-12})
    )
    assert sea.states == pytest.approx(ideal.states, abs=3e-3)
    assert sea.force_n == pytest.approx(ideal.force_n, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_any_vehicle_in_rough_water_moves_at_sane_speeds_and_repeats(seed):
    named = ("bluerov2", "bluerov2-heavy", "girona500", "otter")
    vehicle = load_vehicle(named[seed]) if seed < 4 else random_vehicle(seed, planar=seed % 4 == 0)
    table = np.random.default_rng(seed).uniform(-1, 1, (20, len(vehicle.thruster_names)))
    keys = {
        "world": {"water": "rough", "model_error": 0.3},
        "start": {"position_m": [0, 0, 0.5]},
        "disturbance": [{"at_s": 2, "kind": "wall"}, {"at_s": 9, "kind": "snag", "until_s": 14}],
    }
    first, again, other = (
        drive(vehicle, 20, lambda t: table[int(t)], seed=each, **keys) for each in (seed, seed, 99)
    )
    assert np.abs(first.truth.states[:, 7:10]).max() < 5
    assert np.isfinite(first.nav).all()
    assert np.array_equal(first.imu, again.imu)
    assert not np.allclose(first.truth.states, other.truth.states, atol=0.01)


@pytest.mark.parametrize("name", [name for name in Effects._fields if name != "swell_period_s"])
def test_each_effect_can_be_switched_off_alone(name):
    off = False if name in ("shaft_lag", "surface") else 0.0
    worlds = {"water": "coastal"}, {"water": "coastal", name: off}
    full, without = (world_of("bluerov2", world=world).effects for world in worlds)
    assert getattr(full, name)
    assert without == full._replace(**{name: 0.0})
    keys = {"start": {"position_m": [0, 0, 0]}, "step_s": 0.5}
    runs = [drive("bluerov2", 150, 0.4, world=world, **keys) for world in worlds]
    seen = [np.r_[run.nav.ravel(), run.nav_s, run.imu.ravel()] for run in runs]
    assert not np.array_equal(*seen)


def test_every_effect_has_a_key():
    assert set(WaterKeys.model_fields) == {"water", "tether", *Effects._fields}


def test_a_free_flyer_gets_errors_of_geometry_and_navigation_and_no_water():
    effects = world_of("astrobee", world={"water": "coastal"}).effects
    assert {name for name, size in effects._asdict().items() if size} == {
        "thruster_offset_m", "thruster_tilt_deg", "swell_period_s", "nav_smoothing_s",
        "nav_unstamped_delay_s", "nav_wander", "nav_drift_m", "gyro_bias_dps", "imu_offset_m",
        "accel_bias_mps2", "vibration_mps2",
    }  # fmt: skip
    at_rest = drive("astrobee", 10, world={"water": "coastal"}).truth.states
    assert at_rest[-1] == pytest.approx(at_rest[0])


def test_light_submersibles_have_a_tether_unless_the_scenario_says_otherwise():
    def has_tether(vehicle, **keys):
        return world_of(vehicle, world={"water": "coastal"} | keys).effects.tether_pull_n > 0

    assert [has_tether(name) for name in ("bluerov2", "girona500", "otter")] == [True, False, False]
    assert has_tether("girona500", tether=True)
    assert not has_tether("bluerov2", tether=False)


@pytest.mark.parametrize("depth_m", [1.0, 8.0])
def test_a_neutral_body_rides_the_orbits_of_linear_wave_theory(depth_m):
    """With hardly any drag, so that it is the pressure gradient that moves it."""
    keys = {"swell_height_m": 0.4, "swell_period_s": 6.0}
    world = world_of(block(drag=0.01), world=keys, start={"position_m": [0, 0, depth_m]})
    wave, omega = world.plant.waves[:1], 2 * math.pi / 6
    wave["amplitude_m"], wave["frequency_rps"], wave["number_per_m"] = 0.05, omega, omega**2 / G
    wave["north"], wave["east"] = 1, 0
    world.plant.waves = wave
    for _ in range(120):
        world.advance(STEP_S)
    orbit_mps = 0.05 * omega * math.exp(-(omega**2) / G * depth_m)
    assert np.ptp(velocity_ned(world.truth()), axis=0) / 2 == pytest.approx(
        [orbit_mps, 0, orbit_mps], rel=0.05
    )


def test_the_swell_has_its_significant_height_and_deep_waters_dispersion():
    waves = world_of(block(), world={"swell_height_m": 0.4, "swell_period_s": 5.0}).plant.waves
    assert 4 * math.sqrt((waves["amplitude_m"] ** 2).sum() / 2) == pytest.approx(0.4)
    assert waves["frequency_rps"] ** 2 == pytest.approx(G * waves["number_per_m"])
    assert 4.3 < 2 * math.pi / waves["frequency_rps"][waves["amplitude_m"].argmax()] < 5.7


def test_a_boat_stays_in_its_plane_while_its_sensors_rock_and_heave():
    world = {"swell_height_m": 0.4, "swell_period_s": 5.0, "nav_noise": 0.0}
    heard = drive("otter", 200, world=world, start={})
    assert not heard.truth.states[:, [2, 4, 5, 9, 10, 11]].any()
    assert 4 * heard.nav[:, 2].std() == pytest.approx(0.4, rel=0.2)
    tilt_deg = np.degrees(euler_from_quaternion(heard.nav[:, 3:7])[:, :2])
    assert 1 < np.linalg.norm(tilt_deg.std(axis=0)) < 6


def test_turbulence_has_its_size_and_lasts_for_seconds():
    truth = drive(block(), 2500, step_s=1.0, world={"turbulence_mps": 0.03}).truth
    flow_mps = velocity_ned(truth)
    assert flow_mps.std() == pytest.approx(0.03, rel=0.1)
    assert np.mean(flow_mps[8:] * flow_mps[:-8]) / flow_mps.var() == pytest.approx(0.42, abs=0.1)


def test_the_lag_acts_on_shaft_speed_and_thrust_goes_with_its_square():
    truth = drive(block(), 1, 1.0, step_s=0.01, world={"shaft_lag": True}).truth
    speed = 1 - np.exp(-(truth.time_s[:-1] + 0.005) / LAG)
    assert truth.force_n[:-1, 0] == pytest.approx(FULL * speed**2, abs=0.01)


def test_a_sensorless_motor_waits_at_each_reversal_and_at_times_for_longer():
    world = {"shaft_lag": True, "start_delay_s": 0.1}
    force_n = drive(block(), 300, lambda t: (-1) ** int(t + 1e-6), 0.01, world=world).truth.force_n
    waits_s = 0.01 * (force_n[:-1].reshape(300, 100) == 0).sum(axis=1)
    assert set(waits_s.round(2)) == {0.1, 0.3}
    assert np.mean(waits_s > 0.2) == pytest.approx(0.15, abs=0.06)


@pytest.mark.parametrize("command", [1.0, 0.5, -1.0])
def test_thrust_falls_with_inflow(command):
    """Drag balances F n (|n| - u / V) at the steady speed u."""
    truth = drive(block(), 15, command, world={"thrust_gone_at_mps": 3.5}).truth
    expected_mps = FULL * command * abs(command) / (DRAG + FULL * abs(command) / 3.5)
    assert truth.states[-1, 7] == pytest.approx(expected_mps, rel=1e-3)


def test_a_thruster_loses_force_in_the_jet_of_another():
    vehicle = block(second={"position_m": [-0.3, 0, 0]})
    ahead_n, astern_n = drive(vehicle, 3, 1.0, world={"wash_loss": 0.3}).truth.force_n[-2]
    assert astern_n < 0.85 * FULL < 0.95 * FULL < ahead_n
    alone_n = drive(vehicle, 3, [0.0, 1.0], world={"wash_loss": 0.3}).truth.force_n[-2, 1]
    assert alone_n == pytest.approx(FULL, rel=1e-3)


def test_a_propeller_twists_the_hull_and_spinning_it_up_conserves_angular_momentum():
    twisted = drive(block(), 5, 1.0, world={"propeller_torque_m": 0.01}).truth
    assert abs(twisted.states[-1, 10]) == pytest.approx(0.01 * FULL / (DRAG / 10), rel=1e-3)
    world = {"spin_up_kick_nms": 0.15, "shaft_lag": True}
    rate_rps = drive(block(drag=1e-6), 6, lambda t: 0.5 * (t < 3), world=world).truth.states[:, 10]
    assert INERTIA * abs(rate_rps[60]) == pytest.approx(0.15 * 0.5, rel=1e-3)
    assert rate_rps[-1] == pytest.approx(0, abs=1e-4)


def test_trim_and_a_tethers_drag_set_the_steady_speeds():
    rising = drive(block(), 10, world={"buoyancy_error": 0.01}).truth
    assert rising.states[-1, 9] == pytest.approx(-0.01 * MASS * G / DRAG, rel=1e-3)
    towing = drive(block(), 20, 1.0, world={"tether_drag_kg_per_m": 15.0}).truth
    steady_mps = (math.sqrt(DRAG**2 + 4 * 15 * FULL) - DRAG) / (2 * 15)
    assert np.linalg.norm(towing.states[-1, 7:10]) == pytest.approx(steady_mps, rel=0.02)


def test_it_floats_as_archimedes_says_and_its_propeller_draws_air():
    vehicle = block(buoyancy_n=1.25 * MASS * G, center_of_gravity_m=[0, 0, 0.1])
    keys = {"world": {"surface": True}, "start": {"position_m": [0, 0, 1]}}
    truth = drive(vehicle, 30, lambda t: 1.0 * (t > 29), **keys).truth
    assert truth.states[570, 2] == pytest.approx((2 / 1.25 - 1) * HALF_HEIGHT, abs=1e-3)
    assert 0.1 * FULL < truth.force_n[-2, 0] < 0.8 * FULL


def test_out_of_the_water_nothing_moves_until_it_is_dropped_in():
    heard = drive(
        block(), 4, 1.0, world={"surface": True}, start={"position_m": [0, 0, -3]},
        disturbance=[{"at_s": 0, "until_s": 3, "kind": "out-of-water"}],
    )  # fmt: skip
    assert heard.truth.states[60] == pytest.approx(heard.truth.states[0])
    assert heard.truth.force_n[:60].max() < 0.02 * FULL
    assert heard.imu[heard.imu_s < 3, 3:].mean(axis=0) == pytest.approx([0, 0, -G], abs=0.05)
    assert heard.truth.states[-1, 2] > -1


@pytest.mark.parametrize("push_n", [8.0, 30.0])
def test_the_seabed_bears_it_and_holds_with_coulombs_friction(push_n):
    events = [
        {"at_s": 0, "kind": "seabed", "depth_m": 5.5, "friction": 0.4},
        {"at_s": 0, "kind": "payload", "weight_n": 50},
        {"at_s": 3, "kind": "push", "force_n": [push_n, 0, 0]},
    ]
    last = drive(block(), 10, disturbance=events).truth.states[-1]
    assert last[2] == pytest.approx(5.5 - HALF_HEIGHT, abs=0.005)
    assert last[7] == pytest.approx(max(push_n - 0.4 * 50, 0) / DRAG, abs=0.005)


def test_a_wall_stops_it_and_turns_it_square():
    wall = {"at_s": 0, "kind": "wall", "position_m": [1, 0, 5], "friction": 0}
    start = {"position_m": [0, 0, 5], "heading_deg": 5}
    states = drive(block(), 15, 0.5, disturbance=[wall], start=start).truth.states
    assert states[-1, 0] == pytest.approx(1 - HALF_LENGTH, abs=0.005)
    assert euler_from_quaternion(states[-1, 3:7]) == pytest.approx([0, 0, 0], abs=0.01)


def test_a_boat_aground_is_held_until_it_floats_off():
    aground = {"at_s": 3, "until_s": 12, "kind": "grounding"}
    states = drive("otter", 16, 0.5, disturbance=[aground], start={}).truth.states
    assert (
        math.dist(states[60, :2], states[140, :2])
        < 0.5
        < math.dist(states[240, :2], states[-1, :2])
    )


def test_a_snagged_tether_is_a_spring_for_a_while():
    snag = {"at_s": 0, "until_s": 20, "kind": "snag"}
    states = drive(block(), 23, 1.0, disturbance=[snag]).truth.states
    # It is caught 2 m astern, and gives 0.3 m under full thrust.
    reach_m = math.dist(states[400, :3], [-2 - HALF_LENGTH, 0, 5])
    assert reach_m == pytest.approx(2.3 + HALF_LENGTH, abs=0.05)
    assert math.dist(states[-1, :3], states[400, :3]) > 3


def test_a_flood_grows_and_stays_and_weight_off_centre_trims_it():
    flood = {"at_s": 1, "until_s": 21, "kind": "flooding", "weight_n": 10}
    sinking_mps = drive(block(), 30, disturbance=[flood]).truth.states[:, 9]
    behind_s = (MASS + ADDED) / DRAG
    assert sinking_mps[220] == pytest.approx(0.5 * (10 - behind_s) / DRAG, rel=0.01)
    assert sinking_mps[-1] == pytest.approx(10 / DRAG, rel=1e-3)
    load = {"at_s": 0, "kind": "payload", "weight_n": 2, "place_m": [0.5, 0, 0]}
    last = drive(block(center_of_gravity_m=[0, 0, 0.05]), 30, disturbance=[load]).truth.states[-1]
    pitch_rad = -math.atan(2 * 0.5 / (MASS * G * 0.05))
    assert euler_from_quaternion(last[3:7])[1] == pytest.approx(pitch_rad, rel=0.01)


def test_fouling_fades_and_comes_back():
    weed = {
        "at_s": 5,
        "until_s": 25,
        "thruster": "screw",
        "kind": "weak",
        "gain": 0.2,
        "ramp_s": 10,
    }
    truth = drive(block(), 40, 1.0, fault=[weed]).truth
    lost = -truth.fault_effect_n[[20 * t for t in (4, 10, 20, 30, 36)], 0] / FULL
    assert lost == pytest.approx([0, 0.4, 0.8, 0.4, 0], abs=1e-6)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"world": {"water": "costal"}}, "coastal"),
        ({"world": {"swell_height": 1}}, "swell_height_m"),
        ({"world": {"turbulence_mps": -1}}, "turbulence_mps"),
        ({"disturbance": [{"at_s": 1, "kind": "flooding"}]}, "weight_n is missing"),
        ({"disturbance": [{"at_s": 1, "kind": "snag", "depth_m": 1}]}, "goes with kind 'seabed'"),
        ({"disturbance": [{"at_s": 1, "kind": "seabed"}]}, "Use 'grounding'"),
        ({"fault": [{"at_s": 1, "thruster": "port", "kind": "dead", "ramp_s": 1}]}, "'weak'"),
    ],
)
def test_mistakes_in_the_keys_are_named(keys, words):
    with pytest.raises(InputError, match=words):
        scenario_of("otter", **keys)
