"""Navigation as an estimator gives it: smooth, and wrong for seconds at a time."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import compiled
from limphome.model.equations import add3, cross, forward_in_ned, multiply, to_body, to_ned
from limphome.model.equations import triple_at as triple
from limphome.model.state import LINEAR, POSITION, STATE_SIZE, read_motion, write_motion
from limphome_hil.noise import Noise
from limphome_hil.plants.base import EFFORT, STATE, TIME, WAVE_HEAD
from limphome_hil.plants.flow import wander
from limphome_hil.records import Record, Records, filled, layout, store
from limphome_hil.rotations import turned
from limphome_hil.scenario import Disturbance, ScenarioFile
from limphome_hil.water import Effects, any_way

# Each of position, attitude, velocity and rates, as one sigma.
_SIGMA = np.repeat([0.02, math.radians(0.5), 0.01, math.radians(0.5)], 3)
_LEFT_BY_SMOOTHING = np.repeat([0.25, 0.25, 0.25, 1.0], 3)
_WANDER = np.r_[0.04, 0.04, 0.01, np.radians([0.5, 0.5, 1.0]), 0.015, 0.015, 0.015]
_WANDER_LIFE_S, _BURST_LIFE_S, _BURST_SPREAD = 3.0, 5.0, 0.5
_WANDER_PER_MPS = 5.0  # level velocity is less sure under way, as in real tank runs
_COMPASS_LAG_S = 1.0
_SPIKE_CHANCE, _SPIKE_SIGMAS = 0.05, 40.0
_KINDS = ("nav-spikes", "position-jump", "velocity-zeros", "position-freeze", "position-absent")
_NO_SPIKE = np.zeros(12)
_LEVEL = (1.0, 0.0, 0.0, 0.0)

_ESTIMATOR = layout(
    "smoothing_s drift_m compass_pull_rad pull_way_rad dvl_turn_rad by_satellite dead_reckons"
    " time_s reported_s effort burst",
    dvl_at_m=3, gyro_bias_rps=3, wander_size=9, white_size=12,
    velocity_mps=3, wander=9, drifted_m=2, reckoned_m=2,
)  # fmt: skip


class Navigation:
    def __init__(
        self,
        file: ScenarioFile,
        effects: Effects,
        afloat: bool,
        gyro_bias_rps: Array,
        random: np.random.Generator,
        slow_random: np.random.Generator,
    ) -> None:
        world, self._random = file.world, random
        self._disturbances = [each for each in file.disturbance if each.kind in _KINDS]
        self._period_s, self._due_s = 1.0 / world.nav_rate_hz, 0.0
        white_size = world.nav_noise * _SIGMA
        self._estimator = filled(
            _ESTIMATOR,
            smoothing_s=effects.nav_smoothing_s,
            drift_m=effects.nav_drift_m,
            compass_pull_rad=math.radians(effects.compass_pull_deg),
            pull_way_rad=slow_random.uniform(0, 2 * math.pi),
            dvl_turn_rad=math.radians(effects.dvl_turn_deg),
            by_satellite=afloat,
            dead_reckons=world.dead_reckoning,
            time_s=-1.0,
            dvl_at_m=any_way(slow_random, effects.dvl_offset_m),
            gyro_bias_rps=gyro_bias_rps,
            wander_size=world.nav_noise * effects.nav_wander * _WANDER,
            white_size=white_size * _LEFT_BY_SMOOTHING if effects.nav_smoothing_s else white_size,
            wander=slow_random.normal(size=9),
        )
        self._slow_noise = Noise(slow_random, 12)
        self._frozen: Array | None = None

    def follow(self, time_s: float, ride: Array) -> Array | None:
        """The state that it reports at the ride's end, if one is due."""
        _follow(self._estimator, ride)
        if time_s < self._due_s - 1e-6:
            return None
        self._due_s = max(self._due_s + self._period_s, time_s)
        white, spike = self._random.standard_normal(12), _NO_SPIKE
        active = [each for each in self._disturbances if each.active_at(time_s)]
        kinds = [each.kind for each in active]
        if "nav-spikes" in kinds and self._random.random() < _SPIKE_CHANCE:
            spiked, spike = self._random.integers(12), np.zeros(12)
            spike[spiked] = _SPIKE_SIGMAS * _SIGMA[spiked] * self._random.normal()
        state = _report(self._estimator, ride, white, spike, self._slow_noise.take(1))
        if "position-freeze" not in kinds:
            self._frozen = None
        for each in active:
            self._disturb(state, each)
        return state

    def _disturb(self, state: Array, disturbance: Disturbance) -> None:
        match disturbance.kind:
            case "position-jump":
                state[POSITION] += disturbance.offset_m or 0.0
            case "velocity-zeros":
                state[LINEAR] = np.nan if disturbance.flagged else 0.0
            case "position-absent":
                state[:2] = state[LINEAR] = np.nan
            case "position-freeze":
                self._frozen = state.copy() if self._frozen is None else self._frozen
                state[:2], state[LINEAR] = self._frozen[:2], self._frozen[LINEAR]


@compiled
def _follow(estimators: Records, ride: Array) -> None:
    """Smooth the velocity where the DVL sits, and the current that pulls the compass."""
    estimator: Record = estimators[0]
    for row in ride:
        position_m, _, velocity = read_motion(row[STATE:])
        seen = add3(velocity[:3], 1.0, cross(velocity[3:], triple(estimator.dvl_at_m, 0)))
        step_s, kept = row[TIME] - estimator.time_s, 0.0
        if estimator.time_s < 0.0:
            estimator.reported_s = row[TIME]
            store(estimator.reckoned_m, 0, position_m[:2])
        elif estimator.smoothing_s:
            kept = math.exp(-step_s / estimator.smoothing_s)
        gap = add3(triple(estimator.velocity_mps, 0), -1.0, seen)
        store(estimator.velocity_mps, 0, add3(seen, kept, gap))
        share = min(step_s / _COMPASS_LAG_S, 1.0)
        estimator.effort += share * (min(row[EFFORT], 1.0) - estimator.effort)
        estimator.time_s = row[TIME]


@compiled
def _report(estimators: Records, ride: Array, white: Array, spike: Array, slow: Array) -> Array:
    estimator: Record = estimators[0]
    step_s, estimator.reported_s = estimator.time_s - estimator.reported_s, estimator.time_s
    error = np.empty(12)
    for at in range(12):
        error[at] = estimator.white_size[at] * white[at] + spike[at]
    # Real errors come in bursts: their size wanders too.
    estimator.burst = wander(estimator.burst, _BURST_LIFE_S, step_s, slow[0, 9])
    size = math.exp(_BURST_SPREAD * estimator.burst - _BURST_SPREAD**2)
    speed_mps = math.hypot(estimator.velocity_mps[0], estimator.velocity_mps[1])
    for at in range(9):
        estimator.wander[at] = wander(estimator.wander[at], _WANDER_LIFE_S, step_s, slow[0, at])
        growth = 1.0 + _WANDER_PER_MPS * min(speed_mps, 1.0) if at in (6, 7) else 1.0
        error[at] += size * growth * estimator.wander_size[at] * estimator.wander[at]
    for at in range(2):
        estimator.drifted_m[at] += estimator.drift_m * math.sqrt(step_s / 60.0) * slow[0, 10 + at]
        error[at] += estimator.drifted_m[at]
    error[2] += ride[-1, WAVE_HEAD]

    position_m, attitude, velocity = read_motion(ride[-1, STATE:])
    # The motors' field is fixed in the hull, so what it does to the heading depends on the heading.
    north, east, _ = forward_in_ned(attitude)
    pull_rad = estimator.compass_pull_rad * estimator.effort
    pull_rad *= math.sin(math.atan2(east, north) + estimator.pull_way_rad)
    attitude = multiply(turned(_LEVEL, (0.0, 0.0, pull_rad)), turned(attitude, triple(error, 3)))
    # A boat's velocity is measured over ground, and the compass turns it into body axes.
    turn_rad = estimator.dvl_turn_rad + estimator.by_satellite * pull_rad
    linear = to_body(turned(_LEVEL, (0.0, 0.0, turn_rad)), triple(estimator.velocity_mps, 0))
    linear = add3(linear, 1.0, triple(error, 6))
    if estimator.dead_reckons:
        for at, along_mps in enumerate(to_ned(attitude, linear)[:2]):
            estimator.reckoned_m[at] += step_s * along_mps
        position_m = estimator.reckoned_m[0], estimator.reckoned_m[1], position_m[2]
    rates = add3(add3(velocity[3:], 1.0, triple(error, 9)), 1.0, triple(estimator.gyro_bias_rps, 0))
    state = np.empty(STATE_SIZE)
    write_motion(state, (add3(position_m, 1.0, triple(error, 0)), attitude, linear + rates))
    return state
