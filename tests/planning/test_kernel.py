from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import lsq_linear

from limphome import load_vehicle
from limphome.model import scales
from limphome.model.simulator import fly
from limphome.model.state import make_state
from limphome.planning import goal_cost as costs
from limphome.planning.gauss_newton import GaussNewton
from limphome.planning.rollouts import Problem, Scores, make_flight
from limphome.planning.search import Search
from limphome.planning.spline import spline_policy
from vehicles import random_vehicle


def problem_of(dynamics, step_s, start=None):
    flight = make_flight(dynamics, make_state() if start is None else start, step_s)
    weights = np.zeros((1, costs.WEIGHT_COUNT))
    weights[0, costs.PLACE] = 1
    policy = spline_policy(np.linspace(0, step_s.sum(), 4), step_s, len(flight.thrusters.table))
    return Problem(
        flight, policy, costs.goal_cost(flight, np.array([len(step_s) - 1]), weights, np.zeros(3))
    )


def error_against_simulator(dynamics, seed, steps, duration_s):
    random = np.random.default_rng(seed)
    start = make_state((0, 0, 0), (0, 0, random.uniform(-3, 3)), (0.2, 0.1, 0, 0, 0, 0.1))
    problem = problem_of(dynamics, np.full(steps, duration_s / steps), start)
    trace = problem.trace(random.uniform(-0.5, 0.5, problem.policy.parameter_count()))
    demand_n = np.r_[trace.demand_n, trace.demand_n[:1]]
    exact = fly(dynamics, np.linspace(0, duration_s, steps + 1), demand_n, start)
    return np.abs(exact - trace.states)[:, :7].max()


@given(
    st.integers(0, 10_000),
    st.sampled_from([{}, {"coupled": True}, {"planar": True, "coupled": True}]),
)
@settings(max_examples=45)
def test_the_kernel_agrees_with_the_simulator_on_random_vehicles(seed, options):
    dynamics = replace(
        random_vehicle(seed, **options).dynamics, current_ned_mps=np.array([0.1, -0.2, 0])
    )
    assert error_against_simulator(dynamics, seed, 400, 4.0) < 1e-3
    steps = int(np.ceil(4.0 / scales.rollout_step_s(dynamics)))
    assert error_against_simulator(dynamics, seed, steps, 4.0) < 0.08


def test_the_kernel_is_second_order():
    dynamics = load_vehicle("bluerov2-heavy").dynamics
    coarse, fine = (error_against_simulator(dynamics, 1, steps, 2.0) for steps in (100, 200))
    assert coarse / fine == pytest.approx(4, rel=0.25)


def test_stiff_drag_does_not_limit_the_step():
    assert error_against_simulator(load_vehicle("girona500").dynamics, 1, 30, 30.0) < 0.05


@pytest.mark.parametrize("count", [1, 17, 3000])
def test_each_candidate_scores_the_same_in_any_batch_and_on_any_thread(count):
    problem = problem_of(load_vehicle("girona500").dynamics, np.full(50, 0.2))
    population = np.random.default_rng(0).uniform(-1, 1, (count, 20)).astype(np.float32)
    scores = problem.score(population, keep_residuals=True)
    for at in (0, count // 2, count - 1):
        end_m = problem.trace(population[at]).states[-1, :3]
        assert scores.costs[at] == pytest.approx(end_m @ end_m, rel=1e-5)
        assert scores.residuals[:3, at] == pytest.approx(end_m, rel=1e-5)


def test_a_rollout_that_diverges_costs_infinity():
    problem = problem_of(load_vehicle("psa").dynamics, np.full(200, 5.0))
    assert problem.score(np.array([[1, 1, -1, -1] * 4], np.float32)).costs[0] == np.inf


def test_a_stuck_thruster_still_pushes_and_takes_no_parameters():
    dynamics = load_vehicle("girona500").dynamics
    stuck_n = np.array([0, 0, 20.0, 0, 0])
    problem = problem_of(
        replace(dynamics, force_low_n=stuck_n, force_high_n=stuck_n), np.full(60, 1.0)
    )
    assert problem.policy.parameter_count() == 0
    assert problem.trace([]).states[-1, 8] == pytest.approx(np.sqrt(20 / 148), abs=1e-3)


@given(st.integers(0, 1000), st.integers(1, 130))
@settings(max_examples=25)
def test_gauss_newton_finds_the_bounded_least_squares_that_scipy_does(seed, size):
    random = np.random.default_rng(seed)
    matrix, target = random.normal(size=(size + 9, size)), random.normal(0, 2 * size**0.5, size + 9)

    def objective(population, keep_residuals):
        residuals = np.ascontiguousarray(matrix @ population.T - target[:, None], np.float32)
        return Scores((residuals**2).sum(axis=0), residuals)

    search = Search(GaussNewton(np.zeros((1, size), np.float32), 1e-6, nudge=0.02), objective)
    search.run(40 * (size + 17))
    assert search.best_cost == pytest.approx(2 * lsq_linear(matrix, target, (-1, 1)).cost, rel=1e-3)
    assert np.abs(search.best).max() <= 1


def test_a_search_that_is_out_of_time_stops_after_one_round_with_an_answer():
    problem = problem_of(load_vehicle("girona500").dynamics, np.full(10, 1.0))
    search = Search(GaussNewton(np.full((1, 20), 0.5, np.float32)), problem.score)
    search.run(np.inf, in_time=lambda: False)
    assert search.evaluations == 21
    assert search.best_cost == problem.score(search.best[None]).costs[0]
