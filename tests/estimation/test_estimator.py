import numpy as np
import pytest

from flying import fly, scenario_of, verdicts
from limphome import load_vehicle
from limphome.estimation import prediction as layout
from limphome.estimation.estimator import Estimator
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome.model.state import euler_from_quaternion, make_state
from limphome_hil.plants.modelled import true_vehicle
from vehicles import random_vehicle

TOUR = [
    {"position_m": place} for place in ([6, 0, 2], [6, 6, -2], [0, 3, 1], [3, -4, 0], [0, 0, 0])
]


@pytest.mark.parametrize(
    ("name", "pushing_ahead"), [("girona500", [0, 1]), ("bluerov2-heavy", [2, 3])]
)
def test_travel_teaches_the_current_and_the_drag_for_the_thrust(name, pushing_ahead):
    world = {"model_error": 0.3, "current_mps": [0.12, -0.1, 0]}
    autopilot, flown = fly(name, duration_s=80, waypoint=TOUR, world=world, seed=3)
    true, _ = true_vehicle(autopilot.vehicle, 0.3, np.random.default_rng(3).spawn(2)[0])
    learned = autopilot.estimator.dynamics()
    assert learned.current_ned_mps == pytest.approx(world["current_mps"], abs=0.03)

    def ratios(each):  # only thrust against drag shows in the motion
        return each.force_high_n[pushing_ahead] / each.quadratic_drag[0, 0]

    assert ratios(learned) == pytest.approx(ratios(true), rel=0.12)
    assert verdicts(flown) == []


def test_estimates_do_not_wander_while_the_vehicle_is_idle():
    autopilot, _ = fly("girona500", duration_s=120)
    shares = np.delete(autopilot.estimator.belief.unknowns, layout.START_LOSS)[layout.MASS :]
    assert np.abs(shares).max() < 0.1


def test_a_fault_is_not_absorbed_into_the_model():
    keys = {"waypoint": [{"position_m": [40, 0, 0]}], "duration_s": 25}
    autopilot, _ = fly(
        "girona500", **keys, fault=[{"at_s": 15, "thruster": "surge-port", "kind": "dead"}]
    )
    learned = autopilot.estimator.dynamics()
    assert learned.quadratic_drag[0, 0] == pytest.approx(148, rel=0.2)
    assert np.abs(learned.current_ned_mps).max() < 0.06
    assert learned.force_high_n[:2] == pytest.approx([0, 36.26], abs=5)


def test_a_restart_of_the_filter_keeps_what_is_known_of_a_faulty_thruster():
    def restart_at_20_s(autopilot, time_s):
        if 20 <= time_s < 20.04:
            autopilot.estimator.belief = None

    keys = {"waypoint": [{"position_m": [40, 0, 0]}], "duration_s": 22}
    fault = {"at_s": 8, "thruster": "surge-port", "kind": "reversed"}
    autopilot, _ = fly("girona500", each_cycle=restart_at_20_s, **keys, fault=[fault])
    assert autopilot.estimator.demand_n(np.full(5, 10.0))[0] == pytest.approx(-10, rel=0.25)


def test_sensor_noise_is_learned_and_not_told():
    autopilot, flown = fly(
        "girona500", duration_s=60, waypoint=TOUR, world={"nav_noise": 4, "imu": False}
    )
    sigma = np.sqrt(autopilot.estimator.belief.noise[0])
    assert sigma == pytest.approx(4 * np.repeat([0.02, 0.00873, 0.01, 0.00873], 3), rel=0.3)
    assert verdicts(flown) == []


@pytest.mark.parametrize("seed", range(4))
def test_very_noisy_navigation_raises_no_alarm_while_its_noise_is_being_learned(seed):
    world = {"nav_noise": 25, "nav_rate_hz": 2 + 8 * (seed % 2), "model_error": 0.2}
    assert verdicts(fly("girona500", duration_s=15, waypoint=TOUR, world=world, seed=seed)[1]) == []


def test_the_present_is_predicted_through_the_delay():
    seen = {}

    def note(autopilot, time_s):
        estimator = autopilot.estimator
        if time_s > 5 and estimator.sample_s not in seen:  # it has just come, half a second old
            seen[estimator.sample_s] = time_s, estimator.present(estimator.sample_s + 0.5).whole[0]

    keys = {"waypoint": [{"position_m": [9, 0, 0]}], "world": {"nav_delay_s": 0.5}}
    _, flown = fly("girona500", each_cycle=note, duration_s=10, **keys)
    time_s, north_m = np.array(list(seen.values()))[1:].T
    true_m = np.interp(time_s, flown.truth.time_s, flown.truth.states[:, 0])
    assert np.abs(north_m - true_m).max() < 0.06  # the samples themselves are 0.25 m behind


def sampled(estimator, seconds, state_at, gyro_at=None):
    """Navigation at 10 Hz, of a vehicle whose thrusters are still."""
    for time_s in np.arange(0, seconds, 0.1):
        imu = [ImuSample(time_s, gyro_at(time_s), np.zeros(3))] if gyro_at else []
        estimator.observe(Measurements([NavSample(time_s, state_at(time_s))], imu))
    return time_s


@pytest.mark.parametrize("period_s", [4, 8])
def test_the_swell_is_told_from_the_motion_that_is_steered(period_s):
    estimator, rate_rps = Estimator(load_vehicle("girona500")), 2 * np.pi / period_s

    def state_at(time_s):
        surge_mps = 0.2 * rate_rps * np.cos(rate_rps * time_s)
        return make_state((0.2 * np.sin(rate_rps * time_s), 0, 5), None, (surge_mps, 0, 0, 0, 0, 0))

    present = estimator.present(sampled(estimator, 80.1 + period_s / 4, state_at))
    assert present.whole[0] == pytest.approx(0.2, abs=0.02)
    assert abs(present.calm[0]) < 0.07
    assert estimator.swell_m == pytest.approx(0.2 / 2**0.5, rel=0.5)  # its band is 4 to 8 s


def test_the_gyro_turns_the_present_beyond_navigation_without_its_bias():
    estimator, bias_rps = Estimator(load_vehicle("bluerov2-heavy")), np.array([0.02, -0.03, 0.04])
    still = make_state(velocity=(1e-6,) * 6)
    last_s = sampled(estimator, 20, lambda time_s: still, lambda time_s: bias_rps)
    turning_rps = np.add(bias_rps, (0, 0, 0.5))
    for time_s in last_s + np.arange(0.001, 0.62, 0.05):
        estimator.observe(Measurements([], [ImuSample(time_s, turning_rps, np.zeros(3))]))
    angles_rad = euler_from_quaternion(estimator.present(last_s + 0.6).whole[3:7])
    assert angles_rad == pytest.approx([0, 0, 0.3], abs=0.015)


@pytest.mark.parametrize("seed", range(4))
def test_rough_water_teaches_no_unphysical_model(seed):
    vehicle, world = random_vehicle(seed, coupled=True), {"water": "rough", "model_error": 0.3}
    keys = {"start": {"position_m": [0, 0, 3]}, "waypoint": [{"position_m": [9, 3, 4]}]}
    autopilot, _ = fly(vehicle, duration_s=25, seed=seed, world=world | {"imu": seed < 2}, **keys)
    learned = autopilot.estimator.dynamics()
    assert np.linalg.eigvalsh(learned.mass).min() > 0
    assert (learned.quadratic_drag.diagonal() > 0).all()
    assert learned.righting_nm[2] > 0
    assert np.linalg.eigvalsh(autopilot.estimator.belief.covariance).min() > -1e-9


def test_the_jacobian_matches_finite_differences_of_the_prediction():
    dynamics, random = random_vehicle(5).dynamics, np.random.default_rng(0)
    count = len(dynamics.lag_s)
    thrusters = np.column_stack((dynamics.wrench_per_n.T, dynamics.lag_s, np.zeros(count))).copy()
    nominal = layout.Nominal(dynamics.values(), False, thrusters)
    history = np.array([[0.0, *random.uniform(-1, 1, count) * dynamics.force_high_n]])

    def predicted(unknowns):
        state = make_state((0, 0, 0), (0.2, -0.3, 1), (0.5, -0.3, 0.2, 0.2, -0.3, 0.3))
        thrust_n = np.zeros((layout.THRUST_ROWS, count))
        return layout.predict(nominal, history, unknowns, state, thrust_n, 0.0, 0.1, np.zeros(6))[
            0
        ], state

    size = layout.GAINS + 2 * count
    jacobian, state = predicted(np.zeros(size))
    for column in range(layout.DISTURBANCE, size):
        slope = (predicted(1e-5 * np.eye(size)[column])[1] - state)[7:] / 1e-5
        assert jacobian[6:, column] == pytest.approx(slope, abs=0.1 * np.abs(slope).max() + 1e-6)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_wild_navigation_never_breaks_the_estimate():
    estimator, random = Estimator(load_vehicle("bluerov2-heavy")), np.random.default_rng(0)
    for step in range(300):
        state = make_state(
            *(random.normal(0, 10.0 ** random.integers(-2, 5), n) for n in (3, 3, 6))
        )
        state[random.random(13) < 0.05] = np.nan
        estimator.observe(Measurements([NavSample(2 + 0.1 * step, state)]))
    for step in range(300, 450):
        estimator.observe(Measurements([NavSample(2 + 0.1 * step, make_state((1, 2, 3)))]))
    assert estimator.present(47.0).whole[:3] == pytest.approx([1, 2, 3], abs=0.1)


def test_model_error_leaves_weight_and_geometry_exact_and_mass_physical():
    vehicle = scenario_of("bluerov2").vehicle
    for seed in range(20):
        true, _ = true_vehicle(vehicle, 0.2, np.random.default_rng(seed))
        ratios = true.quadratic_drag.diagonal() / vehicle.dynamics.quadratic_drag.diagonal()
        assert 0 < np.abs(ratios - 1).max() <= 0.2
        assert np.allclose(true.mass, true.mass.T)
        assert np.linalg.eigvalsh(true.mass).min() > 0
        assert true.net_weight_n == vehicle.dynamics.net_weight_n
        assert (true.wrench_per_n == vehicle.dynamics.wrench_per_n).all()


@pytest.mark.parametrize("name", ["girona500", "bluerov2-heavy"])
def test_a_battery_that_is_low_from_the_start_is_no_thrusters_fault(name):
    sag = {"at_s": 0, "kind": "battery-sag"}
    keys = {"waypoint": TOUR, "disturbance": [sag], "world": {"model_error": 0.2}}
    assert verdicts(fly(name, duration_s=60, **keys)[1]) == []
