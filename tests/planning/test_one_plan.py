import itertools
import json
import sys

import numpy as np
import pytest

import limphome
from limphome import InputError
from limphome.model.simulator import fly
from limphome.model.state import make_state
from limphome.planning.forms import POLICIES
from limphome.planning.optimizers import OPTIMIZERS
from limphome.planning.pilot import Situation, Target
from limphome_cli.main import main

FAILED = ["surge-port"]


@pytest.fixture(scope="module")
def girona500():
    return limphome.load_vehicle("girona500")


def assert_ends_at_rest(vehicle, failed, found, goal_m):
    end = fly(vehicle.without(failed), found.time_s, found.force_n)[-1]
    assert found.reached
    assert np.linalg.norm(end[:3] - goal_m) <= 0.2
    assert np.linalg.norm(end[7:10]) < 0.05


def test_the_crippled_girona500_reaches_all_441_targets(girona500):
    for north_m, east_m in itertools.product(range(-10, 11), repeat=2):
        found = limphome.plan(girona500, (north_m, east_m, 0), FAILED)
        assert_ends_at_rest(girona500, FAILED, found, (north_m, east_m, 0))
        assert not found.force_n[:, 0].any()
        assert np.abs(found.force_n).max() <= 36.26


@pytest.mark.parametrize(
    ("optimizer", "policy"),
    [
        pytest.param(*pair, marks=() if pair[1] == "spline" else pytest.mark.slow)
        for pair in itertools.product(OPTIMIZERS, POLICIES)
        if pair[1] != "constant"
    ],
)
def test_any_optimizer_with_any_policy(girona500, optimizer, policy):
    found = limphome.plan(girona500, (3, 0, 0), FAILED, optimizer=optimizer, policy=policy)
    assert_ends_at_rest(girona500, FAILED, found, (3, 0, 0))


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_constant_thrust_can_creep_to_a_near_goal(girona500, optimizer):
    found = limphome.plan(girona500, (0, 1, 0), FAILED, optimizer=optimizer, policy="constant")
    assert_ends_at_rest(girona500, FAILED, found, (0, 1, 0))
    assert not np.ptp(found.force_n[:-1], axis=0).any()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "goal_m"), [("bluerov2-heavy", (4, -3, 2)), ("psa", (-1, 1, 0))])
def test_other_vehicles(name, goal_m):
    assert_ends_at_rest(limphome.load_vehicle(name), [], limphome.plan(name, goal_m), goal_m)


def test_a_goal_beyond_top_speed_is_not_reached(girona500):
    found = limphome.plan(girona500, (30, 0, 0), horizon_s=20)
    assert not found.reached
    assert found.final_distance_m > 30 - 20 * 0.87  # 0.7 m/s ahead and 0.5 m/s sideways


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_with_no_thruster_left_it_stays(girona500, optimizer):
    found = limphome.plan(girona500, (3, 0, 0), girona500.thruster_names, optimizer=optimizer)
    assert not found.reached
    assert not found.force_n.any()


def test_a_seed_repeats(girona500):
    first, second = (limphome.plan(girona500, (3, 2, 1), FAILED, seed=5) for _ in range(2))
    assert np.array_equal(first.force_n, second.force_n)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"goal_m": (1, 2)}, "north, east and down"),
        ({"goal_m": (np.nan, 0, 0)}, "north, east and down"),
        ({"failed": ["surge-prot"]}, "Did you mean 'surge-port'"),
        ({"optimizer": "prize"}, "Did you mean 'price'"),
        ({"policy": "splines"}, "Did you mean 'spline'"),
        ({"horizon_s": 0}, "horizon"),
    ],
)
def test_bad_arguments(girona500, arguments, message):
    with pytest.raises(InputError, match=message):
        limphome.plan(girona500, **{"goal_m": (3, 0, 0)} | arguments)


def test_a_saved_plan_replays_its_table_and_then_lets_go(girona500, tmp_path):
    found, dynamics = limphome.plan(girona500, (3, 0, 0), FAILED), girona500.dynamics
    limphome.save_controller(found.controller, tmp_path / "plan.toml")
    pilot = limphome.load_controller(tmp_path / "plan.toml", girona500).pilot(dynamics)
    target = Target(np.array([3.0, 0, 0]), None, 0.5)
    answers = [
        pilot.steer(Situation(9 + time_s, dynamics, make_state(), np.zeros(5), target), bool)
        for time_s in found.time_s
    ]
    assert np.array(answers[:-1]) == pytest.approx(found.force_n[:-1], abs=1e-4)
    assert answers[-1] is None


@pytest.mark.parametrize(
    ("words", "status"),
    [(["--goal=3,0,0"], 0), (["--goal=90,0,0", "--horizon=5"], 1), (["--goal=3;0;0"], 2)],
)
def test_the_command(words, status, tmp_path, monkeypatch, capsys):
    forces = tmp_path / "forces.csv"
    words = ["plan", "girona500", "--failed=surge-port", f"--out={forces}", "--json", *words]
    monkeypatch.setattr(sys, "argv", ["limphome", *words])
    with pytest.raises(SystemExit) as exit_info:
        main()
    summary = json.loads(capsys.readouterr().out)
    assert exit_info.value.code == status
    assert forces.exists() == (status < 2)
    assert summary.get("reached") == {0: True, 1: False, 2: None}[status]
