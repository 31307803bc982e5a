"""Enforced Sub-Populations with burst mutation (Gomez; Sit and Miikkulainen, section 3.1).

The parameters are cut into equal parts: a network's hidden units, or a thruster's share of any
other policy. Each part evolves in a sub-population of its own.
"""

import numpy as np

from limphome.arrays import Array, Array32, Indices
from limphome.planning.rollouts import Scores

CHROMOSOMES = 40
TRIALS = 10
MUTATION_RATE = 0.4  # the share of offspring in which one weight changes
PATIENCE = 20  # generations without a better network before a burst
# The paper gives no sizes. One is drawn from this range at each burst, evenly in its logarithm:
# a single size cannot both find a manoeuvre and trim it to a millimetre a second.
NOISE_RANGE = (0.001, 0.05)
FIRST_SPREAD = 0.3


class Esp:
    """One round is one generation. It never finishes: the caller owns the budget."""

    needs_residuals = False
    finished = False

    def __init__(
        self, parts: int, part_size: int, random: np.random.Generator, known: Array32 | None = None
    ) -> None:
        self.random = random
        shape = parts, CHROMOSOMES, part_size
        self.chromosomes = random.uniform(-FIRST_SPREAD, FIRST_SPREAD, shape).astype(np.float32)
        if known is not None:
            self.chromosomes[:, 0] = 0.0
            self.chromosomes = (self.chromosomes + known.reshape(parts, 1, -1)).clip(-1.0, 1.0)
        self.best = self.chromosomes[:, 0].flatten()
        self.best_cost = np.inf
        self.stagnant = 0
        self.noise = NOISE_RANGE[1]
        self._rows = np.empty((0, parts), np.int64)  # of each network's chromosomes
        self._networks: Array32 = np.empty((0, parts * part_size), np.float32)

    def ask(self) -> Array32:
        """Random teams, drawn so that each chromosome has exactly TRIALS trials."""
        parts, count, size = self.chromosomes.shape
        picks = self.random.random((TRIALS, parts, count)).argsort(axis=2)
        self._rows = picks.transpose(0, 2, 1).reshape(-1, parts) + count * np.arange(parts)
        teams = self.chromosomes.reshape(-1, size).take(self._rows, axis=0)
        self._networks = teams.reshape(len(self._rows), -1)
        return np.asarray(self._networks)

    def tell(self, scores: Scores) -> None:
        winner = scores.costs.argmin()
        self.breed(scores.costs, self._networks[winner], float(scores.costs[winner]))

    def breed(self, costs: Array32, champion: Array32, champion_cost: float) -> None:
        """Like `tell`, for a caller that picks the generation's champion by trials of its own."""
        self.stagnant = 0 if champion_cost < 0.999 * self.best_cost else self.stagnant + 1
        if champion_cost < self.best_cost:
            self.best, self.best_cost = champion.copy(), champion_cost
        if self.stagnant >= PATIENCE:
            self.burst()
            return
        parts, count, _ = self.chromosomes.shape
        order = mean_costs(self._rows, costs).reshape(parts, count).argsort(axis=1, kind="stable")
        ranked = self.chromosomes[np.arange(parts)[:, None], order]
        ranked[:, count // 2 :] = self._mutated(self._offspring(ranked))
        self.chromosomes = ranked

    def burst(self) -> None:
        """Make each sub-population anew: the best network's part, plus Cauchy noise."""
        parts, _, size = self.chromosomes.shape
        self.noise = float(np.exp(self.random.uniform(*np.log(NOISE_RANGE))))
        noise = 0.2 * self.noise * self.random.standard_cauchy(self.chromosomes.shape)
        noise[:, 0] = 0.0
        self.chromosomes = (self.best.reshape(parts, 1, size) + noise).clip(-1, 1).astype("f4")
        self.stagnant = 0

    def seed(self, parameters: Array32) -> None:
        """Start on a new cost from a known solution: a step of incremental evolution."""
        self.best, self.best_cost = parameters.astype(np.float32), np.inf
        self.burst()

    def _offspring(self, ranked: Array32) -> Array32:
        """Each of the top quartile mates with one ranked higher; the best, with the second."""
        parts, count, size = ranked.shape
        quartile = count // 4
        mates = (self.random.random((parts, quartile)) * np.arange(quartile)).astype(np.int64)
        mates[:, 0] = 1
        cuts = self.random.integers(1, max(size, 2), (parts, quartile))
        return crossed(ranked[:, :quartile], ranked[np.arange(parts)[:, None], mates], cuts)

    def _mutated(self, offspring: Array32) -> Array32:
        flat = offspring.reshape(-1, offspring.shape[2])
        chosen = np.flatnonzero(self.random.random(len(flat)) < MUTATION_RATE)
        weights = self.random.integers(0, flat.shape[1], len(chosen))
        flat[chosen, weights] += self.noise * self.random.standard_cauchy(len(chosen))
        return flat.clip(-1.0, 1.0).reshape(offspring.shape)


def mean_costs(rows: Indices, costs: Array32) -> Array:
    """Each chromosome's mean over the networks, (networks, parts), in which it took part."""
    shares = np.repeat(np.minimum(costs, 1e30), rows.shape[1])
    return np.asarray(np.bincount(rows.ravel(), shares) / np.bincount(rows.ravel()))


def crossed(first: Array32, second: Array32, cuts: Indices) -> Array32:
    """One-point crossover of (parts, pairs, size) parents; both children of each pair."""
    before_cut = np.arange(first.shape[2]) < cuts[..., None]
    children = np.where(before_cut, first, second), np.where(before_cut, second, first)
    return np.concatenate(children, axis=1)
