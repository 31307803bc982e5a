"""What teams use today, to be measured against: PID loops in front of a mixer.

Both are given more than their originals have: gains derived from the vehicle file and suited to
the water, a speed at which the hull is stable, drag fed forward, exact thrust curves, and a mixer
that is optimal under saturation.
"""

import math
from collections.abc import Callable

import daqp
import numpy as np

from limphome.arrays import Array
from limphome.autopilot.route import Route
from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.estimation.measurements import Measurements
from limphome.events import Event
from limphome.model import scales
from limphome.model.state import (
    ATTITUDE,
    POSITION,
    VELOCITY,
    euler_from_quaternion,
    rotated_to_body,
    wrapped_rad,
)
from limphome.planning.allocation import best_allocator
from limphome.planning.pilot import CYCLE_S, Target
from limphome.planning.tracking import TrackingPilot
from limphome_hil.scenario import Fault, Scenario

_FACE_TRAVEL_BEYOND_M = 1.5
# The error of velocity and of rates that calls for full thrust; it must be well above the noise.
_SATURATING_IN_IDEAL = 5 * np.repeat([0.01, math.radians(0.5)], 3)
_SATURATING_IN_REAL = np.repeat([0.2, 0.1], 3)
_VELOCITY_LATE_S = np.repeat([0.15, 0.05], 3)  # allowed for in real water


class PidAutopilot:
    """Position and attitude loops feed PI loops on velocity, as in ArduSub and PX4.

    It learns of a fault at once and turns for home, as if an operator had seen it.
    With `reallocates`, the failed thruster is also struck from the mixer, as PX4 does.
    """

    def __init__(self, scenario: Scenario, reallocates: bool) -> None:
        self._vehicle = vehicle = scenario.vehicle
        self._dynamics = dynamics = vehicle.dynamics
        self.route = Route(vehicle, scenario.file.mission())
        self._coming = sorted(scenario.file.fault, key=lambda fault: fault.at_s)
        self._reallocates = reallocates
        self._mass = dynamics.mass.diagonal()
        self._most = scales.gross_wrench(dynamics).min(axis=0)
        world = scenario.file.world
        delay_s = dynamics.lag_s.max() + CYCLE_S + 0.5 / world.nav_rate_hz + world.nav_delay_s
        is_real = world.water != "ideal" and dynamics.in_fluid
        saturating = _SATURATING_IN_REAL if is_real else _SATURATING_IN_IDEAL
        noise_limit = self._most / self._mass / saturating
        ours = TrackingPilot(dynamics, best_allocator(dynamics))
        self._safe_mps = ours.safe_speed_mps(0.5 / world.nav_rate_hz + world.nav_delay_s)
        delay_s += is_real * _VELOCITY_LATE_S
        self._bandwidth = np.minimum(np.repeat([0.45, 0.6], 3) / delay_s, noise_limit)
        self._top_speeds = scales.top_speeds(dynamics, 0.5 * self._most)
        self._integral = np.zeros(6)
        self._in_mixer = np.ones(len(vehicle.thruster_names))
        self._mix()
        self._armed_s: float | None = None
        self._sample_s: float | None = None
        self._heading_rad = math.radians(scenario.file.start.heading_deg)
        self._commands = np.zeros(len(self._in_mixer))

    def step(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        in_time: Callable[[], bool],
    ) -> Decision:
        events: list[Event] = []
        samples = measured.nav
        if board.armed and self._armed_s is None:
            self._armed_s = time_s
        while self._armed_s is not None and self._coming and self._is_due(time_s - self._armed_s):
            self._learn_of(self._coming.pop(0))
        if samples and board.armed and np.isfinite(samples[-1].state).all():
            state, elapsed_s = samples[-1].state, time_s - (self._sample_s or time_s)
            self._sample_s = time_s
            target = self.route.follow(time_s, state[POSITION], events)
            wrench = self._wrench(state, target, min(elapsed_s, 1.0))
            force_n = daqp.solve(
                self._hessian, -self._columns.T @ wrench, self._no_rows, self._high_n, self._low_n
            )[0]
            self._commands = self._vehicle.curves.command(force_n * self._in_mixer)
        return Decision(self._commands, "travelling", events)

    def _is_due(self, time_s: float) -> bool:
        return time_s >= self._coming[0].at_s

    def _learn_of(self, fault: Fault) -> None:
        self.route.go_home()
        if self._reallocates:
            self._in_mixer[self._vehicle.thruster_index(fault.thruster)] = 0.0
            self._mix()

    def _mix(self) -> None:
        dynamics = self._dynamics
        self._columns = dynamics.wrench_per_n * self._in_mixer * (self._most > 0)[:, None]
        self._hessian = self._columns.T @ self._columns + 1e-6 * np.eye(len(self._in_mixer))
        self._no_rows = np.zeros((0, len(self._in_mixer)))
        self._low_n, self._high_n = dynamics.force_low_n, dynamics.force_high_n

    def _wrench(self, state: Array, target: Target, elapsed_s: float) -> Array:
        offset_m = target.position_ned_m - state[POSITION]
        if self._dynamics.planar:
            offset_m[2] = 0.0
        if self._dynamics.in_fluid and math.hypot(*offset_m[:2]) > _FACE_TRAVEL_BEYOND_M:
            self._heading_rad = math.atan2(offset_m[1], offset_m[0])
        elif target.heading_rad is not None:
            self._heading_rad = target.heading_rad
        angles_rad = wrapped_rad(
            (0.0, 0.0, self._heading_rad) - euler_from_quaternion(state[ATTITUDE])
        )
        error = np.r_[rotated_to_body(state[ATTITUDE], offset_m), angles_rad]
        braking = np.sqrt(0.6 * self._most / self._mass * np.abs(error))
        wanted = np.sign(error) * np.minimum(self._bandwidth / 3 * np.abs(error), braking)
        cruise_mps = min(target.cruise_speed_mps, self._safe_mps)
        wanted[:3] *= min(1.0, cruise_mps / (math.hypot(*wanted[:3]) + 1e-12))
        wanted[3:] = wanted[3:].clip(-self._top_speeds[3:], self._top_speeds[3:])

        drag = (
            self._dynamics.linear_drag.diagonal()
            + self._dynamics.quadratic_drag.diagonal() * abs(wanted)
        )
        gap = wanted - state[VELOCITY]
        self._integral += (
            (self._mass * self._bandwidth + drag) * self._bandwidth / 5 * gap * elapsed_s
        )
        self._integral = self._integral.clip(-0.5 * self._most, 0.5 * self._most)
        wrench = self._mass * self._bandwidth * gap + drag * wanted + self._integral
        return np.asarray(wrench.clip(-self._most, self._most))
