"""Runs the walk-through's commands, with the simulator in the vehicle's place."""

import os
import re
import shlex
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest
from rehearsal_kit import LIMPHOME, wait_for

from limphome import Client, LimphomeError
from limphome.records.run import read_run

PAGE = Path(__file__).parents[2] / "docs" / "first-dive.md"


class Terminals(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.running = folder, []
        self.options = {
            "cwd": folder,
            "env": os.environ | {"LIMPHOME_SOCKET": str(folder / "control.sock")},
        }

    def type(self, line):
        words = shlex.split(line)[1:]
        if words[0] in ("simulator", "run"):
            self.running.append(subprocess.Popen([*LIMPHOME, *words], **self.options))
            self.callback(self.running[-1].wait)
            self.callback(self.running[-1].kill)
            ready = self.daemon_is_ready if words[0] == "run" else self.rehearsal.exists
            wait_for(lambda: self.running[-1].poll() is not None or ready(), line)
            assert self.running[-1].poll() is None
            return
        if words[0] == "report":
            self.end_all()
            words[1:2] = self.folder.glob(words[1])
        for _ in range(3):  # on a loaded machine, a slow link is rightly refused
            done = subprocess.run([*LIMPHOME, *words], capture_output=True, **self.options)
            if not done.returncode or words[0] not in ("arm", "doctor"):
                break
        assert done.returncode == 0, (line, done.stdout, done.stderr)

    @property
    def rehearsal(self):
        return self.folder / "rehearsal.toml"

    def daemon_is_ready(self):
        try:
            with Client(self.folder / "control.sock") as client:
                return not client.status()["navigation"]["problem"]
        except LimphomeError:
            return False

    def end_all(self):
        while self.running:
            self.running[-1].send_signal(signal.SIGINT)
            assert self.running.pop().wait(60) == 0

    def stand_in_for_the_vehicle(self):
        """In place of flashing: a sound vehicle, behind the real configuration's name."""
        self.end_all()
        self.rehearsal.unlink()
        scenario = (self.folder / "scenario.toml").read_text()
        (self.folder / "sound.toml").write_text(scenario[: scenario.index("[[fault]]")])
        self.type("limphome simulator sound.toml --config limphome.toml")
        text = self.rehearsal.read_text().replace("logs/rehearsals", "logs")
        (self.folder / "limphome.toml").write_text(text)


@pytest.mark.parametrize("whole", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_walk_through(whole):
    lines = re.findall(r"^\$ (limphome .*)", PAGE.read_text(), re.MULTILINE)
    assert len(lines) > 15
    with tempfile.TemporaryDirectory() as name, Terminals(Path(name)) as terminals:
        for line in lines:
            if line.startswith("limphome flash"):
                terminals.stand_in_for_the_vehicle()
            elif whole or not re.search("--pulse|limphome bench", line):
                terminals.type(line)
        (log,) = Path(name).glob("logs/*.mcap")
        assert [each["command"] for each in read_run(log).requests] == ["arm", "home", "stop"]
        assert "Going to home" in (Path(name) / "dive.html").read_text()
