"""The autopilot: (navigation, board status, time) -> commands."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from limphome.arrays import Array
from limphome.autopilot.helm import Helm
from limphome.autopilot.leave_to_test import Circumstances, LeaveToTest
from limphome.autopilot.mission import Mission
from limphome.autopilot.route import Route
from limphome.autopilot.safe_action import Patience, SafeAction
from limphome.autopilot.swell import resisted_m, steered_state
from limphome.board.status import BoardStatus
from limphome.diagnosis.monitor import Monitor, Testing
from limphome.errors import InputError, LimphomeError
from limphome.estimation.estimator import Estimator
from limphome.estimation.measurements import Measurements
from limphome.events import Event
from limphome.model.faults import GAINS, SOUND
from limphome.model.state import LINEAR, POSITION, over_ground
from limphome.model.vehicle import Vehicle
from limphome.planning.controller_file import Controller
from limphome.planning.methods import PlannerKeys
from limphome.planning.pilot import Situation
from limphome.planning.reversals import Reversals

STALE_AFTER_S = 1.5  # of steering on the model alone; then thrust stops
_FADE_IN_S = 2.0
_JUMP_FADES_IN_S = 4.0
_HEADWAY_M = 0.2  # in a spell of patience
_NEAR_M = 0.5  # beyond its radius, a goal still counts as held


class Decision(NamedTuple):
    commands: Array  # -1 to 1, for each thruster
    mode: str  # disarmed, blind, external, travelling, homing, holding, surfacing, slowing, adrift
    events: list[Event]
    must_disarm: bool = False
    force_n: Array | None = None  # that the commands are expected to give
    state: Array | None = None  # the estimate, with velocity through the water
    goal_ned_m: Array | None = None
    thruster_states: tuple[str, ...] = ()  # sound, untested, suspect or a fault's kind


class Steering(Protocol):
    """What the daemon's loop needs of an autopilot."""

    route: Route

    def step(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        in_time: Callable[[], bool],
    ) -> Decision: ...


class Autopilot:
    def __init__(
        self,
        vehicle: Vehicle,
        mission: Mission,
        planner: PlannerKeys | None = None,
        controller: Controller | None = None,
        seed: int = 0,
    ) -> None:
        self.vehicle = vehicle
        self.monitor = Monitor(vehicle, may_test=True, seed=seed)
        self.estimator = Estimator(vehicle)
        self.route = Route(vehicle, mission)
        self._random = np.random.default_rng(seed)
        self.helm = Helm(planner or PlannerKeys(), controller, self._random)
        self._resisted_m = resisted_m(vehicle.dynamics)
        self._reversals, self._leave_to_test = Reversals(vehicle), LeaveToTest()
        self._neutral = np.zeros(len(vehicle.thruster_names))
        self._last_s: float | None = None
        self._was_armed = False
        self._fitted_revision, self._steered_by = -1, ""
        self._has_had_fault = self._is_recovering = False
        self._external: tuple[Array, float] | None = None  # a wrench, and when it expires
        self._external_on_leg = self._patient_on_leg = -1
        self._patience: Patience | None = None
        self._safe_action: SafeAction | None = None
        self._blind_s = 0.1
        self._lost_sight_s: float | None = None
        self._regained_sight_s = self._located_s = -math.inf
        self._jumped_m, self._unseen_jump_m = np.zeros(3), np.zeros(3)

    def step(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        in_time: Callable[[], bool] = lambda: True,
    ) -> Decision:
        """One control cycle. `board.applied` is what has been on the outputs since the last."""
        decision = self._decide(time_s, measured, board, in_time)
        return decision._replace(thruster_states=self.monitor.states)

    def _decide(
        self, time_s: float, measured: Measurements, board: BoardStatus, in_time: Callable[[], bool]
    ) -> Decision:
        elapsed_s = 0.0 if self._last_s is None else time_s - self._last_s
        events = self._observe(time_s, measured, board)
        present = self.estimator.present(time_s)
        state = None if present is None else present.whole
        if self.monitor.power_lost or not board.armed:
            return Decision(self._neutral, "disarmed", events, board.armed, None, state)
        if present is None or self._is_blind(time_s, events):
            return Decision(self._neutral, "blind", events, False, None, state)

        if self._fitted_revision != self.monitor.revision:
            self._refit(time_s, events)
        swell_m, dynamics = self.estimator.swell_m, self.estimator.dynamics()
        smooth = self._without_jumps(steered_state(present, swell_m, self._resisted_m), elapsed_s)
        goal_m = None
        if self._external is not None and self._external_on_leg == self.route.legs:
            assert self.helm.tracking is not None
            wrench, until_s = self._external
            mode = "external"
            wanted_n = self.helm.tracking.allocate(dynamics, wrench) if time_s < until_s else None
        else:
            target = self.route.follow(time_s, smooth[POSITION], events)
            walls, goal_m = self.route.walls(smooth[POSITION]), target.position_ned_m
            situation = Situation(
                time_s, dynamics, smooth, present.force_n, target, self._blind_s, walls,
                self._max_tilt_rad, swell_m,
            )  # fmt: skip
            if safe_action := self._given_up(situation, events):
                mode, wanted_n = self._take(safe_action, situation, in_time, events)
            else:
                mode, wanted_n = self._travel_mode(), self.helm.steer(situation, in_time)
                self._tell_who_steers(time_s, events)
        if wanted_n is None:
            return Decision(self._neutral, mode, events, False, None, state, goal_m)
        demand_n = self.estimator.demand_n(wanted_n)
        if mode != "external":
            demand_n = self._reversals.spared(demand_n)
        demand_n = self.monitor.with_tests(time_s, demand_n, self._testing(time_s, mode, smooth))
        demand_n = demand_n * min(1.0, (time_s - self._regained_sight_s) / _FADE_IN_S)
        commands = self.vehicle.curves.command(self.vehicle.power.within(demand_n))
        return Decision(commands, mode, events, False, wanted_n, state, goal_m)

    def load_mission(self, mission: Mission) -> None:
        mission.check_reachable(self.vehicle.dynamics.planar)
        self.route = Route(self.vehicle, mission)
        self._external = self._safe_action = self._patience = None
        self._fitted_revision = -1

    def demand(self, wrench: ArrayLike, until_s: float) -> None:
        """Give this wrench, in body axes, until that time, and then none. A new goal ends it."""
        if self._is_recovering:
            raise LimphomeError(
                "a fault was diagnosed, and recovery is steering. Stop and arm again to take over."
            )
        values = np.array(wrench, dtype=np.float64)
        if values.shape != (6,) or not (np.isfinite(values).all() and math.isfinite(until_s)):
            raise InputError("a demand is six finite numbers: forces in N, then moments in N m.")
        self._external, self._external_on_leg = (values, until_s), self.route.legs

    @property
    def _max_tilt_rad(self) -> float:
        return math.radians(self.route.mission.limits.max_tilt_deg or 180.0)

    def _testing(self, time_s: float, mode: str, state: Array) -> Testing:
        dynamics, most_mps = self.estimator.dynamics(), self.route.mission.limits.max_speed_mps
        speed_share = 0.0
        if most_mps:
            speed_share = (
                math.hypot(*over_ground(state, dynamics.current_ned_mps)[LINEAR]) / most_mps
            )
        now = Circumstances(
            is_delicate=mode == "external" or not dynamics.in_fluid,
            has_saved_controller=self.helm.has_controller,
            holding_within_m=self.route.distance_m(state[POSITION])
            if mode == "holding"
            else math.inf,
            has_suspect="suspect" in self.monitor.states,
            has_fault=self._has_had_fault,
            is_underactuated=self.helm.is_underactuated,
            tilt_rad=2 * math.asin(min(math.hypot(state[4], state[5]), 1.0)),
            speed_share=speed_share,
        )
        return self._leave_to_test.at(time_s, now)

    def _travel_mode(self) -> str:
        return (
            "holding"
            if self.route.has_arrived
            else "homing"
            if self.route.is_homing
            else "travelling"
        )

    def _given_up(self, situation: Situation, events: list[Event]) -> SafeAction | None:
        """A waypoint that is out of reach is left for home; home, for the safe action."""
        route, time_s = self.route, situation.time_s
        if self._patience is None or self._patient_on_leg != route.legs:
            self._patience = Patience(situation.dynamics, time_s, _HEADWAY_M)
            self._patient_on_leg, self._safe_action = route.legs, None
        assert route.goal is not None
        distance_m, near_m = (
            route.distance_m(situation.state[POSITION]),
            route.goal.radius_m + _NEAR_M,
        )
        is_stuck = self._patience.has_run_out(time_s, distance_m, near_m)
        if self._safe_action is None and (is_stuck or route.is_cut_off):
            why = "no way there keeps inside the limits"
            if is_stuck:
                why = f"it has come no nearer for {self._patience.lasts_s:.0f} s"
            text = f"{route.goal_name.capitalize()} is out of reach: {why}."
            if route.go_home():
                events.append(Event(time_s, "safety", f"{text} Going home."))
                return None
            surface_m = route.shallowest_m
            self._safe_action = SafeAction(situation.dynamics, time_s, surface_m, self._random)
            action = "Surfacing." if self._safe_action.surfaces else "Slowing down."
            events.append(Event(time_s, "safety", f"{text} {action}"))
        return self._safe_action

    def _take(
        self,
        action: SafeAction,
        situation: Situation,
        in_time: Callable[[], bool],
        events: list[Event],
    ) -> tuple[str, Array | None]:
        was_over = action.is_over
        wanted_n = action.steer(situation, in_time)
        if action.is_over and not was_over:
            events.append(Event(situation.time_s, "safety", "It can do no more: thrust is off."))
        return (
            "adrift" if action.is_over else "surfacing" if action.surfaces else "slowing",
            wanted_n,
        )

    def _observe(self, time_s: float, measured: Measurements, board: BoardStatus) -> list[Event]:
        monitor, samples = self.monitor, measured.nav
        if board.armed and not self._was_armed:
            monitor.power_restored()
            self.route.resume()
            self._is_recovering = False
            self._leave_to_test.note_change(time_s)
        applied_n = self.vehicle.curves.force_n(board.applied)
        if self._last_s is not None:
            self.estimator.applied(self._last_s, applied_n)
        self._last_s, self._was_armed = time_s, board.armed
        unseen_s = time_s - self.estimator.sample_s
        self.estimator.observe(measured, board.armed and not monitor.power_lost)
        if samples and math.isfinite(samples[-1].state[:7].sum()):
            self._located_s = max(self._located_s, samples[-1].time_s)
        if samples and board.armed and unseen_s < STALE_AFTER_S:
            self._blind_s += 0.2 * (unseen_s - self._blind_s)
        states = monitor.states
        events = monitor.step(time_s, measured, applied_n, board.armed, board.telemetry)
        if named := [event.thruster for event in events if event.topic == "diagnosis"]:
            # A refined verdict is no news, and must not overrule what the operator has said since.
            known = zip(self.vehicle.thruster_names, states, strict=True)
            is_news = not set(named) <= {n for n, state in known if state in GAINS.keys() - {SOUND}}
            self._has_had_fault = self._is_recovering = True
            if self._external is not None and self._external_on_leg == self.route.legs:
                self.route.resume()
                is_news = True
            if monitor.power_lost:
                events.append(
                    Event(time_s, "safety", "Disarming. Check the power, then arm again.")
                )
            elif is_news and self.route.go_home():
                events.append(Event(time_s, "mission", "Leaving the mission, and going home."))
        return events

    def _is_blind(self, time_s: float, events: list[Event]) -> bool:
        is_blind = time_s - self._located_s > STALE_AFTER_S
        if is_blind and self._lost_sight_s is None:
            self._lost_sight_s = time_s
            events.append(Event(time_s, "navigation", "Navigation is stale: thrust is off."))
        elif not is_blind and self._lost_sight_s is not None:
            self._lost_sight_s, self._regained_sight_s = None, time_s
            events.append(Event(time_s, "navigation", "Navigation is back: thrust fades in."))
        return is_blind

    def _without_jumps(self, state: Array, elapsed_s: float) -> Array:
        """The pilot meets a jump in position bit by bit, so that the vehicle does not lurch."""
        jumped_m = self.estimator.jumped_m
        if not jumped_m.any():
            return state
        self._unseen_jump_m *= math.exp(-elapsed_s / _JUMP_FADES_IN_S)
        self._unseen_jump_m += jumped_m - self._jumped_m
        self._jumped_m = jumped_m.copy()
        smooth = state.copy()
        smooth[POSITION] -= self._unseen_jump_m
        return smooth

    def _refit(self, time_s: float, events: list[Event]) -> None:
        if self._fitted_revision < 0:
            self._steered_by = ""
        self.estimator.serve(self.monitor.service)
        self.helm.refit(self.estimator.dynamics(), self._has_had_fault, self._max_tilt_rad)
        if self._safe_action:
            self._safe_action.refit(self.estimator.dynamics())
        self._fitted_revision = self.monitor.revision
        self._leave_to_test.note_change(time_s)
        self._tell_who_steers(time_s, events)

    def _tell_who_steers(self, time_s: float, events: list[Event]) -> None:
        if self.helm.name != self._steered_by:
            self._steered_by = self.helm.name
            reason = "Underactuated" if self.helm.is_underactuated else "Fully actuated"
            reason += ", but making little headway" * self.helm.has_stalled
            events.append(Event(time_s, "planner", f"{reason}: steering by {self.helm.name}."))
