"""How this vehicle's motion follows its thrust, learned from the dive itself.

Each axis's acceleration is a linear regression on the versions of the thrust and on the hull's
own motion, with the vehicle file as the prior. There is one regression for quick changes and one
for slow ones, since real water disturbs the two quite differently. Rows are learned some seconds
late, so that a fault is noticed before it can be taken into the model.
"""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.diagnosis import motion
from limphome.diagnosis import thrust_history as versions
from limphome.diagnosis.motion import Row
from limphome.diagnosis.regression import Regression
from limphome.diagnosis.thrust_history import VERSIONS, ThrustHistory, mean_forces
from limphome.model import equations as eq
from limphome.model import scales
from limphome.model.dynamics import Dynamics

QUICK, STEADY = range(2)  # the bands
SCREW_SPEED_MPS = 3.5  # of advance, at which a small propeller at full speed gives nothing
_SMOOTHED_S, _QUICK_OCTAVES, _STEADY_OVER_S = 0.1, 2, 0.7
_INDEPENDENT_S = np.array([0.4, 1.3])  # in each band, residuals closer than this tell nothing new
_FIRST_NOISE = 0.02  # of an axis's scale, until the dive shows its own
_GYRO_BIAS_RPS = 0.03
_KEPT_ROWS = 1024
_BATCH_SHARE, _LONGEST_BATCH_S = 0.1, 2.0  # a refit waits for news worth its cost

# Regressors. Those before _OWN belong to thrusters; all but _GAIN are differences from it.
_GAIN, _EARLY, _LATE, _LATER, _START_UP, _CURVE, _INFLOW, _LEVER, _OWN = range(9)
_SPEED, _DRAG, _BIAS, _CORIOLIS, _TILT, _OFFSET, _OTHER_OFFSET, _SEEN = range(_OWN, _OWN + 8)
# After a thruster's regressors: its part in _SPEED and _DRAG, in surge and in sway.
_COASTING = _OWN
# What the first regressors give in the second after a unit step of force: see their delays.
_FIRST_SECOND = np.array([1.0, 0.2, -0.15, -0.55])
# The layers of the layout, each by (axis, thruster).
_PER_N, _LEVERAGE, _ADVANCE, _MOVES = range(4)

# Each band's figures for a row: the residual, its usual variance, the variance that start-ups
# and what is still to be learned add to that, and all of the thrust's expected effect.
RESIDUAL, VARIANCE, DOUBT, EXPECTED = range(4)
# Each thruster in a row, as it is taken to be.
GAIN, STEADY_FORCE, DEMAND = range(3)
# A kept row: its times, the motion, the acceleration that the file's hull leaves for thrust to
# explain, and the forces.
FROM, TO, MOTION = 0, 1, 2
THRUST = MOTION + motion.ROW_SIZE
FORCES = THRUST + 6


class Response:
    def __init__(self, dynamics: Dynamics) -> None:
        count, self._body = len(dynamics.lag_s), dynamics.general_body()
        inverse_mass = self._body.values[eq.INVERSE_MASS : eq.LINEAR_DRAG].reshape(6, 6)
        self.per_n = inverse_mass @ dynamics.wrench_per_n  # acceleration, (axis, thruster)
        self.scale = _scale(dynamics, self.per_n)
        self._layout = _layout(dynamics, self.per_n, self.scale)
        # Nothing that thrust does is quicker than its lag.
        smoothed_s = max(_SMOOTHED_S, float(np.median(dynamics.lag_s)))
        self._filters_s = smoothed_s, 2.0**_QUICK_OCTAVES * smoothed_s, _STEADY_OVER_S
        self._model = Regression(
            *_prior(dynamics, self.scale), _FIRST_NOISE * self.scale, _INDEPENDENT_S, _OWN
        )
        self._smooth = np.zeros((3, count + 6, _SEEN + 1))  # each thruster's signals, each axis's
        self._coasting_mps = np.zeros((count, 2))
        self._waiting = np.zeros((_KEPT_ROWS, 2, 6, _SEEN + 2))  # as the regression takes them
        self._kept = np.zeros((_KEPT_ROWS, FORCES + VERSIONS * count))
        self._rows = self._learned = 0
        self._until_s = -math.inf
        self.period_s = 0.1
        self.figures = np.zeros((2, 4, 6))  # of the newest row; NaN on an axis with no measurement
        self.signatures = np.zeros((2, count, 6))  # each thruster's effect in it, were it sound
        self.gains = np.zeros((3, count))
        # The share of each axis's quick motion that thrust explains; negative if it moves against.
        self.follows = np.zeros(6)

    def observe(self, row: Row, history: ThrustHistory, ahead_s: float, service: Array) -> None:
        """`service` is a Service as one array."""
        at, model = self._rows % _KEPT_ROWS, self._model
        _observe(
            self._body, self._layout, history.clock, history.impulse_ns, row.from_s, row.to_s,
            ahead_s, row.values, service, model.coefficients, model.covariance, model.variance,
            self._filters_s, row.from_s != self._until_s, self._smooth, self._coasting_mps,
            self._kept[at], self._waiting[at], self.figures, self.signatures, self.gains,
        )  # fmt: skip
        self._rows, self._until_s = self._rows + 1, row.to_s
        self.period_s += 0.1 * (row.to_s - row.from_s - self.period_s)

    @property
    def newest(self) -> Array:
        return np.asarray(self._kept[(self._rows - 1) % _KEPT_ROWS])

    @property
    def motion(self) -> Array:
        return self.newest[MOTION:THRUST]

    def latest(self, span_s: float) -> Array:
        count = min(max(round(span_s / self.period_s), 1), self._rows)
        return self._kept.take(range(self._rows - count, self._rows), axis=0, mode="wrap")

    def between(self, from_s: float, to_s: float) -> Array:
        """The kept rows that lie within these times."""
        count = int(min(2 * (self.newest[TO] - from_s) / self.period_s + 8, _KEPT_ROWS))
        places = np.arange(max(self._rows - count, 0), self._rows) % _KEPT_ROWS
        is_within = (self._kept[places, FROM] >= from_s) & (self._kept[places, TO] <= to_s)
        return np.asarray(self._kept[places[is_within]])

    def learn_until(self, time_s: float) -> None:
        first, model = max(self._learned, self._rows - _KEPT_ROWS), self._model
        batch_s = min(_BATCH_SHARE * first * self.period_s, _LONGEST_BATCH_S)
        if first == self._rows or self._kept[first % _KEPT_ROWS, TO] + batch_s > time_s:
            return
        places = np.arange(first, self._rows) % _KEPT_ROWS
        places = places[self._kept[places, TO] <= time_s]
        self._learned = first + len(places)
        model.learn(self._waiting[places])
        # A controller answers a disturbance with thrust against it. Were later thrust allowed to
        # explain earlier motion in that sense, the model would learn the controller.
        model.keep_positive(_EARLY)
        way = np.sign(model.coefficients[QUICK, :, : len(_FIRST_SECOND)] @ _FIRST_SECOND)
        self.follows = way * model.explained_share(QUICK)

    def skip_unlearned(self) -> None:
        """The rows that wait to be learned hold a fault that was not allowed for."""
        self._learned = self._rows

    def noise_n(self) -> Array:
        """The quick change of each thruster's force that would be as large as the residuals."""
        weights = np.isfinite(self.figures[QUICK, RESIDUAL]) / self._model.variance[QUICK]
        return np.asarray((weights @ self.per_n**2 + 1e-12) ** -0.5)


def _scale(dynamics: Dynamics, per_n: Array) -> Array:
    """A large acceleration for each axis, also where no thruster pushes."""
    driven = np.abs(per_n) @ np.maximum(dynamics.force_high_n, -dynamics.force_low_n) / 2
    least = 0.1 * np.repeat([driven[:3].max(), driven[3:].max()], 3)
    return np.asarray(np.maximum(np.maximum(driven, least), 1e-6))


def _layout(dynamics: Dynamics, per_n: Array, scale: Array) -> Array:
    # Few files have the height of the centre of gravity right, so sway may roll and surge pitch.
    leverage = np.zeros_like(per_n)
    leverage[3:5] = per_n[1::-1] * (scale[3:5] / scale[1::-1])[:, None]
    layers = per_n, leverage, dynamics.wrench_per_n * dynamics.in_fluid, np.ones_like(per_n)
    return np.asarray(np.isin(range(6), dynamics.axes)[:, None] * np.array(layers))


def _prior(dynamics: Dynamics, scale: Array) -> tuple[Array, Array]:
    """The mean and sigma of each axis's coefficients. A loose hull would take in faults."""
    mean, sigma = np.zeros((2, 6, _SEEN))
    masses, wet = dynamics.mass.diagonal(), float(dynamics.in_fluid)
    speeds = np.maximum(scales.top_speeds(dynamics, scale * masses), 1e-3)
    is_linear, drag_error = np.arange(6) < 3, 0.07 * wet * scale
    for term, expected, spread in (
        (_GAIN, 0.9, 0.2),
        (_EARLY, 0.0, 0.3),
        (_LATE, 0.0, 0.3),
        (_LATER, 0.0, 0.3),
        (_START_UP, 0.2 * wet, 0.2 * wet),
        (_CURVE, 0.0, 0.2),
        (_INFLOW, 0.3 * wet, 0.3 * wet),
        (_LEVER, 0.0, 0.1),
        (_SPEED, -0.8 * dynamics.linear_drag.diagonal() / masses, drag_error / speeds),
        (_DRAG, -0.8 * dynamics.quadratic_drag.diagonal() / masses, drag_error / speeds**2),
        (_BIAS, 0.0, 0.05 * scale + _GYRO_BIAS_RPS * dynamics.linear_drag.diagonal() / masses),
        (_CORIOLIS, 0.7, 0.3),
        (_TILT, 0.8, 0.3),
        (_OFFSET, 0.0, 0.08 * is_linear),
        (_OTHER_OFFSET, 0.0, 0.08 * is_linear),
    ):
        mean[:, term], sigma[:, term] = expected, np.maximum(spread, 1e-6)
    return mean, sigma


@compiled
def _observe(
    body: eq.GeneralBody, layout: Array, clock: Array, impulse_ns: Array, from_s: float,
    to_s: float, ahead_s: float, values: Array, service: Array, coefficients: Array,
    covariance: Array, variance: Array, filters_s: tuple[float, float, float], is_first: bool,
    smooth: Array, coasting_mps: Array, kept: Array, waiting: Array, figures: Array,
    signatures: Array, gains: Array,
) -> None:  # fmt: skip
    count, step_s = layout.shape[2], to_s - from_s
    force_n = kept[FORCES:].reshape((VERSIONS, count))
    mean_forces(clock, impulse_ns, from_s, to_s, ahead_s, force_n)
    kept[FROM], kept[TO] = from_s, to_s
    known, signals = values.copy(), np.zeros(smooth.shape[1:])
    for at in range(motion.ROW_SIZE):
        kept[MOTION + at] = values[at]
        known[at] = values[at] if abs(values[at]) < 1e6 else 0.0
    for at in range(count):
        gains[DEMAND, at] = force_n[versions.FILED, at]
        gains[GAIN, at] = service[0 if gains[DEMAND, at] > 0.0 else 1, at]
        gains[STEADY_FORCE, at] = service[2, at]
    has_velocity = known[motion.HAS_VELOCITY] > 0.0
    if not has_velocity:
        _coast(body, layout[_PER_N], gains, step_s, coasting_mps, known, signals)
    _thruster_terms(force_n, layout[_ADVANCE], known, signals)
    _hull_terms(body, known, signals[count:], kept[THRUST:])
    bands = _split(signals, smooth, filters_s, math.inf if is_first else step_s)
    for axis in range(6):
        is_measured = abs(values[motion.ACCELERATION + axis]) < 1e6 and layout[_MOVES, axis, 0] > 0
        for band in range(2):
            row, model = waiting[band, axis], coefficients[band, axis]
            figure, effects = figures[band, :, axis], signatures[band, :, axis]
            figure[DOUBT] = _gather(bands[band], layout, gains, model, band, axis, row, effects)
            _predict(row, model, covariance[band, axis], figure)
            figure[VARIANCE], row[-1] = variance[band, axis], step_s
            # Without a velocity, the steady drag is unknown.
            if not is_measured or (band == STEADY and axis < 2 and not has_velocity):
                figure[RESIDUAL], row[-1] = np.nan, 0.0
        if not is_measured:
            kept[THRUST + axis] = np.nan


@inlined
def _coast(
    body: eq.GeneralBody, per_n: Array, gains: Array, step_s: float, coasting_mps: Array,
    known: Array, signals: Array,
) -> None:  # fmt: skip
    """With no velocity measured, drag is reckoned at the speed that the file expects.

    Each thruster's part in that speed is kept apart: one that dies takes its drag with it.
    """
    for axis in range(2):
        before_mps = after_mps = 0.0
        for at in range(len(coasting_mps)):
            before_mps += gains[GAIN, at] * coasting_mps[at, axis]
        slowing = 1.0 + step_s * eq.drag_rate_per_s(body, axis, 0.5 * abs(before_mps))
        for at in range(len(coasting_mps)):
            pushed_mps = step_s * per_n[axis, at] * gains[DEMAND, at]
            coasting_mps[at, axis] = (coasting_mps[at, axis] + pushed_mps) / slowing
            after_mps += gains[GAIN, at] * coasting_mps[at, axis]
        known[motion.VELOCITY + axis] = after_mps
        for at in range(len(coasting_mps)):
            signals[at, _COASTING + 2 * axis] = coasting_mps[at, axis]
            signals[at, _COASTING + 2 * axis + 1] = coasting_mps[at, axis] * abs(after_mps)


@inlined
def _thruster_terms(forces_n: Array, advance: Array, values: Array, signals: Array) -> None:
    for at in range(forces_n.shape[1]):
        force_n, terms, advance_mps = forces_n[:, at], signals[at], 0.0
        for axis in range(6):
            advance_mps += advance[axis, at] * values[motion.VELOCITY + axis]
        filed_n = terms[_GAIN] = terms[_LEVER] = force_n[versions.FILED]
        terms[_EARLY] = force_n[versions.PROMPT] - filed_n
        terms[_LATE] = force_n[versions.SLOW] - filed_n
        terms[_LATER] = 0.5 * (force_n[versions.SLOWER] + force_n[versions.SLOWEST]) - filed_n
        terms[_START_UP] = force_n[versions.STARTED] - filed_n
        terms[_CURVE] = force_n[versions.SHAFT] - filed_n
        terms[_INFLOW] = -abs(force_n[versions.SHAFT]) * advance_mps / SCREW_SPEED_MPS


@inlined
def _hull_terms(body: eq.GeneralBody, values: Array, signals: Array, thrust: Array) -> None:
    """The regressors that are not thrust's, and the acceleration that the file leaves to it."""
    velocity, down = eq.six_at(values, motion.VELOCITY), eq.triple_at(values, motion.DOWN)
    coriolis = eq.coriolis_wrench(velocity, eq.times_mass(body, velocity))
    weight = eq.add3((0.0, 0.0, 0.0), body.values[eq.NET_WEIGHT], down)
    restoring = weight + eq.cross(eq.triple_at(body.values, eq.RIGHTING_MOMENT), down)
    drag = eq.drag_wrench(body, velocity)
    for axis in range(6):
        turning = tilting = dragging = 0.0
        for other in range(6):
            per_mass = body.values[eq.INVERSE_MASS + 6 * axis + other]
            turning -= per_mass * coriolis[other]
            tilting += per_mass * restoring[other]
            dragging -= per_mass * drag[other]
        terms = signals[axis]
        terms[_SPEED], terms[_DRAG] = velocity[axis], velocity[axis] * abs(velocity[axis])
        terms[_BIAS], terms[_CORIOLIS], terms[_TILT] = 1.0, turning, tilting
        # A sensor that is off centre takes some of the angular acceleration for linear.
        terms[_OFFSET] = values[motion.ACCELERATION + 3 + (axis + 1) % 3]
        terms[_OTHER_OFFSET] = values[motion.ACCELERATION + 3 + (axis + 2) % 3]
        terms[_SEEN] = values[motion.ACCELERATION + axis]
        thrust[axis] = terms[_SEEN] - turning - tilting - dragging


@compiled
def _split(
    signals: Array, smooth: Array, filters_s: tuple[float, float, float], step_s: float
) -> Array:
    """Into the two bands. An infinite step starts the filters settled."""
    quick, slow, steady = [-math.expm1(-step_s / each_s) for each_s in filters_s]
    bands = np.empty((2, *signals.shape))
    for i in range(signals.shape[0]):
        for j in range(signals.shape[1]):
            smooth[0, i, j] += quick * (signals[i, j] - smooth[0, i, j])
            smooth[1, i, j] += slow * (smooth[0, i, j] - smooth[1, i, j])
            smooth[2, i, j] += steady * (signals[i, j] - smooth[2, i, j])
            bands[QUICK, i, j] = smooth[0, i, j] - smooth[1, i, j]
            bands[STEADY, i, j] = smooth[2, i, j]
    return bands


@inlined
def _gather(
    signals: Array, layout: Array, gains: Array, model: Array, band: int, axis: int, row: Array,
    effects: Array,
) -> float:  # fmt: skip
    """Fills one axis's row and each thruster's effect. Returns the variance of start-ups."""
    count, doubt = len(effects), 0.0
    for term in range(_SEEN + 1):
        row[term] = signals[count + axis, term]
    for at in range(count):
        per_n, own, effect = layout[_PER_N, axis, at], signals[at], 0.0
        for term in range(_OWN):
            part = own[term] * (layout[_LEVERAGE, axis, at] if term == _LEVER else per_n)
            effect += model[term] * part
            row[term] += gains[GAIN, at] * part
        if axis < 2:
            effect += model[_SPEED] * own[_COASTING + 2 * axis]
            effect += model[_DRAG] * own[_COASTING + 2 * axis + 1]
        effects[at] = effect
        row[_GAIN] += (band == STEADY) * gains[STEADY_FORCE, at] * per_n
        doubt += (model[_START_UP] * per_n * own[_START_UP]) ** 2
    return doubt


@inlined
def _predict(row: Array, model: Array, covariance: Array, figure: Array) -> None:
    expected = predicted = doubt = 0.0
    for term in range(_SEEN):
        predicted += model[term] * row[term]
        expected += model[term] * row[term] * (term < _OWN)
        for other in range(_SEEN):
            doubt += row[term] * covariance[term, other] * row[other]
    figure[RESIDUAL], figure[EXPECTED] = row[_SEEN] - predicted, expected
    figure[DOUBT] += doubt
