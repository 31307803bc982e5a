"""The simulator standing alone: a board on a serial device and navigation on loopback, for the
real `limphome run` to work with."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import tomli_w

from limphome.daemon.config import Config, load_config
from limphome.daemon.loop import new_clock
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.errors import InputError
from limphome.events import Event
from limphome.files import writing
from limphome.missions.geography import Origin
from limphome_hil.cable import Cable
from limphome_hil.feeds import open_feed
from limphome_hil.feeds.mavlink import MavlinkFeed
from limphome_hil.piloted import PilotedRig
from limphome_hil.rig import Rig, open_rig
from limphome_hil.scenario import Scenario, load_scenario
from limphome_hil.world import LIVE_STEP_S, SimulatedWorld

_MARK = "# Written by `limphome simulator`, which writes it afresh at each start.\n"
_CARRY_EVERY_S = 0.005


class Simulator:
    """The vehicle lies still until the board is first armed; that is the scenario's time 0.

    With `watch` there is no board. It drives the vehicle itself, once a daemon listens.
    `config` is a daemon's configuration to rehearse; without it, the scenario's mission is flown.
    """

    def __init__(
        self,
        scenario: Scenario | str | Path,
        navigation: str | None = None,
        *,
        config: Config | str | Path | None = None,
        watch: bool = False,
        in_process: bool = False,
        notify: Callable[[str], None] = lambda message: None,
    ) -> None:
        self.scenario = scenario = load_scenario(scenario)
        self._config = None if config is None else load_config(config)
        told = self._config.file if self._config else None
        self._watch = watch or bool(told and told.mode == "watch")
        self.clock = new_clock()
        self.cable: Cable | None = None
        self._stepped_s = 0.0
        with ExitStack() as self._cleanup:
            made = tempfile.TemporaryDirectory(prefix="limphome-")
            self._folder = Path(self._cleanup.enter_context(made))
            name = navigation or (told.navigation.source if told else "mavlink")
            self.feed, self.navigation = open_feed(name)
            self._cleanup.callback(self.feed.close)
            if self._watch and not isinstance(self.feed, MavlinkFeed):
                raise InputError("watch mode reads MAVLink. Leave out --navigation.")
            if told and told.navigation.origin_deg and isinstance(self.feed, MavlinkFeed):
                self.feed.origin = Origin(*told.navigation.origin_deg)
            self.rig = self._open_rig(in_process, notify)
            self.world = SimulatedWorld(scenario, self.rig, keeps_truth=False)
            self._cleanup = self._cleanup.pop_all()
        self.world.warm_up()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def write_config(self, path: str | Path) -> Path:
        """The configuration with which `limphome run` drives this simulator, and no real board."""
        path = Path(path)
        if path.exists() and not (path.is_file() and path.read_bytes().startswith(_MARK.encode())):
            raise InputError(f"{path} exists, and the simulator did not write it. Choose another.")
        keys = self._from_config(self._config) if self._config else self._from_scenario()
        origin_deg = self._config and self._config.file.navigation.origin_deg
        navigation: NavigationKeys = self.navigation
        if origin_deg:
            navigation = navigation.model_copy(update={"origin_deg": origin_deg})
        keys["navigation"] = navigation.model_dump(mode="json", exclude_unset=True)
        keys["mode"] = "watch" if self._watch else "drive"
        keys["board"] = {"port": str(self._folder / "board")}
        with writing(path) as file:
            file.write(_MARK + tomli_w.dumps(keys))
        return path

    def run(
        self,
        is_stopped: Callable[[], bool] = lambda: False,
        tell: Callable[[Event], None] = lambda event: None,
    ) -> None:
        """On the clock, until the scenario is over or it is told to stop."""
        coming = [fault.as_event() for fault in self.scenario.file.fault]
        coming.insert(0, Event(0.0, "simulator", "The vehicle is under way."))
        coming.sort(key=lambda event: event.time_s)
        while not (is_stopped() or self.world.is_over):
            if self.cable:
                self.cable.carry(_CARRY_EVERY_S)
            else:
                time.sleep(_CARRY_EVERY_S)
            if self.clock() - self._stepped_s >= LIVE_STEP_S:
                self.step(self.clock())
            time_s = self.world.plant.time_s
            while coming and self.world.started_s is not None and coming[0].time_s <= time_s:
                tell(coming.pop(0))
            while isinstance(self.feed, MavlinkFeed) and self.feed.status_texts:
                tell(Event(time_s, "station", self.feed.status_texts.popleft()))

    def step(self, now_s: float) -> None:
        world, feed, self._stepped_s = self.world, self.feed, now_s
        is_heard = isinstance(feed, MavlinkFeed) and bool(feed.periods_s)
        if world.started_s is None and (self.cable.has_armed if self.cable else is_heard):
            world.start(now_s)
        measured = world.keep_up(now_s)
        has_started = world.started_s is not None
        if isinstance(self.rig, PilotedRig) and isinstance(feed, MavlinkFeed) and has_started:
            feed.pulses_us = self.rig.steer(now_s, measured.nav)
        feed.send(now_s, measured)

    def _open_rig(self, in_process: bool, notify: Callable[[str], None]) -> Rig:
        if self._watch:
            return PilotedRig(self.scenario)
        file = self.scenario.file
        rig = open_rig(
            self.scenario.vehicle.wiring, realtime=True, in_process=in_process,
            link_faults=file.link_fault, seed=file.seed, notify=notify,
        )  # fmt: skip
        self._cleanup.enter_context(rig)
        self.cable = Cable(rig, self._folder / "board")
        self._cleanup.callback(self.cable.unplug)
        return rig

    def _from_config(self, config: Config) -> dict[str, Any]:
        keys = config.file.model_dump(mode="json", exclude_unset=True, exclude_none=True)
        for key in ("vehicle", "controller", "mission", "socket"):
            is_path = key in ("mission", "socket") or config.beside(keys.get(key, "")).is_file()
            if key in keys and is_path:
                keys[key] = str(config.beside(keys[key]))
        return keys | {"logs": str(config.beside(config.file.logs) / "rehearsals")}

    def _from_scenario(self) -> dict[str, Any]:
        file = self.scenario.file
        keys: dict[str, Any] = {"seed": file.seed, "planner": file.planner.model_dump(mode="json")}
        vehicle = self.scenario.vehicle.file.model_dump(exclude_unset=True, exclude_none=True)
        for key, table in (
            ("vehicle", vehicle),
            ("mission", file.mission().model_dump(exclude_defaults=True)),
        ):
            keys[key] = str(self._folder / f"{key}.toml")
            Path(keys[key]).write_text(tomli_w.dumps(table), encoding="utf-8")
        return keys
