"""Finds the figures that best predict the logs, and how well the logs pin them down.

Levenberg-Marquardt on the error of velocity through each window, with the file as the prior.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import lsq_linear

from limphome.arrays import Array, Flags
from limphome.identification.figures import Figures
from limphome.identification.track import HORIZON_S
from limphome.identification.windows import CHECKPOINTS, Windows

_MOST_ROUNDS = 40
_SETTLED = 1.0  # a fall in the cost, a χ², that no longer matters
_NUDGE = 1e-5  # of a figure's prior sigma
_TAILS = 20.0  # Student's degrees of freedom: a collision or a tug on the tether counts for little
_LEAST_SCATTER = 1e-4  # m/s and rad/s
_WILDEST = 1e3
_LEAST_SKILL = 0.05
_INDEPENDENT_AFTER_S = 3 * HORIZON_S
_PLAINLY_BETTER = 0.7  # a fall in the sum over the axes of the error's logarithm


class Problem:
    """Figures are handled in units of their prior sigma."""

    def __init__(
        self, figures: Figures, logs: Sequence[Windows], spacing_s: float, given: Sequence[int] = ()
    ) -> None:
        """The motion on the `given` axes is taken from the logs, and its errors do not count."""
        self._figures, self._logs, self._given = figures, logs, given
        seen = np.any([log.seen for log in logs], axis=0)
        axes = figures.vehicle.dynamics.axes
        self._axes = [axis for axis in axes if seen[axis] and axis not in given]
        # Errors within a window go together, and windows overlap: count about one a second.
        self._weight = min(spacing_s, HORIZON_S) / CHECKPOINTS
        self._alike = [[at for at, b in enumerate(logs) if b.sensed == a.sensed] for a in logs]

    def first_guess(self) -> Array:
        """The file's figures, but for thrusters that plainly push the wrong way, or not at all.

        Small steps would not get there: they would bend the hull's figures around the fault.
        """
        figures = self._figures

        def misfit(values: Array) -> float:
            errors = np.abs(np.concatenate(self._errors(values)))
            return float(np.log(errors.mean(axis=(0, 1)) + _LEAST_SCATTER).sum())

        best, gains = figures.start, figures.where("gain")
        thrusters = np.array([figures.all[at].place[0] for at in gains])
        for _ in np.unique(thrusters):
            trials = np.tile(best, (2 * (thrusters.max() + 1), 1))
            trials[2 * thrusters, gains], trials[2 * thrusters + 1, gains] = 0.0, -1.0
            misfits = [misfit(trial) for trial in trials]
            if min(misfits) > misfit(best) - _PLAINLY_BETTER:
                break
            best = trials[np.argmin(misfits)]
        return np.asarray(best)

    def solve(
        self, values: Array, free: Flags, bounds: Array, tick: Callable[[], None]
    ) -> tuple[Array, Array]:
        """The best values within the (low, high) bounds, and their covariance."""
        figures, damping = self._figures, 1e-3
        kept = np.ix_(free, free)
        errors = self._errors(values)
        for _ in range(_MOST_ROUNDS):
            tick()
            scatter = self._scatters(errors)
            information, pulls = self._linearised(values, free, errors, scatter)
            moved, steepness = figures.surprise(values)
            prior = np.diag(steepness**2)
            curvature = (information + prior)[kept]
            slope = pulls.sum(axis=0) + moved * steepness
            room = (bounds - values) / figures.sigma
            cost, gained = self._cost(values, errors, scatter), 0.0
            while damping < 1e4:
                trial = values.copy()
                trial[free] += figures.sigma[free] * _step(
                    curvature, slope[free], damping, room[:, free]
                )
                trial[free] = trial.clip(*bounds)[free]
                trial_errors = self._errors(trial)
                gained = cost - self._cost(trial, trial_errors, scatter)
                if gained > 0:
                    values, errors, damping = trial, trial_errors, damping / 10
                    break
                damping = max(10 * damping, 1e-4)
            if gained < _SETTLED:
                break
        # The sandwich: stretches of the log vote, so errors need be neither white nor Gaussian.
        # Few stretches can agree by chance, so a share of the plain curvature is a floor.
        inverse = np.linalg.inv(curvature)
        votes = pulls - pulls.mean(axis=0)
        spread = 1.5 * votes.T @ votes + 0.25 * information + prior
        covariance = np.zeros_like(information)
        covariance[kept] = inverse @ spread[kept] @ inverse
        covariance *= np.outer(figures.sigma, figures.sigma)
        return values, covariance

    def _errors(self, values: Array) -> list[Array]:
        return [self._errors_of(log, values) for log in range(len(self._logs))]

    def _errors_of(self, log: int, values: Array) -> Array:
        windows = self._logs[log]
        errors = windows.predict(self._figures.model(values, log), self._given) - windows.measured
        errors *= windows.seen
        return np.fmax(np.fmin(errors[..., self._axes], _WILDEST), -_WILDEST)  # NaN too

    def _scatters(self, errors: list[Array]) -> list[Array]:
        """For each log; those of one kind of sensor share theirs."""
        shared = {
            alike[0]: self._scatter([errors[at] for at in alike], [self._logs[at] for at in alike])
            for log, alike in enumerate(self._alike)
            if log == alike[0]
        }
        return [shared[alike[0]] for alike in self._alike]

    def _scatter(self, errors: list[Array], logs: list[Windows]) -> Array:
        """What counts as an ordinary error on each axis.

        Where the model explains little of an axis's motion, the errors are its own flaws. They are
        made to count for less, or they would bend the figures of the axes that it does explain.
        """
        variance = np.concatenate([log.measured for log in logs]).var(axis=(0, 1))[self._axes]
        sizes = np.abs(np.concatenate(errors)).reshape(-1, len(self._axes))
        typical = np.sqrt(np.mean(np.minimum(sizes, np.quantile(sizes, 0.98, axis=0)) ** 2, axis=0))
        typical = np.maximum(typical, _LEAST_SCATTER)
        skill = np.maximum(1 - typical**2 / np.maximum(variance, typical**2), _LEAST_SKILL)
        return np.asarray(typical / np.sqrt(skill / skill.max()))

    def _cost(self, values: Array, errors: list[Array], scatter: list[Array]) -> float:
        moved = self._figures.surprise(values)[0]
        misfit = sum(
            np.log1p((each / usual) ** 2 / _TAILS).sum()
            for each, usual in zip(errors, scatter, strict=True)
        )
        return float(self._weight * (_TAILS + 1) * misfit + moved @ moved)

    def _linearised(
        self, values: Array, free: Flags, errors: list[Array], scatter: list[Array]
    ) -> tuple[Array, Array]:
        """The data's information, and the pull of each stretch of log on each figure."""
        figures = self._figures
        information, pulls = np.zeros((len(values), len(values))), []
        for log, (windows, error) in enumerate(zip(self._logs, errors, strict=True)):
            used = [at for at in np.flatnonzero(free) if figures.all[at].log in (None, log)]
            trust = (_TAILS + 1) / (_TAILS + (error / scatter[log]) ** 2)
            root = np.sqrt(self._weight * trust) / scatter[log]
            slopes = np.empty((len(used), *error.shape))
            for row, at in enumerate(used):
                nudged = values.copy()
                nudged[at] += _NUDGE * figures.sigma[at]
                slopes[row] = (self._errors_of(log, nudged) - error) * (root / _NUDGE)
            flat = slopes.reshape(len(used), -1)
            information[np.ix_(used, used)] += flat @ flat.T
            stretch = np.floor(windows.start_s / _INDEPENDENT_AFTER_S)
            firsts = np.flatnonzero(np.diff(stretch, prepend=-np.inf))
            pull = np.zeros((len(firsts), len(values)))
            pull[:, used] = np.add.reduceat(np.einsum("fwca,wca->wf", slopes, root * error), firsts)
            pulls.append(pull)
        return information, np.concatenate(pulls)


def _step(curvature: Array, slope: Array, damping: float, room: Array) -> Array:
    factor = np.linalg.cholesky(curvature + damping * np.diag(curvature.diagonal()))
    target = -np.linalg.solve(factor, slope)
    return np.asarray(lsq_linear(factor.T, target, (room[0], room[1]), method="bvls").x)
