"""`limphome doctor`: checks a set-up. It moves nothing unless asked to pulse the thrusters."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from limphome.board.bundle import build_digest
from limphome.board.identify import ask_identity
from limphome.board.link import BoardLink, BoardMismatchError
from limphome.daemon.board_port import open_board_port
from limphome.daemon.checks.frames import FrameCheck
from limphome.daemon.checks.imu import Trust
from limphome.daemon.checks.pulses import PulseTest
from limphome.daemon.config import Config, load_config
from limphome.daemon.loop import Clock, Daemon, new_clock
from limphome.daemon.navigation import open_source
from limphome.daemon.navigation.mavlink import MavlinkSource
from limphome.daemon.navigation.source import Source
from limphome.daemon.service import ending_on_signals
from limphome.daemon.watch import LEAST_SERVO_RATE_HZ
from limphome.errors import InputError, LimphomeError
from limphome.estimation.measurements import Measurements, NavSample
from limphome.missions.reader import check_in_range, read_mission
from limphome.planning.pilot import CYCLE_S

_ANSWERS_WITHIN_S, _HEARD_WITHIN_S = 3.0, 8.0
_ROUND_TRIPS = 20
_GOOD_TRIP_S, _LONGEST_TRIP_S = 0.05, 0.125  # a cycle; half of the board's patience
_GOOD_RATE_HZ, _LEAST_RATE_HZ = 4.5, 1.5
_GOOD_IMU_RATE_HZ = 17.0
_ABOVE_WATER_M = 1.5

Level = Literal["ok", "warning", "problem"]


class Finding(NamedTuple):
    check: str  # port, firmware, link, navigation, imu, frames, servos, mission or thrusters
    level: Level
    text: str
    kind: str | None = None  # of a mistake that pulsing found
    thrusters: tuple[str, ...] = ()


def doctor(
    config: Config | str | Path,
    *,
    pulse: bool = False,
    listen_s: float = 3.0,
    tell: Callable[[Finding], None] = lambda finding: None,
    notify: Callable[[str], None] = lambda message: None,
    confirm: Callable[[str], bool] = lambda question: False,
) -> list[Finding]:
    """With `pulse`, and a yes from `confirm`, it arms the board and runs each thruster briefly."""
    config = load_config(config)
    if pulse and config.file.mode == "watch":
        raise InputError("in watch mode nothing is driven. Leave out --pulse.")
    findings = []
    with ExitStack() as stack:
        for finding in _Visit(config, stack, notify).findings(listen_s, confirm if pulse else None):
            findings.append(finding)
            tell(finding)
    return findings


class _Visit:
    def __init__(self, config: Config, stack: ExitStack, notify: Callable[[str], None]) -> None:
        self._config, self._stack, self._notify = config, stack, notify
        self._clock: Clock = new_clock()
        self._frames = FrameCheck(config.vehicle)
        self._follows_thrust = False  # whether it has been seen to
        self._neutral = (0.0,) * len(config.vehicle.thruster_names)
        self._link: BoardLink | None = None  # once it has been found sound
        self._source: Source | None = None  # likewise

    def findings(self, listen_s: float, confirm: Callable[[str], bool] | None) -> Iterator[Finding]:
        if self._config.file.mode == "drive":
            yield from self._board()
        yield from self._navigation(listen_s)
        if confirm and self._link and self._source and not self._frames.error:
            yield from self._pulse(self._link, self._source, confirm)
        elif confirm:
            yield Finding("thrusters", "problem", "Not pulsed. Mend the problems above first.")
        if self._source:
            yield self._judge_imu(self._source)
            yield self._judge_frames(self._source)

    def _board(self) -> Iterator[Finding]:
        port = open_board_port(self._config)
        link = self._stack.enter_context(closing(BoardLink(self._config.vehicle.wiring, port)))
        if port.problem:
            yield Finding("port", "problem", port.problem)
            return
        yield Finding("port", "ok", "The board's port opens, and nobody else has it.")
        flash = f"Run `limphome flash {self._config.file.vehicle}`."
        identity = ask_identity(port, _ANSWERS_WITHIN_S)
        try:
            trips_s = self._round_trips_s(link) if identity else []
        except BoardMismatchError as error:
            yield Finding("firmware", "problem", f"Refused: {error}")
            return
        if identity is None:
            yield Finding("firmware", "problem", f"No limphome firmware answers. {flash}")
            return
        if identity.build_digest == build_digest():
            yield Finding("firmware", "ok", "It is this version's, with this vehicle's outputs.")
        else:
            yield Finding("firmware", "warning", f"It works, but is another version's. {flash}")
        usual_s, worst_s = statistics.median(trips_s), max(trips_s)
        text = f"A round trip takes {1e3 * usual_s:.0f} ms, and at worst {1e3 * worst_s:.0f} ms."
        if worst_s <= _GOOD_TRIP_S:
            yield Finding("link", "ok", text)
        else:
            level: Level = "problem" if usual_s > _LONGEST_TRIP_S else "warning"
            yield Finding("link", level, f"{text} Check the cable, hubs and the computer's load.")
        self._link = link if usual_s <= _LONGEST_TRIP_S else None

    def _round_trips_s(self, link: BoardLink) -> list[float]:
        trips_s = []
        for _ in range(_ROUND_TRIPS):
            sent_s = self._clock()
            link.send(self._neutral, sent_s)  # disarmed, so this only asks for its status
            while not link.poll(self._clock()).fresh and self._clock() < sent_s + 0.3:
                time.sleep(0.0005)
            trips_s.append(self._clock() - sent_s)
        return trips_s

    def _navigation(self, listen_s: float) -> Iterator[Finding]:
        keys, watching = self._config.file.navigation, self._config.file.mode == "watch"
        try:
            gravity_mps2 = self._config.vehicle.file.gravity_mps2
            source = MavlinkSource(keys, True) if watching else open_source(keys, gravity_mps2)
        except LimphomeError as error:
            yield Finding("navigation", "problem", str(error))
            return
        self._stack.callback(source.close)
        self._notify(f"Listening to {keys.label}.")
        self._listen(source, _HEARD_WITHIN_S, until_heard=True)
        samples = self._listen(source, listen_s) if source.latest else []
        if problem := source.problem(self._clock()):
            yield Finding("navigation", "problem", problem)
            return
        rate_hz = len(samples) / listen_s
        text = f"It comes at {rate_hz:.1f} Hz."
        if rate_hz < _GOOD_RATE_HZ:
            level: Level = "problem" if rate_hz < _LEAST_RATE_HZ else "warning"
            yield Finding("navigation", level, f"{text} Raise it to 5 Hz or more.")
        elif not any(np.isfinite(sample.state).all() for sample in samples):
            lack = "Position, velocity or rates are missing; verdicts are surer with them."
            yield Finding("navigation", "warning", f"{text} {lack}")
        else:
            yield Finding("navigation", "ok", text)
        self._source = source if rate_hz >= _LEAST_RATE_HZ else None
        if isinstance(source, MavlinkSource) and watching:
            rate_hz = source.meters["SERVO_OUTPUT_RAW"].rate_hz(self._clock())
            text = f"Servo outputs come at {rate_hz:g} Hz; {LEAST_SERVO_RATE_HZ:g} Hz is needed."
            yield Finding("servos", "ok" if rate_hz >= LEAST_SERVO_RATE_HZ else "problem", text)
        elif self._config.file.mission:
            yield self._judge_mission(self._config.beside(self._config.file.mission), source)

    def _listen(self, source: Source, for_s: float, until_heard: bool = False) -> list[NavSample]:
        heard: list[NavSample] = []
        until_s = self._clock() + for_s
        while self._clock() < until_s and not (until_heard and heard):
            time.sleep(CYCLE_S / 5)
            measured = source.measure(self._clock())
            self._frames.observe(self._clock(), measured, self._neutral)
            heard += measured.nav
        return heard

    def _judge_mission(self, path: Path, source: Source) -> Finding:
        assert source.latest is not None
        try:
            mission = read_mission(path, source.origin).mission
            here_m = source.latest.state[:3].tolist()
            check_in_range(mission, here_m, self._config.file.safety.max_range_m)
        except InputError as error:
            return Finding("mission", "problem", str(error))
        if mission.home is None:
            return Finding("mission", "warning", "It has no home, so after a fault it carries on.")
        return Finding("mission", "ok", "Its waypoints and home are within range.")

    def _pulse(
        self, link: BoardLink, source: Source, confirm: Callable[[str], bool]
    ) -> Iterator[Finding]:
        test = PulseTest(self._config.vehicle)
        if not confirm(
            f"Each thruster will run in turn, for {test.lasts_s:.0f} s in all. Is the vehicle "
            "afloat, with a metre of room all round, and everyone clear of the propellers?"
        ):
            yield Finding("thrusters", "problem", "Not pulsed: that needs your yes.")
            return

        def hear(time_s: float) -> Measurements:
            measured = source.measure(time_s)
            self._frames.observe(time_s, measured, self._neutral)
            return measured

        daemon = Daemon(test, link, hear, tell=lambda event: self._notify(event.text))
        self._listen(source, 0.5)  # what queued up while the question stood
        link.poll(self._clock())
        with ending_on_signals() as is_signalled:

            def keep_going() -> bool:
                board = daemon.board
                return not (test.is_over or is_signalled()) and (
                    board is None or board.armed or board.arming
                )

            link.arm()
            daemon.run_live(keep_going, self._clock, source.poll)
            link.disarm(self._clock())
        if not test.is_over or test.failure:
            why = test.failure or (daemon.board and daemon.board.reason) or "It was interrupted."
            yield Finding("thrusters", "problem", f"The test was cut short. {why}")
        elif not self._frames.error:
            mistakes = test.mistakes()
            for kind, thrusters, text in mistakes:
                if kind == "frame":
                    self._frames.error = text
                else:
                    yield Finding("thrusters", "problem", text, kind, thrusters)
            if not mistakes:
                self._follows_thrust = True
                yield Finding("thrusters", "ok", "Each pushes as the vehicle file says.")

    def _judge_imu(self, source: Source) -> Finding:
        imu, rate_hz = source.imu, source.imu.arrivals.rate_hz(self._clock())
        if mistake := imu.check.mistake or (not rate_hz and imu.rejection):
            return Finding("imu", "warning", f"It is heard, but not used: {mistake.rstrip('.')}.")
        if not rate_hz:
            text = "None is heard. That will do, but with one, faults are named sooner."
            return Finding("imu", "ok", text)
        text = f"It comes at {rate_hz:.0f} Hz"
        if imu.check.trust is Trust.UNSEEN:
            return Finding("imu", "warning", f"{text}, but has not yet agreed with navigation.")
        if rate_hz < _GOOD_IMU_RATE_HZ:
            return Finding("imu", "warning", f"{text}. Raise it to 20 Hz or more.")
        return Finding("imu", "ok", f"{text}, and shows gravity where navigation has it.")

    def _judge_frames(self, source: Source) -> Finding:
        assert source.latest is not None
        if self._frames.error:
            return Finding("frames", "problem", self._frames.error, "frame")
        if self._frames.mounting:
            return Finding("frames", "warning", self._frames.mounting)
        if self._follows_thrust:
            return Finding("frames", "ok", "The motion follows the thrust.")
        body, depth_m = self._config.vehicle.dynamics, source.latest.state[2]
        if body.is_submersible and depth_m < -_ABOVE_WATER_M:
            text = (
                f"Navigation puts the vehicle {-depth_m:.1f} m above its origin. If it is under "
                "water, up and down are confused: check navigation.frame."
            )
            return Finding("frames", "warning", text, "frame")
        text = "Nothing contradicts them yet. Only motion proves them; `run` keeps checking."
        return Finding("frames", "ok", text)
