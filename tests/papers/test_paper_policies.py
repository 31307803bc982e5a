"""The policies and the paper's cost, against their formulas."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limphome import load_vehicle
from limphome.model.state import make_state, rotated_to_body, rotated_to_ned
from limphome.planning.controller import PolicyOutput, seen_from
from limphome.planning.forms import InputScales, form_for_trip, network_form
from limphome.planning.online import OnlineSearchPilot
from limphome.planning.path_cost import VELOCITY_WEIGHT
from limphome.planning.pilot import Situation, Target
from limphome_hil.papers import auv_searches as searches

SEEDS = st.integers(0, 10_000)
FULL_N = 36.26


@pytest.fixture(scope="module")
def crippled():
    return searches.planar_girona500().without(searches.FAILED)


def planar_state(random):
    north, east, yaw, u, v, r = random.uniform(-1, 1, 6) * (3, 3, np.pi, 0.4, 0.4, 0.3)
    return make_state((north, east, 0), (0, 0, yaw), (u, v, 0, 0, 0, r)), yaw


def test_the_paper_has_2_8_and_32_parameters():
    sizes = [searches.Trip(name).size for name in ("constant", "fourier-time", "fourier-state")]
    assert sizes == [2, 8, 32]


@given(SEEDS)
@settings(max_examples=20)
def test_time_fourier_policy(crippled, seed):
    random = np.random.default_rng(seed)
    weights, time_s = random.uniform(-0.06, 0.06, (2, 4)), random.uniform(0, 60)
    form = form_for_trip("fourier-time", crippled, searches.TARGET_M, 60.0)
    force_n = PolicyOutput(form, weights.ravel(), crippled, 0.1).force_n(make_state(), time_s)
    expected = form.gain * FULL_N * weights @ np.cos(np.pi * np.arange(4) * time_s / 60)
    assert force_n == pytest.approx([0, *expected, 0, 0], abs=1e-3)


@given(SEEDS)
@settings(max_examples=20)
def test_state_fourier_policy(crippled, seed):
    random = np.random.default_rng(seed)
    (state, yaw), weights = planar_state(random), random.uniform(-0.04, 0.04, (2, 16))
    form = form_for_trip("fourier-state", crippled, searches.TARGET_M, 60.0)
    ground = rotated_to_ned(state[3:7], state[7:10])[:2]
    scaled = np.r_[state[:2] / form.inputs.position_m, ground / form.inputs.speed_mps, yaw / np.pi]
    basis = np.r_[1.0, np.cos(np.pi * np.outer((scaled + 1) / 2, [1, 2, 3])).ravel()]
    force_n = PolicyOutput(form, weights.ravel(), crippled, 0.1).force_n(state, 0.0)
    assert force_n[1:3] == pytest.approx(form.gain * FULL_N * weights @ basis, abs=2e-3)


@given(SEEDS)
@settings(max_examples=20)
def test_network_policy(seed):
    random = np.random.default_rng(seed)
    (state, yaw), weights = planar_state(random), random.uniform(-0.3, 0.3, (20, 10))
    scales = InputScales(position_m=2.0, speed_mps=0.1, angle_deg=45.0, rate_dps=10.0)
    form = network_form(scales, 20)
    x, y, _ = rotated_to_body(state[3:7], state[:3]) / 2.0
    turn, rate = np.degrees(2 * np.sin(yaw / 2)) / 45, np.degrees(state[12]) / 10
    hidden = np.clip(weights[:, :6] @ [x, y, turn, *state[7:9] / 0.1, rate], -1, 1)
    output = PolicyOutput(form, weights.ravel(), load_vehicle("psa").dynamics, 0.1)
    expected = np.clip(form.gain * hidden @ weights[:, 6:], 0, 1)
    assert output.force_n(state, 0.0) == pytest.approx(expected, abs=1e-4)
    state[3:7] *= -1  # the same attitude
    assert output.force_n(state, 0.0) == pytest.approx(expected, abs=1e-4)


def test_a_state_seen_from_a_goal_that_faces_east():
    seen = seen_from(make_state((1, 5, 2), (0.1, 0.2, 2.0)), np.array([0, 3, 2]), np.pi / 2)
    assert seen == pytest.approx(make_state((2, -1, 0), (0.1, 0.2, 2.0 - np.pi / 2)))


def test_standing_still_costs_the_distance_at_every_step_but_the_last():
    trip = searches.Trip("constant", goal_velocity_mps=np.array([0.3, 0.4, 0.0]))
    cost = trip.problem.score(np.zeros((1, 2), np.float32)).costs[0]
    assert cost == pytest.approx(599 * 3.0 + VELOCITY_WEIGHT * 0.5, rel=1e-4)


def test_the_cost_is_equation_4_for_each_lane_whenever_it_arrives():
    trip = searches.Trip("constant", np.array([0.0, 2.0, 0.0]))
    population = np.array([[0, 1], [0, 0.2], [0.5, -0.5], [0.01, 0.6]], np.float32)
    ends = []
    for parameters, cost in zip(population, trip.problem.score(population).costs, strict=True):
        flight = trip.fly(parameters)
        distances_m = np.linalg.norm(flight.states[1:, :3] - (0, 2, 0), axis=1)
        assert (distances_m[:-1] > 0.199).all()
        assert distances_m[-1] < 0.201 or len(distances_m) == 600
        expected = distances_m[:-1].sum() + VELOCITY_WEIGHT * flight.speed_mps
        assert cost == pytest.approx(expected, rel=1e-3)
        ends.append(len(distances_m))
    assert len(set(ends)) == 4


@pytest.mark.parametrize("method", [searches.PRICE, searches.ANNEALING])
def test_the_papers_optimizers_reach_its_target(method):
    trip = searches.Trip("constant")
    optimizer = searches.paper_optimizer(method, trip, 8, np.random.default_rng(0))
    search = searches.Search(optimizer, trip.problem.score)
    search.run(np.inf)
    assert trip.fly(search.best).distance_m < 0.201


def test_a_target_velocity_changes_how_it_arrives():
    arrivals = []
    for east_mps in (-0.3, 0.3):
        trip = searches.Trip("fourier-time", goal_velocity_mps=np.array([0.3, east_mps, 0.0]))
        optimizer = searches.paper_optimizer(searches.PRICE, trip, 16, np.random.default_rng(0))
        search = searches.Search(optimizer, trip.problem.score)
        search.run(np.inf)
        arrivals.append(trip.fly(search.best).velocity_ned_mps[-1, 1])
    assert arrivals == pytest.approx([-0.3, 0.3], abs=0.15)


class TestOnlineSearch:
    @pytest.fixture
    def steer(self, crippled):
        self.pilot = OnlineSearchPilot("price", "fourier-time", crippled, np.random.default_rng(0))
        target = Target(searches.TARGET_M, None, 0.5)

        def steer(cycle, in_time=True, north_m=0.0, **limits):
            state = make_state((north_m, 0, 0))
            situation = Situation(cycle * 0.05, crippled, state, np.zeros(5), target, **limits)
            return self.pilot.steer(situation, lambda: in_time)

        return steer

    def test_has_no_answer_until_its_first_search_ends(self, steer):
        answers = [steer(cycle) for cycle in range(20)]
        assert answers[0] is None
        assert answers[-1][1] > 0
        assert not answers[-1][[0, 3, 4]].any()

    def test_stops_on_the_clock(self, steer):
        steer(0)
        before = self.pilot.evaluations
        steer(1, in_time=False)
        assert self.pilot.evaluations - before == 16

    def test_hands_over_at_the_goal_and_searches_again_if_carried_off(self, steer):
        holding = []
        for cycle, north_m in enumerate((2.7, 2.9, 2.5, 1.5)):
            steer(cycle, north_m=north_m)
            holding.append(self.pilot.is_holding)
        assert holding == [False, True, True, False]

    def test_leaves_a_boundary_to_the_default_planner(self, steer):
        steer(0)
        before = self.pilot.evaluations
        assert steer(1, walls=np.array([[-1.0, 0.0, 0.0, -0.1]])) is not None
        assert self.pilot.evaluations == before
