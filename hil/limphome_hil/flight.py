"""One run of a scenario: daemon, board and simulator in a loop."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from limphome.arrays import Array
from limphome.autopilot.supervisor import Steering
from limphome.board.link import BoardLink
from limphome.daemon.loop import Daemon
from limphome.errors import LimphomeError
from limphome.events import Event
from limphome.health.navigation import NavSample
from limphome.model.state import POSITION
from limphome.planning.pilot import CYCLE_S
from limphome.records.log import LogWriter
from limphome_hil.rig import Rig
from limphome_hil.scenario import Scenario
from limphome_hil.world import SimulatedWorld, Truth

_ARMS_WITHIN_S = 15.0
_LIVE_STEP_S = 0.0125
_BLAS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Flown:
    """Times are the scenario's: 0 is the first armed cycle."""

    truth: Truth
    events: list[Event]
    goal_ned_m: Array  # the last that the autopilot had
    distance_m: Array  # from that goal, at each of the truth's times
    arrived: bool

    @property
    def diagnoses(self) -> list[Event]:
        return [event for event in self.events if event.topic == "diagnosis"]

    @property
    def outcome(self) -> str:
        verb = "arrived, and" if self.arrived else "did not arrive, and"
        return f"{verb} ended {self.distance_m[-1]:.2f} m from the goal."


def fly_scenario(
    scenario: Scenario,
    autopilot: Steering,
    rig: Rig,
    log: LogWriter | None = None,
    tell: Callable[[Event], None] = lambda event: None,
    progress: Callable[[float], None] = lambda time_s: None,
) -> Flown:
    world = SimulatedWorld(scenario, rig)
    events: list[Event] = []

    def navigation(host_time_s: float) -> Sequence[NavSample]:
        assert daemon.board is not None
        if world.started_s is None and daemon.board.armed:
            world.start(host_time_s)
        elif world.started_s is None and host_time_s > _ARMS_WITHIN_S:
            raise LimphomeError(f"the board did not arm: {daemon.board.reason}")
        elif world.started_s is None and daemon.board.connected:
            link.arm()
        progress(world.plant.time_s)
        return world.navigation(host_time_s)

    def note(event: Event) -> None:
        events.append(event._replace(time_s=event.time_s - (world.started_s or 0.0)))
        tell(events[-1])

    # The filter's matrices are small: a second thread would only add jitter.
    with (
        closing(BoardLink(scenario.vehicle.wiring, rig.host_port())) as link,
        _BLAS.limit(limits=1),
    ):
        daemon = Daemon(autopilot, link, navigation, log, note)
        (_run_live if rig.realtime else _run_in_lockstep)(daemon, world)
    return _judge(scenario, autopilot, world.truth(), events)


def _run_in_lockstep(daemon: Daemon, world: SimulatedWorld) -> None:
    cycle = 0
    while not world.is_over:
        daemon.cycle(cycle * CYCLE_S)
        world.advance(CYCLE_S)
        cycle += 1


def _run_live(daemon: Daemon, world: SimulatedWorld) -> None:
    origin_s, stop = time.perf_counter(), threading.Event()
    failures: list[Exception] = []

    def clock() -> float:
        return time.perf_counter() - origin_s

    def simulate() -> None:
        try:
            while not (stop.wait(_LIVE_STEP_S) or world.is_over):
                started_s = world.started_s
                world.advance(
                    0.0 if started_s is None else clock() - started_s - world.plant.time_s
                )
        except Exception as error:
            failures.append(error)

    simulator = threading.Thread(target=simulate, name="simulator")
    simulator.start()
    try:
        daemon.run_live(simulator.is_alive, clock)
    finally:
        stop.set()
        simulator.join()
    if failures:
        raise failures[0]


def _judge(scenario: Scenario, autopilot: Steering, truth: Truth, events: list[Event]) -> Flown:
    """Against where the scenario says that it should end, whatever the autopilot believed."""
    file, route = scenario.file, autopilot.route
    goal = file.home if route.is_homing else (file.waypoint[-1] if file.waypoint else None)
    goal_m = np.array(goal.position_m if goal else file.start.position_m, dtype=np.float64)
    axes = 2 if scenario.vehicle.dynamics.planar else 3
    distance_m = np.linalg.norm((truth.states[:, POSITION] - goal_m)[:, :axes], axis=1)
    is_there = math.isfinite(distance_m[-1]) and distance_m[-1] <= (goal.radius_m if goal else 0.2)
    return Flown(truth, events, goal_m, distance_m, bool(is_there and route.is_on_last_leg))
