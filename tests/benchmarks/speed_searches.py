"""Time to a given cost on the recovery paper's problems, beside other optimizers on our kernel.

The given cost is 5% above the median at which our own search ends. Ours is the search of
`reproduce auv`, and each peer starts as it does, from the best of 64 draws. pycma's populations and
dual annealing's gradients fill the kernel's lanes; CRS2 can only ask for one point at a time.
"""

import contextlib
import math
import time
from itertools import product

import cma
import nlopt
import numpy as np
from scipy.optimize import dual_annealing
from timing import header, row

from limphome.lanes import LANES
from limphome_hil.papers.auv_searches import DEFAULT, TARGET_M, Trip, improvements, time_to_cost_s

RUNS, PATIENCE_S = 9, 0.6
POLICIES = ("constant", "fourier-time", "fourier-state", "spline")


class EnoughError(Exception):
    """The cost is met, or time is up."""


class Watched:
    def __init__(self, trip, wanted):
        self._score, self._wanted = trip.problem.score, wanted
        self.best, self.met_s, self._began_s = math.inf, math.inf, time.process_time()

    def __call__(self, population):
        costs = np.minimum(self._score(np.atleast_2d(population)).costs, 1e30).astype(float)
        self.best, spent_s = min(self.best, costs.min()), time.process_time() - self._began_s
        if self.best <= self._wanted:
            self.met_s = spent_s
        if self.best <= self._wanted or spent_s > PATIENCE_S:
            raise EnoughError
        return costs


def first_point(cost, size, random):
    drawn = random.normal(size=(4 * LANES, size)).clip(-1, 1)
    return drawn[cost(drawn).argmin()]


def pycma(cost, size, random):
    """No bounds transform, which is slow: points are clipped, and the excess is penalised."""
    options = {"popsize": LANES, "verbose": -9, "seed": int(random.integers(1, 2**31))}
    search = cma.CMAEvolutionStrategy(first_point(cost, size, random), 0.5, options)
    while search.countiter % 20 or not search.stop():
        points = np.array(search.ask())
        inside = points.clip(-1, 1)
        search.tell(list(points), (cost(inside) + 100 * ((points - inside) ** 2).sum(1)).tolist())


def annealing(cost, size, random):
    def gradient(x):
        costs = cost(np.vstack([x, x + 1e-3 * np.eye(size)]))
        return (costs[1:] - costs[0]) / 1e-3

    bounds, x0 = [(-1, 1)] * size, first_point(cost, size, random)
    local = {"method": "L-BFGS-B", "bounds": bounds, "jac": gradient}
    dual_annealing(lambda x: cost(x)[0], bounds, minimizer_kwargs=local, x0=x0, rng=random)


def crs2(cost, size, random):
    nlopt.srand(int(random.integers(2**31)))
    search = nlopt.opt(nlopt.GN_CRS2_LM, size)
    search.set_lower_bounds(-1.0)
    search.set_upper_bounds(1.0)
    search.set_ftol_abs(1e-3)
    search.set_min_objective(lambda x, _: float(cost(x)[0]))
    search.optimize(first_point(cost, size, random))


PEERS = {"pycma": pycma, "Dual annealing": annealing, "CRS2": crs2}


def peer_run(peer, trip, wanted, random):
    cost = Watched(trip, wanted)
    with contextlib.suppress(EnoughError):
        while True:  # one that converges short of the cost starts again
            peer(cost, trip.size, random)
    return cost.met_s


def cell(times_s):
    median_s, met = np.median(times_s), np.isfinite(times_s).sum()
    shown = f"{1e3 * median_s:.3g} ms" if median_s < math.inf else f"over {PATIENCE_S:g} s"
    return f"{shown}; {met}/{len(times_s)}"


def run(seed):
    header("Time to a cost", "Cost", "Ours", *PEERS, "Ratio")
    random = np.random.default_rng(seed)
    on_grid_m = np.r_[random.integers(3, 11, 2) * random.choice([-1, 1], 2), 0.0]
    cases = [*product(POLICIES, [TARGET_M], [0.05]), *product(POLICIES[2:], [on_grid_m], [0.05])]
    # With two parameters, the draws that all start from are already within 5%.
    for policy, goal_m, slack in (*cases, ("constant", TARGET_M, 0.002)):
        trip = Trip(policy, goal_m)
        ends = [improvements(DEFAULT, trip, random)[-1].cost for _ in range(5)]
        wanted = (1 + slack) * np.median(ends)
        ours_s = [time_to_cost_s(improvements(DEFAULT, trip, random), wanted) for _ in range(21)]
        peers_s = [
            [peer_run(peer, trip, wanted, random) for _ in range(RUNS)] for peer in PEERS.values()
        ]
        fastest_s = min(PATIENCE_S, *np.median(peers_s, axis=1))
        ratio = "over " * int(fastest_s == PATIENCE_S) + f"{fastest_s / np.median(ours_s):.3g}×"
        name = f"{policy}, {trip.size} parameters, to {goal_m[0]:g}, {goal_m[1]:g}"
        row(name, f"{wanted:.1f} (+{100 * slack:g}%)", cell(ours_s), *map(cell, peers_s), ratio)
