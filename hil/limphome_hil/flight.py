"""One run of a scenario: daemon, board and simulator in a loop."""

import math
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from limphome.arrays import Array
from limphome.autopilot.supervisor import Steering
from limphome.board.link import BoardLink
from limphome.daemon.loop import Daemon, new_clock
from limphome.daemon.navigation import open_source
from limphome.errors import LimphomeError
from limphome.estimation.measurements import Measurements
from limphome.events import Event
from limphome.model.state import POSITION
from limphome.planning.pilot import CYCLE_S
from limphome.records.log import LogWriter
from limphome_hil.feeds import open_feed
from limphome_hil.rig import Rig
from limphome_hil.scenario import Scenario
from limphome_hil.world import LIVE_STEP_S, SimulatedWorld, Truth

_ARMS_WITHIN_S = 15.0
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
    navigation: str | None = None,
) -> Flown:
    """`navigation` names a feed, by which a rig that keeps real time is heard over loopback."""
    world = SimulatedWorld(scenario, rig)
    events: list[Event] = []
    arrived: deque[Measurements] = deque()
    feed = source = None

    def hear(host_time_s: float) -> Measurements:
        assert daemon.board is not None
        if world.started_s is None:
            problem = source.problem(host_time_s) if source else ""
            if daemon.board.armed:
                world.start(host_time_s)
            elif host_time_s > _ARMS_WITHIN_S:
                raise LimphomeError(f"the board did not arm: {problem or daemon.board.reason}")
            elif daemon.board.connected and not problem:
                link.arm()
        progress(world.plant.time_s)
        if source:
            return source.measure(host_time_s)
        if rig.realtime:
            batches = [arrived.popleft() for _ in range(len(arrived))]
            nav = [sample for batch in batches for sample in batch.nav]
            return Measurements(nav, [sample for batch in batches for sample in batch.imu])
        return Measurements() if world.started_s is None else world.navigation(host_time_s)

    def note(event: Event) -> None:
        events.append(event._replace(time_s=event.time_s - (world.started_s or 0.0)))
        tell(events[-1])

    with ExitStack() as stack:
        link = stack.enter_context(closing(BoardLink(scenario.vehicle.wiring, rig.host_port())))
        # The filter's matrices are small: a second thread would only add jitter.
        stack.enter_context(_BLAS.limit(limits=1))
        if navigation is not None:
            feed, keys = open_feed(navigation)
            stack.callback(feed.close)
            source = stack.enter_context(
                closing(open_source(keys, scenario.vehicle.file.gravity_mps2))
            )
        daemon = Daemon(autopilot, link, hear, log, note)
        if rig.realtime:

            def send(now_s: float, measured: Measurements) -> None:
                if feed:
                    feed.send(now_s, measured)
                else:
                    arrived.append(measured)

            _run_live(daemon, world, send, source.poll if source else lambda now_s: None)
        else:
            _run_in_lockstep(daemon, world)
    return _judge(scenario, autopilot, world.truth(), events)


def _run_in_lockstep(daemon: Daemon, world: SimulatedWorld) -> None:
    cycle = 0
    while not world.is_over:
        daemon.cycle(cycle * CYCLE_S)
        world.advance(CYCLE_S)
        cycle += 1


def _run_live(
    daemon: Daemon,
    world: SimulatedWorld,
    send: Callable[[float, Measurements], None],
    chores: Callable[[float], None],
) -> None:
    world.warm_up()
    clock, stop = new_clock(), threading.Event()
    failures: list[Exception] = []

    def simulate() -> None:
        try:
            while not (stop.wait(LIVE_STEP_S) or world.is_over):
                now_s = clock()
                send(now_s, world.keep_up(now_s))
        except Exception as error:
            failures.append(error)

    simulator = threading.Thread(target=simulate, name="simulator")
    simulator.start()
    try:
        daemon.run_live(simulator.is_alive, clock, chores)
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
