"""`limphome run`: puts the daemon together, runs it, and leaves the thrusters neutral."""

import errno
import queue
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path

from threadpoolctl import threadpool_limits

from limphome.autopilot.mission import Mission
from limphome.autopilot.supervisor import Autopilot
from limphome.autopilot.warm_up import warm_up
from limphome.board.link import BoardLink
from limphome.daemon.board_port import open_board_port
from limphome.daemon.config import Config, load_config
from limphome.daemon.control.commands import Commands, goal_of
from limphome.daemon.control.place import socket_path
from limphome.daemon.control.server import Answer, ControlServer
from limphome.daemon.control.status import describe
from limphome.daemon.loop import Daemon, new_clock
from limphome.daemon.navigation import open_source
from limphome.daemon.navigation.mavlink import MavlinkSource
from limphome.daemon.navigation.source import Source
from limphome.daemon.stack import build_stack
from limphome.daemon.station import Station
from limphome.daemon.systemd import Notifier
from limphome.daemon.watch import ServoLink, Watcher
from limphome.errors import InputError
from limphome.events import Event
from limphome.missions.reader import read_ground_station_file, read_mission
from limphome.planning.controller_file import load_controller
from limphome.records.log import LogWriter

_RECENT_EVENTS = 8
_MOST_UNTOLD = 1000  # then new events reach only the log


def run(
    config: Config | str | Path,
    tell: Callable[[Event], None] = lambda event: None,
    stop: threading.Event | None = None,
) -> Path | None:
    """Run the daemon until `stop` is set or, on the main thread, until a signal ends it.

    Returns the log's path. `tell` is called from another thread, so it may be slow.
    """
    config, stop = load_config(config), stop or threading.Event()
    file, vehicle = config.file, config.vehicle
    mission, unplaced = _first_mission(config)
    saved = None
    if file.controller:
        path = config.beside(file.controller)
        saved = load_controller(path if path.is_file() else file.controller, vehicle)
    with ExitStack() as stack:
        server = stack.enter_context(closing(ControlServer(socket_path(config.socket_path))))
        tell = stack.enter_context(_told_aside(tell))
        tell(Event(0.0, "daemon", "Preparing the kernels; the first time, they are compiled."))
        stack.enter_context(threadpool_limits(limits=1))
        warm_up(vehicle, file.planner, saved)
        # Only now, or what had queued up meanwhile would be taken for the present.
        watching = file.mode == "watch"
        keys, gravity_mps2 = file.navigation, config.vehicle.file.gravity_mps2
        source = MavlinkSource(keys, True) if watching else open_source(keys, gravity_mps2)
        stack.callback(source.close)
        log = _open_log(config, mission, tell)
        if log:
            stack.enter_context(log)
        notifier = stack.enter_context(closing(Notifier()))
        is_signalled = stack.enter_context(ending_on_signals())
        # Entered last, so closed first: neutral does not wait for the log.
        recent: deque[Event] = deque(maxlen=_RECENT_EVENTS)

        def note(event: Event) -> None:
            recent.append(event)
            tell(event)

        decider: Station | Watcher
        if watching:
            assert isinstance(source, MavlinkSource)
            servos, decider = ServoLink(vehicle, source), Watcher(vehicle, source)
            daemon = Daemon(decider, servos, source.measure, log, note)
        else:
            link = stack.enter_context(closing(BoardLink(vehicle.wiring, open_board_port(config))))
            autopilot = Autopilot(vehicle, mission, file.planner, saved, file.seed)
            daemon, decider = build_stack(autopilot, link, source, file.safety, log, note, unplaced)
        _serve(config, daemon, decider, source, server, notifier, note, recent,
               lambda: not (stop.is_set() or is_signalled()))  # fmt: skip
    return log.path if log else None


def _serve(
    config: Config,
    daemon: Daemon,
    decider: Station | Watcher,
    source: Source,
    server: ControlServer,
    notifier: Notifier,
    note: Callable[[Event], None],
    recent: deque[Event],
    keep_going: Callable[[], bool],
) -> None:
    log = daemon.log
    station = decider if isinstance(decider, Station) else None
    monitor = decider.autopilot.monitor if isinstance(decider, Station) else decider.monitor

    def status() -> Answer:
        error = decider.vetting.frames.error
        told = describe(daemon, config.vehicle, monitor, source, error, recent, clock())
        told["armed"] = station.is_armed if station else told["armed"]
        told["goal"] = station and goal_of(station)
        return told | {"rearms_left": station.rearming.left if station else 0}

    def chores(now_s: float) -> None:
        assert daemon.decision is not None
        source.poll(now_s)
        server.serve(commands.handle)
        notifier.alive(now_s, daemon.decision.mode)

    clock = new_clock()
    commands = Commands(station, status, clock, log)
    server.listen()
    what = "disarmed" if station else "watching"
    where = f"Controls: {server.path}. Log: {log.path if log else 'none'}."
    note(Event(0.0, "daemon", f"Ready and {what}. {where}"))
    daemon.run_live(keep_going, clock, chores)


@contextmanager
def ending_on_signals() -> Iterator[Callable[[], bool]]:
    """Yields whether one has come. The loop then ends between two cycles, never inside one."""
    came: list[int] = []
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP) if is_main else ()
    before = {
        number: signal.signal(number, lambda number, frame: came.append(number))
        for number in numbers
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN  # under nohup
    }
    try:
        yield lambda: bool(came)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _told_aside(tell: Callable[[Event], None]) -> Iterator[Callable[[Event], None]]:
    """A terminal that is paused, or a full pipe, must not hold up the loop."""
    waiting: queue.Queue[Event | None] = queue.Queue(_MOST_UNTOLD)

    def put(event: Event | None) -> None:
        with suppress(queue.Full):
            waiting.put_nowait(event)

    def keep_telling() -> None:
        for event in iter(waiting.get, None):
            with suppress(OSError):
                tell(event)

    thread = threading.Thread(target=keep_telling, name="tell", daemon=True)
    thread.start()
    try:
        yield put
    finally:
        put(None)
        thread.join(1.0)


def _first_mission(config: Config) -> tuple[Mission, Path | None]:
    """A mission in latitude and longitude may have to wait for the autopilot's origin."""
    keys = config.file.navigation
    if config.file.mission is None or config.file.mode == "watch":
        return Mission(), None
    path = config.beside(config.file.mission)
    if keys.source == "mavlink" and not keys.origin_deg and read_ground_station_file(path):
        return Mission(), path
    return read_mission(path, keys.origin_deg).mission, None


def _open_log(config: Config, mission: Mission, tell: Callable[[Event], None]) -> LogWriter | None:
    file, folder = config.file, config.beside(config.file.logs)
    setup = {
        "version": version("limphome"),
        "configuration": file.model_dump(mode="json"),
        "mission": mission.model_dump(mode="json", exclude_none=True),
        "planner": file.planner.model_dump(mode="json"),
        "seed": file.seed,
        "board": "serial" if file.mode == "drive" else "watched",
    }
    # A computer without a clock battery can boot into the same second twice.
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    paths = (folder / f"{stamp}{f'-{number}' * (number > 1)}.mcap" for number in count(1))
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path = next(path for path in paths if not path.exists())
        return LogWriter(path, config.vehicle, setup, live=True)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise InputError(
                f"{config.path}: logs: {folder}: {error.strerror}. Choose a folder of yours."
            ) from None
    tell(Event(0.0, "log", f"There will be no log: {folder} is full. The vehicle carries on."))
    return None
