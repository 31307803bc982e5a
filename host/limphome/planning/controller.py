"""A policy with its parameters found: flown by a pilot, or in the accurate simulator."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from limphome.arrays import Array, Array32
from limphome.compiled import compiled
from limphome.lanes import LANES, load
from limphome.model.dynamics import Dynamics
from limphome.model.state import (
    ATTITUDE,
    LINEAR,
    POSITION,
    STATE_SIZE,
    euler_from_quaternion,
    make_state,
    over_ground,
    rotated_to_ned,
)
from limphome.model.vehicle import Vehicle
from limphome.planning.forms import PolicyForm
from limphome.planning.pilot import CYCLE_S, Pilot, Situation, Target
from limphome.planning.rollouts import Flight, Policy, idle_force_n, make_flight, usable_thrusters

_LOOK_AHEAD_S = 3.0
_TILT_SHARE = 0.7


class PolicyOutput:
    """A policy's forces for one state at a time, from the very code that the search flew."""

    def __init__(
        self, form: PolicyForm, parameters: Array32, dynamics: Dynamics, period_s: float
    ) -> None:
        still = replace(dynamics, current_ned_mps=np.zeros(3))
        self._form, self._dynamics = form, dynamics
        self._flight = make_flight(still, make_state(), np.array([period_s]))
        self._policy = form.policy(self._flight)
        self._parameters = np.repeat(parameters.astype(np.float32)[:, None], LANES, axis=1)
        self._usable = usable_thrusters(dynamics)
        self._idle_n = idle_force_n(dynamics)

    def force_n(self, state: Array, elapsed_s: float) -> Array:
        """For a state taken from the goal, with its velocity over ground."""
        form, flight = self._form, self._flight
        policy = self._policy if form.has_feedback else form.policy(flight, elapsed_s)
        lanes = np.repeat(state.astype(np.float32)[:, None], LANES, axis=1)
        demand_n = np.zeros((len(self._usable), LANES), np.float32)
        _demand(flight, policy, self._parameters, lanes, demand_n)
        force_n = self._idle_n.copy()
        force_n[self._usable] = demand_n[:, 0]
        return force_n.clip(self._dynamics.force_low_n, self._dynamics.force_high_n)


@compiled
def _demand(
    flight: Flight, policy: Policy, parameters: Array32, s: Array32, demand_n: Array32
) -> None:
    motion = (
        (load(s, 0), load(s, 1), load(s, 2)),
        (load(s, 3), load(s, 4), load(s, 5), load(s, 6)),
        (load(s, 7), load(s, 8), load(s, 9), load(s, 10), load(s, 11), load(s, 12)),
    )
    policy.demand(flight, parameters, 0, motion, demand_n)


@dataclass(frozen=True, eq=False)
class Controller:
    """One with a duration is a plan, whose north is the heading at which it starts.

    One without holds a pose for ever, and its north is the goal's heading.
    """

    vehicle: Vehicle
    dynamics: Dynamics  # its force ranges say which thrusters the policy drives, and how hard
    form: PolicyForm
    parameters: Array32
    period_s: float
    duration_s: float | None = None
    made_by: str = ""

    @cached_property
    def output(self) -> PolicyOutput:
        return PolicyOutput(self.form, self.parameters, self.dynamics, self.period_s)

    def pilot(self, dynamics: Dynamics) -> Pilot:
        """Its first `steer` compiles all that it needs."""
        return _ControllerPilot(self)


class _ControllerPilot:
    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._target: Target | None = None
        self._started_s = self._north_rad = 0.0
        self._period = -1
        self._force_n = np.zeros(0)

    def steer(self, situation: Situation, in_time: Callable[[], bool]) -> Array | None:
        controller, target, dynamics = self._controller, situation.target, situation.dynamics
        if target is not self._target:
            self._target, self._started_s, self._period = target, situation.time_s, -1
            if controller.duration_s is None and target.heading_rad is not None:
                self._north_rad = target.heading_rad
            else:
                self._north_rad = float(euler_from_quaternion(situation.state[ATTITUDE])[2])
        elapsed_s = situation.time_s - self._started_s + CYCLE_S / 2
        if elapsed_s >= (controller.duration_s or math.inf) or must_give_way(situation):
            return None
        period = int(elapsed_s / controller.period_s)
        if period != self._period:
            state = over_ground(situation.state, dynamics.current_ned_mps)
            state = seen_from(state, target.position_ned_m, self._north_rad)
            self._force_n = controller.output.force_n(state, period * controller.period_s)
            self._period = period
        return self._force_n.clip(dynamics.force_low_n, dynamics.force_high_n)


def must_give_way(situation: Situation) -> bool:
    """The papers' policies know nothing of boundaries, tilt limits or the safe action."""
    state, walls = situation.state, situation.walls
    upright = 1.0 - 2.0 * (state[4] ** 2 + state[5] ** 2)
    if situation.target.only_slows or upright < math.cos(_TILT_SHARE * situation.max_tilt_rad):
        return True
    if not len(walls):
        return False
    velocity_mps = rotated_to_ned(state[ATTITUDE], state[LINEAR])
    velocity_mps += situation.dynamics.current_ned_mps
    return bool((walls[:, 3] + _LOOK_AHEAD_S * (walls[:, :3] @ velocity_mps)).min() < 0.0)


def seen_from(state: Array, origin_ned_m: Array, north_rad: float = 0.0) -> Array:
    """The state in a level frame that has this origin, and its north along this heading."""
    seen = np.empty(STATE_SIZE)
    seen[:] = state
    north, east, down = state[POSITION] - origin_ned_m
    cosine, sine = math.cos(north_rad), math.sin(north_rad)
    seen[POSITION] = cosine * north + sine * east, cosine * east - sine * north, down
    w, x, y, z = state[ATTITUDE]
    c, s = math.cos(north_rad / 2), math.sin(north_rad / 2)
    seen[ATTITUDE] = c * w + s * z, c * x + s * y, c * y - s * x, c * z - s * w
    return seen
