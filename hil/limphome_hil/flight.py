"""One run of a scenario: daemon, board and simulator in a loop."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass

import numpy as np
from threadpoolctl import ThreadpoolController

from limphome.arrays import Array
from limphome.autopilot.mission import Waypoint
from limphome.autopilot.supervisor import Autopilot, Steering
from limphome.board.link import BoardLink
from limphome.daemon.config import SafetyKeys
from limphome.daemon.loop import Daemon, new_clock
from limphome.daemon.navigation import open_source
from limphome.daemon.navigation.source import Source
from limphome.daemon.stack import build_stack
from limphome.errors import LimphomeError
from limphome.estimation.measurements import Measurements
from limphome.events import Event
from limphome.model.state import POSITION
from limphome.planning.pilot import CYCLE_S
from limphome.records.log import LogWriter
from limphome_hil.feeds import open_feed
from limphome_hil.plants.sitl_json import SitlLink
from limphome_hil.rig import Rig
from limphome_hil.scenario import Scenario
from limphome_hil.sensors.direct import DirectSource
from limphome_hil.world import LIVE_STEP_S, SimulatedWorld, Truth

_ARMS_WITHIN_S = 15.0
_PASSES_WITHIN_M = 1.0  # beyond a waypoint's radius, for navigation's error
_SAFETY = SafetyKeys(max_range_m=1e12)  # a scenario cannot be meant for another site
Send = Callable[[float, Measurements], None]
_BLAS = ThreadpoolController()


@dataclass(frozen=True, eq=False)
class Flown:
    """Times are the scenario's: 0 is the first armed cycle."""

    truth: Truth
    events: list[Event]
    goal_ned_m: Array  # the last that the autopilot had
    distance_m: Array  # from that goal, at each of the truth's times
    arrived: bool
    is_outside: bool = False  # the plant was not ours, so its faults and true forces are unknown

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
    outside: SitlLink | None = None,
    until: Callable[[float, Array], bool] | None = None,
) -> Flown:
    """Our autopilot flies in the stack that `run` builds. Any other has the loop to itself.

    `navigation` names a feed, by which a rig that keeps real time is heard over loopback.
    `outside` leads to someone else's simulator.
    `until` can end a run in lockstep early, given its time and true state.
    """
    world, vehicle = SimulatedWorld(scenario, rig, outside=outside), scenario.vehicle
    events: list[Event] = []

    def note(event: Event) -> None:
        if world.started_s is None and daemon.board and daemon.board.armed:
            world.start(event.time_s)  # the first event of an armed cycle is "Armed."
        events.append(event._replace(time_s=event.time_s - (world.started_s or 0.0)))
        tell(events[-1])

    with ExitStack() as stack:
        link = stack.enter_context(closing(BoardLink(vehicle.wiring, rig.host_port())))
        # The filter's matrices are small: a second thread would only add jitter.
        stack.enter_context(_BLAS.limit(limits=1))
        source, send = _open_navigation(scenario, navigation, stack)
        station = None
        if isinstance(autopilot, Autopilot):
            daemon, station = build_stack(autopilot, link, source, _SAFETY, log, note)
        else:
            daemon = Daemon(autopilot, link, source.measure, log, note)

        def attend(now_s: float) -> None:
            """What an operator would do between cycles: arm once all is ready, and look on."""
            board = daemon.board
            if world.started_s is None and board:
                if now_s > _ARMS_WITHIN_S:
                    why = source.problem(now_s) or board.reason
                    raise LimphomeError(f"the board did not arm: {why}")
                if board.connected and not (board.killed or source.problem(now_s)):
                    station.arm(now_s) if station else link.arm()
            progress(world.plant.time_s)

        if rig.realtime:

            def chores(now_s: float) -> None:
                source.poll(now_s)
                attend(now_s)

            _run_live(daemon, world, send, chores)
        else:
            _run_in_lockstep(daemon, world, send, attend, until)
    return _judge(scenario, autopilot.route.is_homing, world.truth(), events, outside is not None)


def _open_navigation(
    scenario: Scenario, feed_name: str | None, stack: ExitStack
) -> tuple[Source, Send]:
    gravity_mps2 = scenario.vehicle.file.gravity_mps2
    if feed_name is None:
        direct = DirectSource(gravity_mps2, scenario.file.world.nav_delay_s)
        return direct, direct.send
    feed, keys = open_feed(feed_name)
    stack.callback(feed.close)
    return stack.enter_context(closing(open_source(keys, gravity_mps2))), feed.send


def _run_in_lockstep(
    daemon: Daemon,
    world: SimulatedWorld,
    send: Send,
    attend: Callable[[float], None],
    until: Callable[[float, Array], bool] | None,
) -> None:
    cycle = 0
    while not (world.is_over or (until and until(world.plant.time_s, world.plant.state))):
        now_s = cycle * CYCLE_S
        send(now_s, world.navigation(now_s))
        daemon.cycle(now_s)
        attend(now_s)
        world.advance(CYCLE_S)
        cycle += 1


def _run_live(
    daemon: Daemon,
    world: SimulatedWorld,
    send: Send,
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


def _judge(
    scenario: Scenario, went_home: bool, truth: Truth, events: list[Event], is_outside: bool
) -> Flown:
    """By the truth and the scenario. Home is a right place to end only after a real fault."""
    file, axes = scenario.file, 2 if scenario.vehicle.dynamics.planar else 3
    track_m = truth.states[:, POSITION]

    def distances_m(place_m: Array | Sequence[float]) -> Array:
        return np.asarray(np.linalg.norm((track_m - place_m)[:, :axes], axis=1))

    route = file.waypoint or (Waypoint(position_m=tuple(track_m[0].tolist())),)
    if went_home and file.home and (file.fault or is_outside):  # which may fail its own thrusters
        route = (file.home,)
    row, has_passed_all = 0, True
    for waypoint in route[:-1]:
        is_near = distances_m(waypoint.position_m)[row:] <= waypoint.radius_m + _PASSES_WITHIN_M
        row, has_passed_all = row + int(is_near.argmax()), has_passed_all and bool(is_near.any())
    goal_m = np.array(route[-1].position_m, dtype=np.float64)
    distance_m = distances_m(goal_m)
    arrived = has_passed_all and bool(distance_m[-1] <= route[-1].radius_m)
    return Flown(truth, events, goal_m, distance_m, arrived, is_outside)
