"""Stands between the operator and the autopilot: who may arm, and what must disarm."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path

from limphome.autopilot.mission import Mission, Waypoint
from limphome.autopilot.route import Route
from limphome.autopilot.supervisor import Autopilot, Decision
from limphome.board.link import BoardLink
from limphome.board.status import BoardStatus
from limphome.daemon.config import SafetyKeys
from limphome.daemon.navigation.source import Source
from limphome.daemon.rearming import Rearming
from limphome.daemon.vetting import Vetting
from limphome.errors import LimphomeError
from limphome.estimation.measurements import Measurements, NavSample
from limphome.events import Event
from limphome.files import blaming
from limphome.missions.geography import Origin
from limphome.missions.reader import MOST_NAMED, MissionRead, check_in_range, read_mission

# After its source restarts, a position further than this from the last is in another frame.
_SAME_FRAME_M, _DRIFT_MPS = 2.0, 0.5
_SAME_ORIGIN_M = 0.5
_INHERITED = ("home", "limits", "fence", "keep_out")


class Station:
    """`unplaced` is a mission in latitude and longitude that waits for the origin to be known."""

    def __init__(
        self,
        autopilot: Autopilot,
        link: BoardLink,
        source: Source,
        safety: SafetyKeys,
        unplaced: Path | None = None,
    ) -> None:
        self.autopilot, self.source = autopilot, source
        self._link, self._safety = link, safety
        has_switch = autopilot.vehicle.wiring.kill_switch_pin is not None
        unheard_s = safety.kill_switch_unseen_s if has_switch else math.inf
        self.rearming = Rearming(safety.rearm_attempts, safety.rearm_within_s, unheard_s)
        self.vetting = Vetting(autopilot.vehicle)
        self.unplaced = (unplaced, False) if unplaced else None
        self.board = link.poll(0.0)
        self.stops = 0
        self.is_arming = False
        self._configured, self._configured_path = autopilot.route.mission, unplaced
        self._placed: tuple[Origin, Path, bool] | None = None
        self._sample: NavSample | None = None
        self._restarts = 0
        self._events: list[Event] = []

    @property
    def is_armed(self) -> bool:
        return self.board.armed

    def step(
        self,
        time_s: float,
        measured: Measurements,
        board: BoardStatus,
        in_time: Callable[[], bool],
    ) -> Decision:
        self.board, self.is_arming = board, board.arming
        has_moved = self._frame_has_moved(time_s, measured.nav)
        decision = self.autopilot.step(time_s, measured, board, in_time)
        events = [*self._events, *self.source.events]
        self._events.clear()
        self.source.events.clear()
        events += self.vetting.vet(time_s, measured.nav, board, decision.events, measured.imu)
        is_unsafe = has_moved or bool(self.vetting.frames.error)
        must_disarm = decision.must_disarm or (is_unsafe and (board.armed or board.arming))
        if must_disarm or is_unsafe:
            self.rearming.forbid()
        if self.rearming.is_due(time_s, board, not self.source.problem(time_s)):
            self._link.arm()
            text = f"Arming again after a link fault; {self.rearming.left} attempts are left."
            events.append(Event(time_s, "safety", text))
        commands = 0.0 * decision.commands if must_disarm else decision.commands
        states = self.vetting.states(decision.thruster_states)
        return decision._replace(
            commands=commands, events=events, must_disarm=must_disarm, thruster_states=states
        )

    def check_ready(self, now_s: float) -> None:
        board = self.board
        problem = board.reason if board.killed or not board.connected else ""
        if problem := problem or self.vetting.frames.error or self.source.problem(now_s):
            raise LimphomeError(f"not armed. {problem}")

    def arm(self, now_s: float) -> None:
        self.check_ready(now_s)
        if not self.is_armed:
            route = self.autopilot.route
            with blaming("not armed"):
                self._check_in_range(route.mission)
                self._check_in_range(Mission(waypoint=(route.goal,) if route.goal else ()))
            self._link.arm()
            self.rearming.permit()
            self.is_arming = True

    def stop(self, now_s: float) -> None:
        self._link.disarm(now_s)
        self.rearming.forbid()
        self.stops, self.is_arming = self.stops + 1, False
        self.board = self.board._replace(armed=False, arming=False)
        self._say(now_s, "Stopped by the operator.")

    def set_out(self, goal: Waypoint | None, now_s: float) -> str:
        """For this goal, or else for home."""
        route = self.autopilot.route
        if goal:
            with blaming("goto"):
                self._check_in_range(Mission(waypoint=(goal,)))
            route.go_to(goal)
        elif route.mission.home is None:
            raise LimphomeError("there is no home. Load a mission that has one, or use `goto`.")
        else:
            route.go_to(route.mission.home, "home")
            route.is_homing = True
        assert route.goal is not None
        place = ", ".join(f"{value:g}" for value in route.goal.position_m)
        return self._say(now_s, f"Going to {route.goal_name}, at {place}{self._once_armed}.")

    def lock_out(self, name: str, locked: bool, now_s: float) -> str:
        vehicle = self.autopilot.vehicle
        index = vehicle.thruster_index(name)
        self.autopilot.monitor.lock_out(index, locked)
        name = vehicle.thruster_names[index]
        return self._say(now_s, f"{name} is {'locked out' if locked else 'unlocked'}.")

    def demand(self, wrench: Sequence[float], until_s: float) -> None:
        if not self.is_armed:
            raise LimphomeError("the board is not armed, so the demand was dropped. Arm it first.")
        self.autopilot.demand(wrench, until_s)

    def prepare(self, path: Path, skip_unsupported: bool) -> tuple[MissionRead, Route]:
        """Slow, and changes nothing, so another thread may do it. What the file does not say of
        home and limits is as the configuration's mission says."""
        read, vehicle = (
            read_mission(path, self.source.origin, skip_unsupported),
            self.autopilot.vehicle,
        )
        kept = [key for key in _INHERITED if key not in read.mission.model_fields_set]
        mission = read.mission.model_copy(update={k: getattr(self._configured, k) for k in kept})
        with blaming(path):
            mission.check_reachable(vehicle.dynamics.planar)
            self._check_in_range(mission)
        return read, Route(vehicle, mission)

    def load(
        self, read: MissionRead, route: Route, path: Path, skip_unsupported: bool, now_s: float
    ) -> str:
        mission = route.mission
        # Checking a long mission against its fence again would outlast the board's patience.
        self.autopilot.load_mission(Mission())
        self.autopilot.route = route
        if path == self._configured_path:
            self._configured = mission
        self._placed = read.origin and (read.origin, path, skip_unsupported)
        self.unplaced = None
        count = len(mission.waypoint)
        text = f"Loaded {path.name}, with {count} waypoint{'s' * (count != 1)}."
        if read.skipped:
            more = len(read.skipped) - MOST_NAMED
            named = [*read.skipped[:MOST_NAMED], *[f"and {more} more"] * (more > 0)]
            text += f" Left out: {'; '.join(named)}."
        return self._say(now_s, f"{text} Setting out{self._once_armed}.")

    @property
    def _once_armed(self) -> str:
        return "" if self.is_armed else " once armed"

    def _check_in_range(self, mission: Mission) -> None:
        if self.source.latest:  # or else `arm` does
            here_m = self.source.latest.state[:3].tolist()
            check_in_range(mission, here_m, self._safety.max_range_m)

    def _frame_has_moved(self, time_s: float, samples: Sequence[NavSample]) -> bool:
        """Then every goal is somewhere else in the water, and only a person can say where."""
        origin, why = self.source.origin, ""
        if self._placed and origin and origin != self._placed[0]:
            moved_m = origin.distance_m(*self._placed[0][:2])
            if moved_m > _SAME_ORIGIN_M:
                self.unplaced, self._placed = self._placed[1:], None
                why = f"The origin has moved {moved_m:.1f} m; `arm` starts the mission afresh."
            else:
                self._placed = origin, *self._placed[1:]
        if samples and self._sample and self.source.clock.restarts != self._restarts:
            self._restarts = self.source.clock.restarts
            jump_m = math.dist(samples[-1].state[:3], self._sample.state[:3])
            self._events.append(Event(time_s, "navigation", "Its source has restarted."))
            if jump_m > _SAME_FRAME_M + _DRIFT_MPS * (time_s - self._sample.time_s):
                why = f"The position has jumped {jump_m:.1f} m: check the goals before arming."
        if samples:
            self._sample = samples[-1]
        if why:
            self._events.append(Event(time_s, "safety", why))
        return bool(why)

    def _say(self, now_s: float, text: str) -> str:
        if len(self._events) < 16:
            self._events.append(Event(now_s, "control", text))
        return text
