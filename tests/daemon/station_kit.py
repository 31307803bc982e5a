"""A station in lockstep with the firmware and the plant, and navigation that a test can bend."""

from dataclasses import replace

from rehearsal_kit import calm_scenario

from limphome.autopilot.supervisor import Autopilot
from limphome.board.link import BoardLink
from limphome.daemon.config import SafetyKeys
from limphome.daemon.control.commands import Commands
from limphome.daemon.loop import Daemon
from limphome.daemon.navigation.keys import NavigationKeys
from limphome.daemon.navigation.source import Source
from limphome.daemon.station import Station
from limphome.model.vehicle import build_vehicle, load_vehicle
from limphome.planning.pilot import CYCLE_S
from limphome_hil.rig import open_rig
from limphome_hil.world import SimulatedWorld


class HandedSource(Source):
    def __init__(self):
        super().__init__(NavigationKeys(source="json"))
        self.waiting = []

    def close(self):
        pass

    def _advice(self, now_s):
        return ""

    def _read_one(self, now_s):
        while self.waiting:
            self._offer(now_s, *self.waiting.pop(0))
        return False


class Line:
    """The host's port, which can be cut."""

    problem, is_cut = "", False

    def __init__(self, port):
        self._port = port

    def read(self):
        data = self._port.read()
        return b"" if self.is_cut else data

    def write(self, data):
        if not self.is_cut:
            self._port.write(data)

    def close(self):
        pass


def scenario_of(vehicle, board=None, **keys):
    loaded = load_vehicle(vehicle)
    if board:
        board = loaded.file.board.model_copy(update=board)
        loaded = build_vehicle(loaded.file.model_copy(update={"board": board}))
    return replace(calm_scenario(), vehicle=loaded).changed(**keys)


class Lockstep:
    def __init__(self, scenario=None, decider=None, rewire=None, bend=None, log=None, **safety):
        self.scenario = scenario = scenario or calm_scenario()
        vehicle = scenario.vehicle
        self.rig = open_rig(vehicle.wiring, in_process=True)
        if rewire:
            advance = self.rig.advance
            self.rig.advance = lambda duration_s: rewire(list(advance(duration_s)))
        self.world = SimulatedWorld(scenario, self.rig)
        self.line, self.source = Line(self.rig.host_port()), HandedSource()
        self.link = BoardLink(vehicle.wiring, self.line)
        self.bend = bend or (lambda state: state)
        self.now_s, self.booted_s, self.events = 0.0, -100.0, []
        autopilot = Autopilot(vehicle, scenario.file.mission())
        self.station = Station(autopilot, self.link, self.source, SafetyKeys(**safety))
        self.daemon = Daemon(
            decider or self.station, self.link, self.source.measure, log, self.events.append
        )
        self.commands = Commands(self.station, dict, lambda: self.now_s, log)
        self.run(0.5)

    def run(self, duration_s, in_time=lambda: True):
        """Returns the largest command that reached a pin."""
        largest = 0.0
        for _ in range(round(duration_s / CYCLE_S)):
            if self.world.started_s is None:
                self.rig.advance(CYCLE_S)
                if self.daemon.board and self.daemon.board.armed:
                    self.world.start(self.now_s)
            for sample in self.world.keep_up(self.now_s).nav:
                if (state := self.bend(sample.state.copy())) is not None:
                    self.source.waiting.append((sample.time_s - self.booted_s, state))
            self.daemon.cycle(self.now_s, in_time)
            self.now_s += CYCLE_S
            largest = max(largest, *map(abs, self.world.commands), 0.0)
        return largest

    def ask(self, command, **keys):
        work = self.commands.handle({"command": command, **keys})
        try:
            while True:
                next(work)
                self.run(CYCLE_S)
        except StopIteration as done:
            return done.value

    @property
    def armed(self):
        return self.daemon.board.armed

    @property
    def position_m(self):
        return self.world.plant.state[:3]

    def told(self, topic):
        return [event.text for event in self.events if event.topic == topic]
