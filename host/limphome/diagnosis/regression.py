"""Many small Bayesian regressions side by side, which forget slowly and shrug off bursts."""

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled

_MEMORY_S, _NOISE_MEMORY_S = 150.0, 30.0
_TAILS = 3.0  # Student's degrees of freedom: real residuals come in bursts
_SEEN, _SPAN = -2, -1


class Regression:
    """One for each band and axis.

    A row holds the regressors, then what was seen, then the seconds that it spans: 0 if nothing
    was seen. The first `inputs` regressors are the ones that drive the motion.
    """

    def __init__(
        self, mean: Array, sigma: Array, noise_sigma: Array, independent_s: Array, inputs: int
    ) -> None:
        """The prior is by (axis, term). Rows closer than a band's `independent_s` tell no more."""
        bands, (axes, terms) = len(independent_s), mean.shape
        self._precision = np.eye(terms) / sigma[..., None] ** 2
        self._pull = mean / sigma**2
        self._independent_s, self._inputs = independent_s, inputs
        self.coefficients = np.array([mean] * bands)
        self.covariance = np.array([np.eye(terms) * sigma[..., None] ** 2] * bands)
        self.variance = np.array([noise_sigma**2] * bands)  # of the usual residual
        self._learned_s = np.zeros((bands, axes))
        self._sums = np.zeros((bands, axes, terms + 1, terms + 1))  # the normal equations

    def learn(self, rows: Array) -> None:
        """`rows` is (row, band, axis, column)."""
        _add_rows(
            rows, self.coefficients, self._inputs, self._independent_s, self._sums, self.variance,
            self._learned_s,
        )  # fmt: skip
        sums = self._sums[..., :-1, :] / self.variance[..., None, None]
        self.covariance = np.linalg.inv(sums[..., :-1] + self._precision)
        self.coefficients = (self.covariance @ (sums[..., -1] + self._pull)[..., None])[..., 0]

    def keep_positive(self, term: int) -> None:
        """The best fit in which this coefficient is not negative."""
        column = self.covariance[..., term]
        excess = np.minimum(self.coefficients[..., term], 0.0) / column[..., term]
        self.coefficients -= excess[..., None] * column

    def explained_share(self, band: int) -> Array:
        """How much the inputs lessen the residual, as a share of that and the usual residual."""
        inputs, model = self._inputs, self.coefficients[band]
        driving, sums = model[:, :inputs], self._sums[band, :, :inputs]
        # Were the inputs left out, the residual r would be r + u, and its square larger by this.
        u_times = np.einsum("ai,aij->aj", driving, sums)
        u_u = (u_times[:, :inputs] * driving).sum(axis=1)
        u_r = u_times[:, -1] - (u_times[:, :-1] * model).sum(axis=1)
        energy = np.maximum(u_u + 2.0 * u_r, 0.0)
        samples = self._learned_s[band].clip(1.0, _MEMORY_S) / self._independent_s[band]
        return np.asarray(energy / (energy + samples * self.variance[band]))


@compiled
def _add_rows(
    rows: Array, coefficients: Array, inputs: int, independent_s: Array, sums: Array,
    variance: Array, learned_s: Array,
) -> None:  # fmt: skip
    """Each row is weighted as Student's t would have it."""
    bands, axes, terms = coefficients.shape
    for band in range(bands):
        for axis in range(axes):
            normal, before_s = sums[band, axis], learned_s[band, axis]
            for row in rows[:, band, axis]:
                span_s, residual, drive = row[_SPAN], row[_SEEN], 0.0
                if span_s == 0.0:
                    continue
                for term in range(terms):
                    part = coefficients[band, axis, term] * row[term]
                    residual -= part
                    drive += part**2 * (term < inputs)
                usual, square = variance[band, axis], residual**2
                learned_s[band, axis] += span_s
                rate = span_s / min(0.3 * learned_s[band, axis] + 2.0 * span_s, _NOISE_MEMORY_S)
                tamed = square * (_TAILS + 1.0) / (_TAILS + square / usual)
                variance[band, axis] += rate * (tamed - usual) + 1e-14
                # A large miss under large inputs is no burst: such rows teach the most.
                weight = (_TAILS + 1.0) / (_TAILS + square / (usual + drive))
                weight *= min(span_s / independent_s[band], 1.0)
                for i in range(terms + 1):
                    for j in range(terms + 1):
                        normal[i, j] += weight * row[i] * row[j]
            normal *= np.exp((before_s - learned_s[band, axis]) / _MEMORY_S)
