"""The parts under passive diagnosis, each against what physics or algebra says."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import limphome
from limphome.diagnosis import motion
from limphome.diagnosis import thrust_history as versions
from limphome.diagnosis.motion import MotionRows, Stream
from limphome.diagnosis.regression import Regression
from limphome.diagnosis.response import DEMAND, EXPECTED, GAIN, RESIDUAL, VARIANCE, Response
from limphome.diagnosis.suspicion import ALERT, PATIENT, Suspicion
from limphome.diagnosis.thrust_history import ThrustHistory
from limphome.estimation.measurements import ImuSample, Measurements, NavSample

HEAVY = limphome.load_vehicle("bluerov2-heavy").dynamics
GRAVITY_MPS2 = 9.81
SEEDS = st.integers(0, 2**31)
VECTORS = st.tuples(*[st.floats(-2, 2)] * 3).map(np.array)


def level(time_s, velocity_mps, position_m=(0.0, 0.0, 5.0)):
    return NavSample(time_s, np.r_[position_m, 1.0, 0, 0, 0, velocity_mps, 0, 0, 0])


@given(VECTORS)
def test_navigation_gives_the_acceleration_from_velocity_or_else_from_position(change_mps2):
    for has_velocity in (True, False):
        rows, taken = MotionRows(GRAVITY_MPS2), []
        for time_s in np.arange(5) / 10:
            velocity_mps = 1 + change_mps2 * time_s if has_velocity else np.full(3, np.nan)
            sample = level(time_s, velocity_mps, time_s + change_mps2 * time_s**2 / 2)
            taken += rows.take(Measurements([sample]))
        assert taken[-1].values[:3] == pytest.approx(change_mps2, abs=1e-9)


@given(VECTORS)
@settings(max_examples=20)
def test_an_accelerometer_gives_it_less_gravity_and_needs_no_position(change_mps2):
    rows, taken, unknown = MotionRows(GRAVITY_MPS2), [], np.full(3, np.nan)
    for time_s in np.arange(20) / 20:
        felt = ImuSample(time_s, np.zeros(3), change_mps2 - (0, 0, GRAVITY_MPS2))
        taken += rows.take(Measurements([level(time_s, unknown, unknown)], [felt]))
    assert rows.stream is Stream.IMU
    assert taken[-1].values[:3] == pytest.approx(change_mps2, abs=1e-9)
    assert not taken[-1].values[motion.HAS_VELOCITY]


def test_no_row_spans_a_gap_or_goes_back_in_time():
    rows = MotionRows(GRAVITY_MPS2)
    taken = rows.take(Measurements([level(at_s, np.ones(3)) for at_s in (0, 0.1, 0.05, 9, 9.1)]))
    assert [row[:2] for row in taken] == [(0, 0.1), (9, 9.1)]


@given(st.floats(-30, 30), st.sampled_from([0.04, 0.05, 0.1, 0.25]))
@settings(max_examples=30)
def test_a_step_of_demand_loses_one_lag_of_impulse_at_any_rate(force_n, period_s):
    history = ThrustHistory(HEAVY)
    for step in range(round(7 / period_s)):
        history.applied(step * period_s, np.full(8, force_n * (step * period_s > 1.001)))
    during, settled = history.during(np.array([1.0, 6.0]), np.array([6.0, 6.5]))[..., 0]
    assert 5 * during[versions.PROMPT] == pytest.approx(5 * force_n, abs=1e-6)
    assert 5 * during[versions.FILED] == pytest.approx((5 - HEAVY.lag_s[0]) * force_n, abs=1e-6)
    assert settled[: versions.SHAFT] == pytest.approx(force_n, abs=0.01)


def regression_of(truth, random, spoil=lambda seen: seen):
    """Three regressors with a prior of 0 ± 1, and noise of 0.1."""
    model = Regression(np.zeros((1, 3)), np.ones((1, 3)), np.ones(1), np.array([0.1]), inputs=1)
    for _ in range(60):
        regressors = random.normal(size=(10, 3))
        seen = spoil(regressors @ truth + random.normal(0, 0.1, 10))
        model.learn(np.c_[regressors, seen, np.full(10, 0.1)].reshape(10, 1, 1, 5))
    return model


@given(VECTORS, SEEDS)
@settings(max_examples=20)
def test_a_regression_finds_its_coefficients_through_bursts(truth, seed):
    random = np.random.default_rng(seed)
    model = regression_of(truth, random, lambda seen: seen + 50 * (random.random(10) < 0.03))
    assert model.coefficients[0, 0] == pytest.approx(truth, abs=0.06)


def test_a_coefficient_that_must_be_positive_is_pinned_at_zero():
    model = regression_of(np.array([1.0, -1.0, 0.5]), np.random.default_rng(0))
    model.keep_positive(0)
    model.keep_positive(1)
    assert model.coefficients[0, 0] == pytest.approx([1.0, 0.0, 0.5], abs=0.15)
    assert model.coefficients[0, 0, 1] == pytest.approx(0.0, abs=1e-12)


def suspicion_after(seconds, gains, seed, temper=PATIENT, burst=0.0):
    """Thrusters with these true gains, driven at random."""
    random, response = np.random.default_rng(seed), Response(HEAVY)
    suspicion = Suspicion(response, temper)
    response.gains[GAIN], response.figures[:, VARIANCE] = 1.0, (0.01 * response.scale) ** 2
    for step in range(10 * seconds):
        demand_n = response.gains[DEMAND] = random.uniform(-10, 10, 8)
        response.signatures[:] = (response.per_n * demand_n).T
        noise = (0.01 + burst) * response.scale * random.normal(size=(2, 6))
        response.figures[:, EXPECTED] = response.per_n @ demand_n
        response.figures[:, RESIDUAL] = response.per_n @ ((gains - 1) * demand_n) + noise
        suspicion.observe(response, step / 10, (step + 1) / 10, np.ones(8))
    return suspicion


@given(st.integers(0, 7), st.sampled_from([(0, "dead"), (-1, "reversed"), (0.3, "weak")]), SEEDS)
@settings(max_examples=30)
def test_the_changed_thruster_scores_highest_and_its_gain_is_measured(index, fault, seed):
    gains = np.where(np.arange(8) == index, fault[0], 1.0)
    assert suspicion_after(3, gains, seed, ALERT).best[:-1].argmax() == index
    suspicion = suspicion_after(10, gains, seed)
    assert suspicion.best.argmax() == index
    assert suspicion.gain(index) == pytest.approx(fault[0], abs=0.1)
    assert suspicion.likeliest(index) in (fault[1], "dead" * (fault[1] == "weak"))


@given(st.floats(-2, 2).map(lambda power: 10**power), SEEDS)
@settings(max_examples=20)
def test_noise_of_any_size_is_no_evidence(burst, seed):
    assert suspicion_after(20, np.ones(8), seed, burst=burst).best[:-1].max() < 2.0


@pytest.mark.parametrize("gain", [-1.0, 0.0, 0.4])
def test_a_change_in_all_thrust_is_a_rivals(gain):
    suspicion = suspicion_after(10, np.full(8, gain), 0)
    assert suspicion.best.argmax() == 8
    assert math.isclose(suspicion.mirrored, suspicion.best[-1]) == (gain < 0)
