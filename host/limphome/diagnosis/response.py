"""How this vehicle's motion follows its thrust, learned from the dive itself.

Each axis's acceleration is a linear regression on the versions of the thrust and on the hull's
own motion, with the vehicle file as the prior. There is one regression for quick changes and one
for slow ones, since real water disturbs the two quite differently. Rows are learned some seconds
late, so that a fault is noticed before it can be taken into the model.
"""

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled, inlined
from limphome.diagnosis import motion
from limphome.diagnosis import thrust_history as versions
from limphome.diagnosis.motion import Row
from limphome.diagnosis.thrust_history import VERSIONS, ThrustHistory, mean_forces
from limphome.model import equations as eq
from limphome.model import scales
from limphome.model.dynamics import Dynamics

QUICK, STEADY = range(2)  # the bands
SCREW_SPEED_MPS = 3.5  # of advance, at which a small propeller at full speed gives nothing
_SMOOTHED_S, _STEADY_OVER_S = 0.1, 0.7
_GYRO_BIAS_RPS = 0.03
_MEMORY_S, _NOISE_MEMORY_S = 150.0, 30.0
_INDEPENDENT_S = 0.4  # residuals closer together than this tell nothing new
_TAILS = 3.0  # Student's degrees of freedom: real residuals come in bursts
_KEPT_ROWS = 1024

# Regressors. Those before _OWN belong to thrusters; all but GAIN are differences from it.
GAIN, _EARLY, _LATE, _LATER, _START_UP, _CURVE, _INFLOW, _LEVER, _OWN = range(9)
_SPEED, _DRAG, BIAS, _CORIOLIS, _TILT, _OFFSET, _OTHER_OFFSET, TERMS = range(_OWN, _OWN + 8)
_SEEN = TERMS  # a row of regressors ends with what was measured

# Each band's figures for a row: the residual, its usual variance, the variance that start-ups
# and faulty thrusters add to that, and all of the thrust's expected effect.
RESIDUAL, VARIANCE, DOUBT, EXPECTED = range(4)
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
        full_n = np.maximum(dynamics.force_high_n, -dynamics.force_low_n)
        driven = np.abs(self.per_n) @ full_n / 2
        # A large acceleration for each axis, also where no thruster pushes.
        self.scale = np.maximum(driven, 0.1 * np.repeat([driven[:3].max(), driven[3:].max()], 3))
        self.scale = np.maximum(self.scale, 1e-6)
        lever = np.zeros_like(self.per_n)
        lever[3:5] = self.per_n[1::-1] * (self.scale[3:5] / self.scale[1::-1])[:, None]
        moves = np.isin(range(6), dynamics.axes)[:, None]
        self._layout = moves * np.array([
            self.per_n, lever, dynamics.wrench_per_n * dynamics.in_fluid, np.ones_like(lever)
        ])  # fmt: skip
        # Nothing that thrust does is quicker than its lag.
        smoothed_s = max(_SMOOTHED_S, float(np.median(dynamics.lag_s)))
        self._filters_s = smoothed_s, 4.0 * smoothed_s, _STEADY_OVER_S
        self._prior, self._precision = _prior(dynamics, self.scale)
        self.coefficients = np.array([self._prior] * 2)  # (band, axis, term)
        self._normal = np.zeros((2, 6, TERMS + 1, TERMS + 1))
        self._noise = np.zeros((2, 2, 6))  # each band's variance, and the seconds it rests on
        self._noise[:, 0] = (0.02 * self.scale) ** 2
        self._smooth = np.zeros((3, _OWN * count + 6 * (TERMS + 1 - _OWN) + 1))
        self._waiting = np.zeros((_KEPT_ROWS, 2, 6, TERMS + 2))  # regressors, measured, weight
        self._kept = np.zeros((_KEPT_ROWS, FORCES + VERSIONS * count))
        self._rows = self._learned = 0
        self.period_s = 0.1
        self.figures = np.zeros((2, 4, 6))  # of the newest row; NaN on an axis with no measurement
        self.signatures = np.zeros((2, count, 6))  # each thruster's effect in it, were it sound
        self.gains = np.zeros((3, count))  # as they are taken to be: gain, steady force, demand

    def observe(self, row: Row, history: ThrustHistory, ahead_s: float, service: Array) -> None:
        """`service` is a Service as one array."""
        at = self._rows % _KEPT_ROWS
        _observe(
            self._body, self._layout, history.clock, history.impulse_ns, row.from_s, row.to_s,
            ahead_s, row.values, service, self.coefficients, self._noise, self._filters_s,
            self._smooth, self._kept[at], self._waiting[at], self.figures, self.signatures,
            self.gains,
        )  # fmt: skip
        self._rows += 1
        self.period_s += 0.1 * (row.to_s - row.from_s - self.period_s)
        self._learned = max(self._learned, self._rows - _KEPT_ROWS)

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
        first = self._learned
        while self._learned < self._rows and self._kept[self._learned % _KEPT_ROWS, TO] <= time_s:
            self._learned += 1
        if self._learned > first:
            _learn(
                self._waiting, first, self._learned, self.coefficients, self._normal, self._noise
            )
            normal = self._normal / self._noise[:, 0, :, None, None]
            known = normal[..., :TERMS, :TERMS] + self._precision[..., None] * np.eye(TERMS)
            pull = normal[..., :TERMS, _SEEN] + self._precision * self._prior
            self.coefficients = np.linalg.solve(known, pull[..., None])[..., 0]

    def skip_unlearned(self) -> None:
        """The rows that wait to be learned hold a fault that was not allowed for."""
        self._learned = self._rows

    def noise_n(self) -> Array:
        """The quick change of each thruster's force that would be as large as the residuals."""
        is_measured = np.isfinite(self.figures[QUICK, RESIDUAL])
        return np.asarray((is_measured / self._noise[QUICK, 0] @ self.per_n**2 + 1e-12) ** -0.5)

    def explained_share(self) -> Array:
        """Of each axis's quick motion, by the thrust: negative if it moves against the thrust."""
        normal = self._normal[QUICK]
        thrust = self.coefficients[QUICK, :, :_OWN]
        energy = np.einsum("ai,aij,aj->a", thrust, normal[:, :_OWN, :_OWN], thrust)
        noise = self._noise[QUICK, 0] * self._noise[QUICK, 1].clip(1.0, _MEMORY_S) / _INDEPENDENT_S
        # Over all versions, the thrust's effect goes with the thrust or against it.
        along = np.einsum("ai,ai->a", thrust, normal[:, :_OWN, GAIN] + normal[:, :_OWN, _LATE])
        return np.asarray(np.sign(along) * energy / (energy + noise))


def _prior(dynamics: Dynamics, scale: Array) -> tuple[Array, Array]:
    """The mean and the precision of each axis's coefficients."""
    mean, sigma = np.zeros((6, TERMS)), np.full((6, TERMS), 1e-6)
    masses, wet = dynamics.mass.diagonal(), float(dynamics.in_fluid)
    speeds = np.maximum(scales.top_speeds(dynamics, scale * masses), 1e-3)
    is_linear = np.arange(6) < 3
    for term, expected, spread in (
        (GAIN, 0.9, 0.2),
        (_EARLY, 0.0, 0.3),
        (_LATE, 0.0, 0.3),
        (_LATER, 0.0, 0.3),
        (_START_UP, 0.2 * wet, 0.2 * wet),
        (_CURVE, 0.0, 0.2),
        (_INFLOW, 0.3 * wet, 0.3 * wet),
        (_LEVER, 0.0, 0.1),
        (_SPEED, -0.8 * dynamics.linear_drag.diagonal() / masses, 0.15 * wet * scale / speeds),
        (_DRAG, -0.8 * dynamics.quadratic_drag.diagonal() / masses, 0.2 * wet * scale / speeds**2),
        (BIAS, 0.0, 0.05 * scale + _GYRO_BIAS_RPS * dynamics.linear_drag.diagonal() / masses),
        (_CORIOLIS, 0.7, 0.3),
        (_TILT, 0.8, 0.3),
        (_OFFSET, 0.0, 0.08 * is_linear),
        (_OTHER_OFFSET, 0.0, 0.08 * is_linear),
    ):
        mean[:, term], sigma[:, term] = expected, np.maximum(spread, 1e-6)
    return mean, sigma**-2


@inlined
def _hull_terms(body: eq.GeneralBody, values: Array, terms: Array, thrust: Array) -> None:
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
        row = terms[(TERMS + 1 - _OWN) * axis :]
        row[_SPEED - _OWN], row[_DRAG - _OWN] = velocity[axis], velocity[axis] * abs(velocity[axis])
        row[BIAS - _OWN], row[_CORIOLIS - _OWN], row[_TILT - _OWN] = 1.0, turning, tilting
        # A sensor that is off centre takes some of the angular acceleration for linear.
        row[_OFFSET - _OWN] = values[motion.ACCELERATION + 3 + (axis + 1) % 3]
        row[_OTHER_OFFSET - _OWN] = values[motion.ACCELERATION + 3 + (axis + 2) % 3]
        row[_SEEN - _OWN] = values[motion.ACCELERATION + axis]
        thrust[axis] = values[motion.ACCELERATION + axis] - turning - tilting - dragging


@inlined
def _coast(
    body: eq.GeneralBody, per_n: Array, force_n: Array, service: Array, step_s: float,
    surge_mps: Array, sway_mps: Array, known: Array,
) -> None:  # fmt: skip
    """With no velocity measured, drag is reckoned at the speed that the file expects."""
    for axis, speed_mps in enumerate((surge_mps, sway_mps)):
        push = 0.0
        for at in range(len(force_n)):
            push += per_n[axis, at] * service[int(force_n[at] < 0.0), at] * force_n[at]
        rate_per_s = eq.drag_rate_per_s(body, axis, 0.5 * abs(speed_mps[0]))
        speed_mps[0] = (speed_mps[0] + step_s * push) / (1.0 + step_s * rate_per_s)
        known[motion.VELOCITY + axis] = speed_mps[0]


@inlined
def _thruster_terms(force_n: Array, advance_mps: float, terms: Array) -> None:
    filed_n = terms[GAIN] = terms[_LEVER] = force_n[versions.FILED]
    terms[_EARLY] = force_n[versions.PROMPT] - filed_n
    terms[_LATE] = force_n[versions.SLOW] - filed_n
    terms[_LATER] = 0.5 * (force_n[versions.SLOWER] + force_n[versions.SLOWEST]) - filed_n
    terms[_START_UP] = force_n[versions.STARTED] - filed_n
    terms[_CURVE] = force_n[versions.SHAFT] - filed_n
    terms[_INFLOW] = -abs(force_n[versions.SHAFT]) * advance_mps / SCREW_SPEED_MPS


@compiled
def _observe(
    body: eq.GeneralBody, layout: Array, clock: Array, impulse_ns: Array, from_s: float,
    to_s: float, ahead_s: float, values: Array, service: Array, coefficients: Array, noise: Array,
    filters_s: tuple[float, float, float],
    smooth: Array, kept: Array, waiting: Array, figures: Array, signatures: Array, gains: Array,
) -> None:  # fmt: skip
    count, step_s = layout.shape[2], to_s - from_s
    force_n = kept[FORCES:].reshape((VERSIONS, count))
    mean_forces(clock, impulse_ns, from_s, to_s, ahead_s, force_n)
    kept[FROM], kept[TO] = from_s, to_s
    known, is_measured = values.copy(), np.empty(6, np.bool_)
    for at in range(motion.ROW_SIZE):
        kept[MOTION + at] = values[at]
        known[at] = values[at] if abs(values[at]) < 1e6 else 0.0
    if not known[motion.HAS_VELOCITY]:
        _coast(
            body,
            layout[0],
            force_n[versions.FILED],
            service,
            step_s,
            smooth[1, -1:],
            smooth[2, -1:],
            known,
        )
    raw, own = np.zeros(smooth.shape[1]), _OWN * count
    _hull_terms(body, known, raw[own:], kept[THRUST:])
    for at in range(count):
        advance_mps = 0.0
        for axis in range(6):
            advance_mps += layout[2, axis, at] * known[motion.VELOCITY + axis]
        _thruster_terms(force_n[:, at], advance_mps, raw[_OWN * at :])
        gains[2, at] = force_n[versions.FILED, at]
        gains[0, at], gains[1, at] = service[0 if gains[2, at] > 0.0 else 1, at], service[2, at]

    # The filters start settled, at the start and after a gap. Their last entry is their time.
    is_broken = abs(from_s - smooth[0, -1]) > 1e-6
    shares = [1.0 if is_broken else -np.expm1(-step_s / each_s) for each_s in filters_s]
    bands = np.empty((2, len(raw)))
    for at in range(len(raw) - 1):
        smooth[0, at] += shares[0] * (raw[at] - smooth[0, at])
        smooth[1, at] += shares[1] * (smooth[0, at] - smooth[1, at])
        smooth[2, at] += shares[2] * (raw[at] - smooth[2, at])
        bands[QUICK, at], bands[STEADY, at] = smooth[0, at] - smooth[1, at], smooth[2, at]
    smooth[0, -1] = to_s

    regressors = np.empty(TERMS + 2)
    for axis in range(6):
        is_measured[axis] = abs(values[motion.ACCELERATION + axis]) < 1e6 and layout[3, axis, 0]
        if not is_measured[axis]:
            kept[THRUST + axis] = np.nan
        for band in (QUICK, STEADY):
            model = coefficients[band, axis]
            regressors[:] = 0.0
            doubt = 0.0
            for at in range(count):
                effect = 0.0
                for term in range(_OWN):
                    part = layout[int(term == _LEVER), axis, at] * bands[band, _OWN * at + term]
                    effect += model[term] * part
                    regressors[term] += gains[0, at] * part
                regressors[GAIN] += (band != QUICK) * gains[1, at] * layout[0, axis, at]
                doubt += (0.4 * layout[0, axis, at] * bands[band, _OWN * at + _START_UP]) ** 2
                signatures[band, at, axis] = effect
            for term in range(_OWN, TERMS + 1):
                regressors[term] = bands[band, own + (TERMS + 1 - _OWN) * axis + term - _OWN]
            expected = predicted = 0.0
            for term in range(TERMS):
                predicted += model[term] * regressors[term]
                expected += model[term] * regressors[term] * (term < _OWN)
            # Without a velocity, the steady drag is unknown.
            is_known = is_measured[axis] and (
                band == QUICK or axis > 1 or known[motion.HAS_VELOCITY] > 0
            )
            residual = regressors[_SEEN] - predicted if is_known else np.nan
            regressors[-1] = step_s if is_known else 0.0
            waiting[band, axis] = regressors
            figures[band, RESIDUAL, axis], figures[band, EXPECTED, axis] = residual, expected
            figures[band, VARIANCE, axis], figures[band, DOUBT, axis] = noise[band, 0, axis], doubt


@compiled
def _learn(
    waiting: Array, first: int, end: int, coefficients: Array, normal: Array, noise: Array
) -> None:
    """Adds rows to the normal equations, each weighted as Student's t would have it."""
    for band in range(2):
        for axis in range(6):
            sums, model = normal[band, axis], coefficients[band, axis]
            elapsed_s = 0.0
            for place in range(first, end):
                row = waiting[place % _KEPT_ROWS, band, axis]
                step_s, residual = row[-1], row[_SEEN]
                if step_s == 0.0:
                    continue
                for term in range(TERMS):
                    residual -= model[term] * row[term]
                weight = (_TAILS + 1.0) / (_TAILS + residual**2 / noise[band, 0, axis])
                noise[band, 1, axis] += step_s
                rate = step_s / min(0.3 * noise[band, 1, axis] + 2.0 * step_s, _NOISE_MEMORY_S)
                noise[band, 0, axis] += rate * (weight * residual**2 - noise[band, 0, axis]) + 1e-14
                weight *= min(step_s / _INDEPENDENT_S, 1.0) * (1.0 if band == QUICK else 0.3)
                elapsed_s += step_s
                for i in range(TERMS + 1):
                    for j in range(TERMS + 1):
                        sums[i, j] += weight * row[i] * row[j]
            sums *= np.exp(-elapsed_s / _MEMORY_S)
