"""The recovery paper's method, run online: search on the model, then let the policy fly.

The paper searches once, for 12 s. Here each search is spread over a second of control cycles,
and the next starts at once from the policy that is flying, since the model is never exact.
The paper's flight ends 0.2 m from the goal; from there the default planner holds station. It
also steers whenever a limit of the mission is about to be passed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from limphome.arrays import Array, Array32
from limphome.lanes import LANES
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.model.state import POSITION, over_ground
from limphome.planning.controller import PolicyOutput, must_give_way, seen_from
from limphome.planning.forms import PolicyForm, PolicyName, form_for_trip
from limphome.planning.optimizers import OptimizerName, make_optimizer
from limphome.planning.path_cost import (
    PAPER_HORIZON_S,
    PAPER_RADIUS_M,
    PAPER_STEP_S,
    TEMPERATURE,
    path_cost,
    trip_knots_s,
)
from limphome.planning.pilot import CYCLE_S, Situation, Target
from limphome.planning.receding import RecedingPilot
from limphome.planning.rollouts import Problem, make_flight, usable_thrusters
from limphome.planning.search import Search

_CYCLES_PER_SEARCH = 20
_ROUNDS_PER_CYCLE = 150  # of LANES evaluations
_STEPS = 80
_AIM_WITHIN_M = 0.5 * PAPER_RADIUS_M  # so that a policy which only grazes the circle is not chosen
_SEARCH_AGAIN_BEYOND_M = 5 * PAPER_RADIUS_M


@dataclass(eq=False)
class _Episode:
    """One form and one clock, under which the parameters keep improving."""

    target: Target
    started_s: float
    form: PolicyForm
    step_s: Array
    goal_velocity_mps: Array
    parameters: Array32 | None = None
    search: Search | None = None
    cycles_searched: int = 0


class OnlineSearchPilot:
    def __init__(
        self,
        optimizer: OptimizerName,
        policy: PolicyName,
        dynamics: Dynamics,
        random: np.random.Generator,
    ) -> None:
        self._optimizer, self._policy, self._random = optimizer, policy, random
        self._has_thrust = len(usable_thrusters(dynamics)) > 0
        self._holder = RecedingPilot(dynamics, random)
        self._holding: Target | None = None
        self._episode: _Episode | None = None
        self._flying: tuple[_Episode, PolicyOutput] | None = None
        self._is_compiled = False
        self.evaluations = 0

    @property
    def is_holding(self) -> bool:
        """Whether the policy has arrived, and handed over to the default planner."""
        return self._holding is not None

    def steer(self, situation: Situation, in_time: Callable[[], bool]) -> Array | None:
        if not self._has_thrust:
            return None
        if not self._is_compiled:
            self._compile(situation)
        target, dynamics = situation.target, situation.dynamics
        distance_m = float(np.linalg.norm(_from_goal(situation)[POSITION]))
        if distance_m < (_SEARCH_AGAIN_BEYOND_M if self._holding is target else PAPER_RADIUS_M):
            self._holding, self._episode, self._flying = target, None, None
            return self._holder.steer(situation, in_time)
        self._holding = None
        if must_give_way(situation):
            self._episode = self._flying = None
            return self._holder.steer(situation, in_time)

        episode = self._episode
        if episode is None or episode.target is not target:
            episode, self._flying = self._new_episode(situation), None
        elif not episode.search and situation.time_s - episode.started_s > episode.step_s.sum() / 2:
            episode = self._new_episode(situation)
        self._episode = episode
        self._search(episode, situation, in_time)
        if self._flying is None:
            return None
        flown, output = self._flying
        state = over_ground(_from_goal(situation), dynamics.current_ned_mps)
        force_n = output.force_n(state, situation.time_s - flown.started_s)
        return force_n.clip(dynamics.force_low_n, dynamics.force_high_n)

    def _compile(self, situation: Situation) -> None:
        """Runs each part once, whichever of them this first cycle needs."""
        self._is_compiled = True
        episode = self._new_episode(situation)
        episode.cycles_searched = _CYCLES_PER_SEARCH
        self._search(episode, situation, lambda: False)
        idle = episode.form.idle(self._problem(episode, situation).flight)
        PolicyOutput(episode.form, idle, situation.dynamics, CYCLE_S).force_n(situation.state, 0.0)
        RecedingPilot(situation.dynamics, self._random).steer(situation, lambda: False)
        self._flying = None

    def _new_episode(self, situation: Situation) -> _Episode:
        dynamics, offset_m = situation.dynamics, -_from_goal(situation)[POSITION]
        horizon_s = min(PAPER_HORIZON_S, 1.5 * scales.travel_time_s(dynamics, offset_m))
        step_s = max(PAPER_STEP_S, min(horizon_s / _STEPS, scales.rollout_step_s(dynamics)))
        horizon_s, knot_s = _STEPS * step_s, trip_knots_s(dynamics, offset_m, _STEPS * step_s)
        direction = offset_m / max(float(np.linalg.norm(offset_m)), 1e-9)
        return _Episode(
            situation.target,
            situation.time_s,
            form_for_trip(self._policy, dynamics, offset_m, horizon_s, knot_s),
            np.full(_STEPS, step_s),
            situation.target.arrival_speed_mps * direction,
        )

    def _search(self, episode: _Episode, situation: Situation, in_time: Callable[[], bool]) -> None:
        """This cycle's share of a search. At its end, the policy flies if it is the better one."""
        if episode.search is None:
            problem = self._problem(episode, situation)
            flight, known = problem.flight, episode.parameters
            optimizer = make_optimizer(
                self._optimizer,
                episode.form.idle(flight) if known is None else known,
                episode.form.parts(flight),
                self._random,
                TEMPERATURE,
            )
            episode.search = Search(optimizer, problem.score)
        search = episode.search
        before = search.evaluations
        search.run(before + LANES * _ROUNDS_PER_CYCLE, in_time)
        self.evaluations += search.evaluations - before
        episode.cycles_searched += 1
        if episode.cycles_searched < _CYCLES_PER_SEARCH and not search.optimizer.finished:
            return
        episode.search, episode.cycles_searched = None, 0
        # The vehicle has moved on since the search began, so both are judged from here.
        rivals = [search.best] if episode.parameters is None else [episode.parameters, search.best]
        costs = self._problem(episode, situation).score(np.array(rivals)).costs
        if math.isfinite(costs.min()):
            best = episode.parameters = rivals[costs.argmin()]
            self._flying = episode, PolicyOutput(episode.form, best, situation.dynamics, CYCLE_S)

    def _problem(self, episode: _Episode, situation: Situation) -> Problem:
        start = _from_goal(situation)
        flight = make_flight(situation.dynamics, start, episode.step_s, situation.force_n)
        policy = episode.form.policy(flight, situation.time_s - episode.started_s)
        return Problem(flight, policy, path_cost(flight, episode.goal_velocity_mps, _AIM_WITHIN_M))


def _from_goal(situation: Situation) -> Array:
    state = seen_from(situation.state, situation.target.position_ned_m)
    if situation.dynamics.planar:
        state[2] = 0.0
    return state
