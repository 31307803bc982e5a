from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from limphome import InputError, load_vehicle, simulate
from limphome.model import scales
from limphome.model.simulator import fly
from limphome.model.state import (
    euler_from_quaternion,
    make_state,
    over_ground,
    quaternion_from_euler,
    rotated_to_ned,
    wrapped_rad,
)
from vehicles import random_vehicle

seeds = st.integers(0, 10_000)

# Made with the functions of Fossen's PythonVehicleSimulator: pose, then velocity, at 2 s and 10 s.
REFERENCES = {
    "girona500": (
        (40, 10, 5, 0, 2, -16),
        "0.47585 0.09969 0.06643 0.00217 0.01131 -0.20893"
        " 0.39375 0.16705 0.06850 0.00076 0.00674 -0.10717"
        " 4.93703 -0.26325 1.10146 -0.01290 0.03377 -1.06673"
        " 0.48320 0.34461 0.17855 0.00279 0.00151 -0.10717",
    ),
    "bluerov2-heavy": (
        (10, 5, 3, 0.1, 0.1, 0.5),
        "0.27947 0.31859 0.09512 0.04534 0.22204 0.88905"
        " 0.22948 0.10028 0.09392 -0.19995 0.11981 0.56228"
        " -0.30185 0.03338 0.31946 0.01979 0.25166 5.57888"
        " 0.23286 0.09560 0.08693 -0.14574 0.01343 0.56740",
    ),
}


@pytest.mark.parametrize("name", REFERENCES)
def test_simulate_matches_fossens_reference_states(name):
    wrench, figures = REFERENCES[name]
    vehicle = load_vehicle(name)
    # The references have no lag and no limit on thrust.
    lagless = replace(
        vehicle.dynamics,
        lag_s=0 * vehicle.dynamics.lag_s,
        force_high_n=9 * vehicle.dynamics.force_high_n,
    )
    force_n = np.linalg.pinv(lagless.wrench_per_n) @ wrench
    result = simulate(replace(vehicle, dynamics=lagless), ([0, 2, 10], [force_n] * 3))
    states = result.states[1:]
    error = np.c_[states[:, :3], euler_from_quaternion(states[:, 3:7]), states[:, 7:]]
    error -= np.array(figures.split(), float).reshape(2, 12)
    error[:, 5] = wrapped_rad(error[:, 5])
    assert np.abs(error).max() < 1e-4


def coasting(seed, **changes):
    dynamics = replace(random_vehicle(seed, coupled=True).dynamics, **changes)
    random = np.random.default_rng(seed)
    start = make_state(
        random.normal(size=3), random.uniform(-1.5, 1.5, 3), random.normal(0, 0.7, 6)
    )
    return dynamics, fly(dynamics, np.arange(11.0), np.zeros((11, len(dynamics.lag_s))), start)


def kinetic_j(dynamics, states):
    return 0.5 * np.einsum("ti,ij,tj->t", states[:, 7:], dynamics.mass, states[:, 7:])


NO_DRAG = {"linear_drag": np.zeros((6, 6)), "quadratic_drag": np.zeros((6, 6))}
NO_WEIGHT = {"net_weight_n": 0.0, "righting_nm": np.zeros(3)}


@given(seeds)
@settings(max_examples=20)
def test_a_drag_free_body_keeps_its_energy_and_momentum(seed):
    dynamics, states = coasting(seed, **NO_DRAG, **NO_WEIGHT)
    momentum = states[:, 7:] @ dynamics.mass
    linear = rotated_to_ned(states[:, 3:7], momentum[:, :3])
    angular = rotated_to_ned(states[:, 3:7], momentum[:, 3:]) + np.cross(states[:, :3], linear)
    for kept in (kinetic_j(dynamics, states), linear, angular):
        assert np.abs(kept - kept[0]).max() < 1e-5 * np.abs(kept[0]).max()


@given(seeds)
@settings(max_examples=20)
def test_weight_and_buoyancy_trade_height_for_speed(seed):
    dynamics, states = coasting(seed, **NO_DRAG)
    lowered = dynamics.net_weight_n * states[:, 2]
    lowered += rotated_to_ned(states[:, 3:7], dynamics.righting_nm)[:, 2]
    assert np.ptp(kinetic_j(dynamics, states) - lowered) < 1e-5 * kinetic_j(dynamics, states).max()


@given(seeds)
@settings(max_examples=20)
def test_drag_only_takes_energy_away(seed):
    dynamics, states = coasting(seed, **NO_WEIGHT)
    assert (np.diff(kinetic_j(dynamics, states)) < 0).all()


def test_a_current_carries_a_drifting_vehicle_along():
    dynamics = replace(load_vehicle("otter").dynamics, current_ned_mps=np.array([0.3, -0.1, 0.5]))
    end = fly(dynamics, np.array([0.0, 10.0]), np.zeros((2, 2)), make_state(euler_rad=(0, 0, 1)))[
        -1
    ]
    assert end[:3] == pytest.approx([3, -1, 0])
    assert over_ground(end, (0.3, -0.1, 0))[7] == pytest.approx(0.3 * np.cos(1) - 0.1 * np.sin(1))


def test_thrust_lags_by_its_time_constant():
    dynamics = replace(load_vehicle("psa").dynamics, lag_s=np.full(4, 0.5))
    end = fly(dynamics, np.array([0.0, 1.0]), np.array([[0, 1.0, 0, 1.0]] * 2))[-1]
    assert end[7] == pytest.approx(2 / 5 * (1 - 0.5 * (1 - np.exp(-2))), rel=1e-7)


@given(seeds, st.sampled_from([0.0, 0.02, 0.5]), st.booleans())
def test_changing_demands_give_the_impulse_that_their_lags_allow(seed, lag_s, is_even):
    random = np.random.default_rng(seed)
    dynamics = replace(load_vehicle("psa").dynamics, lag_s=np.array([0.3, lag_s, 0.1, lag_s]))
    time_s = np.arange(9) / 8 if is_even else np.r_[0, np.sort(random.uniform(0, 1, 7)), 1]
    ahead_n = random.uniform(0, 1, 9)
    end = fly(dynamics, time_s, np.outer(ahead_n, [0, 1, 0, 1]))[-1]
    # Each change of demand adds a step response.
    since_s = 1 - time_s
    pushing_s = since_s + (lag_s * np.expm1(-since_s / lag_s) if lag_s else 0)
    assert end[7] == pytest.approx(2 / 5 * np.diff(ahead_n, prepend=0) @ pushing_s, abs=1e-5)


def test_the_psa_does_what_its_paper_says():
    ahead = simulate("psa", ([0, 0.1], [[0, 1, 0, 1]] * 2)).columns()
    assert ahead["u_mps"][-1] == pytest.approx(0.04)
    turning = simulate("psa", ([0, 0.1, 4.8], [[0, 1, 0, 0], [0] * 4, [0] * 4])).columns()
    assert turning["yaw_deg"][-1] == pytest.approx(-90, abs=1)


def test_bundled_top_speeds_and_masses_are_their_sources():
    assert scales.top_speed_mps(load_vehicle("girona500").dynamics) == pytest.approx(0.7)
    otter = load_vehicle("otter")
    plane = otter.dynamics.mass[np.ix_([0, 1, 5], [0, 1, 5])]
    assert plane == pytest.approx(
        np.array([[85.5, 0, 0], [0, 162.5, 12.25], [0, 12.25, 42.6515]]), abs=0.01
    )
    at_60_rad_s = simulate(otter, ([0, 60], [[0.01108 * 60**2] * 2] * 2)).columns()
    assert at_60_rad_s["u_mps"][-1] == pytest.approx(1.029, abs=1e-3)


@given(st.tuples(st.floats(-3.1, 3.1), st.floats(-np.pi / 2, np.pi / 2), st.floats(-3.1, 3.1)))
def test_angles_agree_with_scipy_even_at_the_poles(euler_rad):
    attitude = quaternion_from_euler(euler_rad)
    expected = Rotation.from_euler("ZYX", euler_rad[::-1])
    assert rotated_to_ned(attitude, (1, 2, 3)) == pytest.approx(expected.apply((1, 2, 3)), abs=1e-9)
    again = Rotation.from_euler("ZYX", euler_from_quaternion(attitude)[::-1])
    assert (again * expected.inv()).magnitude() < 1e-7


def test_a_model_in_the_wrong_units_is_refused_rather_than_ground_through():
    dynamics = load_vehicle("girona500").dynamics
    with pytest.raises(InputError, match="units"):
        fly(
            replace(dynamics, mass=1e-9 * dynamics.mass),
            np.array([0.0, 9.0]),
            np.full((2, 5), 30.0),
        )
