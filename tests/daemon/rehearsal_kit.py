"""The real `limphome run` as a process, against the simulator on a thread of this one."""

import os
import subprocess
import sys
import tempfile
import threading
import time
import tomllib
from collections import deque
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tomli_w

from limphome import Client, LimphomeError
from limphome_hil.scenario import load_scenario
from limphome_hil.simulator import Simulator

LIMPHOME = [sys.executable, "-m", "limphome_cli"]
PATIENCE_S = 240  # a loaded machine may have to compile


def wait_for(condition, what, patience_s=PATIENCE_S):
    until_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < until_s, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def calm_scenario(**keys):
    calm = {
        "start": {"position_m": [0, 0, 5]},
        "waypoint": [{"position_m": [20, 0, 5]}],
        "home": {"position_m": [0, 0, 1]},
        "fault": [],
        "world": {},
        "duration_s": 3600,
    }
    return load_scenario("girona500-recovery").changed(**calm | keys)


class Rehearsal:
    def __init__(self, folder, simulator):
        self.folder, self.simulator = folder, simulator
        self.socket = folder / "control.sock"
        self.client = Client(self.socket)
        self.process = None
        self.events = []
        self.outputs = deque(maxlen=2000)  # (perf_counter, the largest command on the pins)
        self._jobs = deque()
        self._over = False

    def simulate(self):
        self.simulator.run(self._between_steps, self.events.append)

    def on_simulator(self, job):
        self._jobs.append(job)
        wait_for(lambda: not self._jobs, "the simulator")

    def configure(self, **keys):
        path = self.simulator.write_config(self.folder / "rehearsal.toml")
        content = tomllib.loads(path.read_text()) | {"socket": str(self.socket)} | keys
        (self.folder / "limphome.toml").write_text(tomli_w.dumps(content))
        return self.folder / "limphome.toml"

    def start(self, environment=(), before=(), **keys):
        with (self.folder / "daemon.txt").open("ab") as said:
            self.process = subprocess.Popen(
                [*before, *LIMPHOME, "run", self.configure(**keys)],
                env=os.environ | dict(environment),
                stdout=said,
                stderr=said,
            )
        self.until(lambda told: not told["navigation"]["problem"] and told["board"]["connected"])
        return self

    def until(self, condition, patience_s=PATIENCE_S):
        def met():
            assert self.process.poll() is None, self.said
            try:
                told = self.client.status()
            except LimphomeError:
                return None
            return condition(told) and told

        return wait_for(met, "the daemon's status", patience_s)

    def arm(self):
        """On a loaded machine the board may rightly refuse a slow handshake."""

        def armed():
            try:
                return self.client.arm()
            except LimphomeError:
                assert self.process.poll() is None, self.said

        wait_for(armed, "arming")

    def push(self):
        """Full thrust ahead, for as long as a demand may last."""

        def is_pushing():
            self.arm()
            try:
                self.client.demand((500, 0, 0), for_s=2.0)
            except LimphomeError:
                return False
            return self.thrust > 0.9

        wait_for(is_pushing, "full thrust")

    @property
    def thrust(self):
        return max(map(abs, self.simulator.world.commands), default=0.0)

    @property
    def said(self):
        return (self.folder / "daemon.txt").read_text()

    @property
    def log(self):
        return max((self.folder / "logs").glob("*.mcap"))

    def end(self):
        self._over = True
        self.client.close()
        if self.process:
            self.process.kill()
            self.process.wait()

    def _between_steps(self):
        while self._jobs:
            self._jobs[0]()
            self._jobs.popleft()
        self.outputs.append((time.perf_counter(), self.thrust))
        return self._over


@contextmanager
def rehearsal(scenario=None, navigation="json", **options):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for a socket
        simulator = Simulator(scenario or calm_scenario(), navigation, **options)
        made = Rehearsal(folder, stack.enter_context(simulator))
        thread = threading.Thread(target=made.simulate)
        thread.start()
        stack.callback(thread.join)
        stack.callback(made.end)
        yield made
