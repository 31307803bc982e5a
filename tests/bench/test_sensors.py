"""The simulated navigation, depth sensor and IMU, against the truth that they were given."""

import math

import numpy as np
import pytest
from test_water import G, block, velocity_ned
from water_kit import drive

from limphome.model.state import euler_from_quaternion, rotated_to_ned

EXACT = {"nav_noise": 0.0, "gyro_bias_dps": 0.0, "accel_bias_mps2": 0.0, "vibration_mps2": 0.0}
SPINNING = {"position_m": [0, 0, 5], "rates_dps": [0, 0, 90]}


@pytest.mark.parametrize("water", ["ideal", "coastal"])
@pytest.mark.parametrize("vehicle", ["bluerov2", "girona500", "otter", "astrobee"])
def test_the_imu_adds_up_to_the_change_in_velocity(vehicle, water):
    world = EXACT | {"water": water, "imu_offset_m": 0.0, "nav_unstamped_delay_s": 0.0}
    world |= {"imu_rate_hz": 100}
    if vehicle == "otter":  # whose truth leaves out the rocking
        world |= {"swell_height_m": 0.0, "turbulence_mps": 0.0}
    heard = drive(vehicle, 4, lambda t: 0.3 * math.sin(t), step_s=0.01, world=world)
    felt_mps2 = rotated_to_ned(heard.true_at(heard.imu_s)[:, 3:7], heard.imu[:, 3:])
    gained_mps = 0.01 * (felt_mps2[1:] + np.array([0, 0, G * (vehicle != "astrobee")])).sum(axis=0)
    assert gained_mps == pytest.approx(velocity_ned(heard.truth)[-1], abs=0.005)
    assert heard.imu[:, :3] == pytest.approx(heard.true_at(heard.imu_s)[:, 10:])


def test_an_imu_and_a_dvl_off_centre_feel_the_turn():
    world = EXACT | {"imu_offset_m": 0.2, "dvl_offset_m": 0.2}
    heard = drive(block(drag=1e-9), 1, world=world, start=SPINNING)
    rate_rps = math.pi / 2
    assert 0 < math.hypot(*heard.imu[-1, 3:5]) <= 0.2 * rate_rps**2
    assert 0 < math.hypot(*heard.nav[-1, 7:9]) <= 0.2 * rate_rps
    assert (heard.imu[-1, 5], heard.nav[-1, 9]) == pytest.approx((-G, 0))


def test_the_imu_has_its_rate_bias_and_vibration_and_can_be_left_out():
    world = {"gyro_bias_dps": 2.0, "vibration_mps2": 0.5, "shaft_lag": True}
    heard = drive(block(), 60, lambda t: 0.8 * (t > 20), world=world)
    assert len(heard.imu) == pytest.approx(50 * 60, abs=2)
    for gyro_rps in heard.imu[:, :3], heard.nav[:, 10:]:
        assert np.linalg.norm(np.degrees(gyro_rps.mean(axis=0))) == pytest.approx(2, abs=0.1)
    assert heard.imu[:900, 5].std() < 0.03 < 0.4 < heard.imu[-900:, 5].std() < 0.6
    without = drive(block(), 60, lambda t: 0.8 * (t > 20), world=world | {"imu": False})
    assert not len(without.imu)
    assert np.array_equal(without.nav, heard.nav)


def test_velocity_is_smoothed_and_its_stamp_is_late():
    world = EXACT | {"nav_smoothing_s": 0.3, "nav_unstamped_delay_s": 0.15, "shaft_lag": True}
    heard = drive(block(drag=1e-9), 8, 0.3, world=world)
    stamp_s, state = heard.nav_s[-1], heard.nav[-1]
    assert state[0] == pytest.approx(heard.true_at(stamp_s - 0.15)[0])
    # A first-order filter follows a ramp by its time constant.
    assert state[7] == pytest.approx(heard.true_at(stamp_s - 0.45)[7], abs=0.002)


def test_errors_last_for_seconds_and_drift_grows_with_the_root_of_time():
    north_m = drive(block(), 3000, step_s=1.0, world={"nav_wander": 5.0}).nav[:, 0]
    assert north_m.std() == pytest.approx(0.2, rel=0.2)
    assert 0.2 < np.mean(north_m[3:] * north_m[:-3]) / north_m.var() < 0.45
    world = EXACT | {"nav_drift_m": 0.5}
    drifted_m = drive(block(), 12000, step_s=60.0, world=world).nav[:, :3]
    assert np.diff(drifted_m[:, :2], axis=0).std() == pytest.approx(0.5, rel=0.15)
    assert drifted_m[:, 2] == pytest.approx(5)


def test_the_compass_is_pulled_only_while_current_flows():
    world = EXACT | {"compass_pull_deg": 10.0}
    pulls_deg = []
    for heading_deg in 0, 90:
        start = {"position_m": [0, 0, 5], "heading_deg": heading_deg}
        heard = drive(block(), 20, lambda t: 1.0 * (t > 5), world=world, start=start)
        error_deg = np.degrees(euler_from_quaternion(heard.nav[:, 3:7])[:, 2]) - heading_deg
        assert error_deg[:49] == pytest.approx(0, abs=1e-9)
        pulls_deg.append(error_deg[-1])
    assert math.hypot(*pulls_deg) == pytest.approx(10, rel=0.01)


@pytest.mark.parametrize("dead_reckoning", [False, True])
def test_a_turned_dvl_turns_the_velocity_and_any_position_summed_from_it(dead_reckoning):
    world = EXACT | {"dvl_turn_deg": 30.0, "dead_reckoning": dead_reckoning}
    last = drive(block(), 10, 0.5, world=world).nav[-1]
    assert math.degrees(math.atan2(last[8], last[7])) == pytest.approx(-30)
    assert math.degrees(math.atan2(last[1], last[0])) == pytest.approx(-30 * dead_reckoning)


@pytest.mark.parametrize("kind", ["position-absent", "position-freeze"])
def test_without_position_depth_attitude_and_the_imu_carry_on(kind):
    events = [
        {"at_s": 2, "until_s": 5, "kind": kind},
        {"at_s": 0, "kind": "payload", "weight_n": 5},
    ]
    heard = drive(block(), 6, 0.5, world=EXACT, disturbance=events)
    lost, true = (heard.nav_s > 1.99) & (heard.nav_s < 4.99), heard.true_at(heard.nav_s)
    gone, kept = [0, 1, 7, 8, 9], [2, 3, 4, 5, 6, 10, 11, 12]
    held = true[lost][0, gone] if kind == "position-freeze" else np.full(5, np.nan)
    assert heard.nav[lost][:, gone] == pytest.approx(np.tile(held, (30, 1)), nan_ok=True)
    assert heard.nav[:, kept] == pytest.approx(true[:, kept])
    assert heard.nav[~lost] == pytest.approx(true[~lost])
    assert np.diff(heard.imu_s).max() < 0.021


def test_a_dropout_silences_every_sensor():
    heard = drive(block(), 6, disturbance=[{"at_s": 2, "until_s": 5, "kind": "nav-dropout"}])
    assert np.diff(heard.imu_s).max() > 2.9 < np.diff(heard.nav_s).max()


def test_depth_comes_from_pressure_so_a_body_that_rides_the_swell_reads_it_steady():
    world = EXACT | {"swell_height_m": 0.5, "swell_period_s": 8.0}
    heard = drive(block(), 100, world=world, start={"position_m": [0, 0, 2]})
    assert heard.nav[200:, 2].std() < 0.2 * heard.truth.states[400:, 2].std()
