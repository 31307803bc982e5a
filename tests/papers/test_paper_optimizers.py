"""Known minima of standard functions, and one step of each algorithm worked by hand."""

import math

import numpy as np
import pytest

from limphome.planning import price
from limphome.planning.annealing import Annealing, acceptance_chance, boltzmann_temperature
from limphome.planning.esp import CHROMOSOMES, PATIENCE, TRIALS, Esp, crossed, mean_costs
from limphome.planning.gauss_newton import GaussNewton
from limphome.planning.optimizers import OPTIMIZERS, make_optimizer
from limphome.planning.price import Price, reflection
from limphome.planning.rollouts import Scores
from limphome.planning.search import Search


def rosenbrock(box):
    x, y = 2.0 * box.T
    return np.array([10 * (y - x * x), 1 - x])


def branin(box):
    x, y = 2.5 + 7.5 * box[:, 0], 7.5 + 7.5 * box[:, 1]
    valley = y - 5.1 / (4 * np.pi**2) * x * x + 5 / np.pi * x - 6
    return np.array([valley, np.sqrt(10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10)])


def rastrigin(box):
    x = 5.12 * box.T - 1.3  # shifted, so that the middle of the box is no help
    return np.vstack([x, math.sqrt(20) * np.sin(np.pi * x)])


def sphere(box):
    return 5.0 * (box - np.linspace(-0.8, 0.8, box.shape[1])).T


def objective_of(residuals_of):
    def objective(population, _):
        residuals = np.ascontiguousarray(residuals_of(population.astype(float)), np.float32)
        return Scores((residuals**2).sum(axis=0), residuals)

    return objective


def tell(optimizer, *costs):
    optimizer.tell(Scores(np.array(costs, np.float32), np.empty((0, 0), np.float32)))


@pytest.mark.parametrize("name", OPTIMIZERS)
@pytest.mark.parametrize(
    ("function", "size", "minimum"),
    [(rosenbrock, 2, 0.0), (branin, 2, 0.397887), (rastrigin, 2, 0.0), (sphere, 8, 0.0)],
)
def test_finds_the_known_minimum(name, function, size, minimum):
    random = np.random.default_rng(1)
    starts = random.uniform(-1, 1, (64, size)).astype(np.float32)
    optimizer = {
        "gauss-newton": lambda: GaussNewton(starts, tolerance=1e-5, nudge=1e-4),
        "annealing": lambda: Annealing(starts, random, temperature=1e-3 if size > 2 else 1.0),
        "price": lambda: Price(size, 16, random, least_step=1e-5),
        "esp": lambda: Esp(2, size // 2, random),
    }[name]()
    search = Search(optimizer, objective_of(function))
    search.run(300_000)
    assert search.best_cost == pytest.approx(minimum, abs=2e-3)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_can_be_stopped_at_any_time_with_its_best_so_far(name):
    seen = []

    def objective(population, wanted):
        assert np.abs(population).max() <= 1.0
        scores = objective_of(sphere)(population, wanted)
        seen.append(scores.costs.min())
        return scores

    optimizer = make_optimizer(name, np.zeros(4, np.float32), 2, np.random.default_rng(0))
    search = Search(optimizer, objective)
    for _ in range(40):
        search.run(math.inf, in_time=lambda: False)
        assert search.best_cost == min(seen)
        assert (sphere(search.best[None]) ** 2).sum() == pytest.approx(min(seen), abs=1e-4)


@pytest.mark.parametrize("name", ["annealing", "price", "esp"])
def test_diverged_rollouts_do_not_derail_it(name):
    def objective(population, wanted):
        costs, residuals = objective_of(sphere)(population, wanted)
        return Scores(np.where(population[:, 0] > 0.2, np.float32(np.inf), costs), residuals)

    optimizer = make_optimizer(name, np.zeros(4, np.float32), 2, np.random.default_rng(0), 0.01)
    search = Search(optimizer, objective)
    search.run(60_000)
    assert search.best_cost < 0.02


def test_gauss_newton_solves_a_linear_problem_in_one_step():
    # Residuals x + y − 0.5 and x − y − 0.1 vanish at (0.3, 0.2).
    objective = objective_of(lambda box: np.array([[1, 1], [1, -1]]) @ box.T - [[0.5], [0.1]])
    search = Search(GaussNewton(np.zeros((1, 2), np.float32)), objective)
    search.step()
    search.step()
    assert search.best == pytest.approx([0.3, 0.2], abs=1e-4)


def test_boltzmann_cooling_and_the_metropolis_rule():
    assert [boltzmann_temperature(6.0, k) for k in (1, 3, 7)] == pytest.approx([6.0, 3.0, 2.0])
    assert acceptance_chance(np.array([-1.0, 0.0, 3.0]), 3.0) == pytest.approx([1, 1, 1 / math.e])


def test_one_annealing_step():
    class Dice:
        def random(self, count):
            return np.full(count, 0.5)

        def standard_normal(self, shape):
            return np.ones(shape)

    annealing = Annealing(np.zeros((3, 1), np.float32), Dice(), temperature=2.0)
    tell(annealing, 5, 5, 5)
    neighbour = annealing.ask()[0, 0]
    # Downhill is taken. exp(−1/2) = 0.61 beats the dice's 0.5; exp(−2/2) = 0.37 does not.
    tell(annealing, 4, 6, 7)
    assert annealing.current[:, 0].tolist() == [neighbour, neighbour, 0.0]
    assert annealing.best[:, 0].tolist() == [neighbour, 0.0, 0.0]
    assert annealing.best_costs.tolist() == [4, 5, 5]


def test_one_weighted_reflection():
    # Costs span 1 to 5, and first spanned 16, so φ = 2 × 4² / 16 = 2. Then η = 1/2 and 1/4,
    # w = 2/3 and 1/3, the centroid is (0.2, 0.1) at a cost of 5/3, and α = 1 − (10/3) / 6 = 4/9.
    points = np.array([[0.3, 0.0], [0.0, 0.3], [0.65, -0.8], [0.9, 0.9]], np.float32)
    trial = np.zeros(2, np.float32)
    reflection(points, np.array([1.0, 3.0, 5.0, 2.0]), np.array([2, 0, 1]), 16.0, trial)
    assert trial == pytest.approx([0.2 - 4 / 9 * 0.45, 0.1 + 4 / 9 * 0.9], abs=1e-6)


def test_one_sweep_of_the_line_search():
    class Placed:
        def uniform(self, low, high, shape):
            return np.array([[[0.0], [0.2], [-0.4]]])

    optimizer = Price(1, 1, Placed(), population=3, cost_range=10.0)
    optimizer._random = np.random.default_rng(0)
    asked = []
    for cost in (1.0, 2.0, 3.0, 0.8, 0.5, 0.6, 0.9, 0.9, 0.9):
        asked.append(float(optimizer.ask()[0, 0]))
        tell(optimizer, cost)
    # The distances from the best are 0, 0.2 and 0.4, so steps start at 0.1. Forward gains at 0.1
    # and 0.2, but not at 0.4. From 0.2: back by 0.1 fails, forward by 0.2 fails, back by 0.05.
    assert asked[3:] == pytest.approx([0.1, 0.2, 0.4, 0.1, 0.4, 0.15], abs=1e-6)
    assert (optimizer.best[0, 0], optimizer.best_costs[0]) == pytest.approx((0.2, 0.5))


def test_price_runs_both_phases_and_ends():
    optimizer = Price(3, 1, np.random.default_rng(0), cost_range=1.0)
    search, phases = Search(optimizer, objective_of(sphere)), []
    while not optimizer.finished:
        search.step()
        phases.append(int(optimizer.phases[0]))
    assert phases.count(price.RANDOM_SEARCH) > 25
    assert {price.POLLING, price.EXPANDING} < set(phases)
    assert search.best_cost < 1e-3


def test_neurons_are_ranked_by_their_mean_and_crossed_at_one_point():
    rows = np.array([[0, 2], [0, 3], [1, 3], [1, 2]])
    assert mean_costs(rows, np.array([1, 3, 5, 11], np.float32)).tolist() == [2, 8, 6, 4]
    children = crossed(np.array([[[1, 2, 3]]]), np.array([[[7, 8, 9]]]), np.array([[1]]))
    assert children.tolist() == [[[1, 8, 9], [7, 2, 3]]]


def test_one_esp_generation_keeps_the_better_half_and_breeds_from_the_top_quartile():
    esp = Esp(1, 6, np.random.default_rng(0))
    esp.chromosomes[0] = np.linspace(0.4, 0.01, CHROMOSOMES)[:, None]
    networks = esp.ask()
    assert set(np.unique(networks[:, 0], return_counts=True)[1]) == {TRIALS}
    tell(esp, *networks[:, 0])
    kept, offspring = np.split(esp.chromosomes[0], 2)
    assert kept[:, 0] == pytest.approx(np.linspace(0.01, 0.2, 20))
    inherited = np.isin(offspring, kept[:10, 0]).sum(axis=1)
    assert set(inherited) == {5, 6}  # some have one weight mutated


def test_stagnation_brings_a_burst_around_the_best():
    esp = Esp(4, 10, np.random.default_rng(0))
    for _ in range(PATIENCE + 1):
        tell(esp, *np.ones(len(esp.ask())))
    offsets = np.abs(esp.chromosomes - esp.best.reshape(4, 1, 10))
    assert not offsets[:, 0].any()
    assert 0 < np.median(offsets) < 0.02
    assert offsets.max() > 50 * np.median(offsets)  # Cauchy's tail; a Gaussian stays under 7
