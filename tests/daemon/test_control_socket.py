import json
import os
import socket
import stat
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from station_kit import Lockstep

from limphome import Client, InputError, LimphomeError
from limphome.daemon.control.server import ControlServer
from limphome.daemon.systemd import Notifier


@pytest.fixture(scope="module")
def bench():
    return Lockstep()


@pytest.fixture
def path():
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder) / "private" / "control.sock"


@pytest.fixture
def served(path, bench):
    over = threading.Event()

    def serve():
        while not over.wait(0.001):
            server.serve(bench.commands.handle)

    with closing(ControlServer(path)) as server:
        server.listen()
        thread = threading.Thread(target=serve)
        thread.start()
        yield path
        assert thread.is_alive()
        over.set()
        thread.join()


def connected(path):
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(60)
    for _ in range(100_000):
        with suppress(BlockingIOError):
            connection.connect(str(path))
            break
    return connection


def test_only_its_owner_may_use_it_and_only_one_daemon(served):
    assert stat.S_IMODE(served.stat().st_mode) == 0o600
    assert stat.S_IMODE(served.parent.stat().st_mode) == 0o700
    with pytest.raises(LimphomeError, match="a daemon is running"):
        ControlServer(served)
    with Client(served) as client:
        assert "Stopped" in client.stop()["text"]


def test_a_dead_daemons_socket_is_replaced_but_no_other_file(path):
    path.parent.mkdir()
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(path))
    with pytest.raises(LimphomeError, match="no daemon is ready"):
        Client(path).status()
    ControlServer(path).close()
    path.write_text("notes")
    with pytest.raises(InputError, match="control socket"):
        ControlServer(path)
    assert path.read_text() == "notes"


@pytest.mark.parametrize(
    "line",
    [
        b"", b"\xff\x00", b"[]", b'{"command": 1}', b'{"command": "amr"}', b"[" * 5000,
        b"x" * 9000, b'{"command": "goto", "position_m": [NaN, 0, 0]}',
        b'{"command": "demand", "force_n": [1, 2, 3], "for_s": 1e9}',
        b'{"command": "mission", "path": "a\\u0000"}', b'{"command": "mission", "path": "."}',
    ],
)  # fmt: skip
def test_a_bad_request_gets_an_error(served, line):
    with connected(served) as connection, connection.makefile("rb") as answers:
        connection.sendall(line + b"\n")
        assert json.loads(answers.readline())["bad_input"]


def test_stop_gets_through_idle_and_flooding_callers(served):
    with ExitStack() as stack:
        for number in range(80):
            connection = stack.enter_context(connected(served))
            with suppress(OSError):
                connection.sendall(b'{"command": "status"}\n' * 2000 if number % 2 else b"{")
        with connected(served) as connection, connection.makefile("rb") as answers:
            connection.sendall(b'{"command": "stop"}\n')
            assert "Stopped" in json.loads(answers.readline())["text"]


SCALARS = st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", "sway"])
VALUES = SCALARS | st.lists(SCALARS, max_size=4)
KEYS = st.sampled_from(["position_m", "force_n", "for_s", "thruster", "sent_s", "radius_m", ""])


@given(st.sampled_from(["goto", "demand", "lock", "home"]), st.dictionaries(KEYS, VALUES))
def test_no_request_but_arm_moves_a_thruster(bench, command, keys):
    with suppress(LimphomeError):
        bench.ask(command, **keys)
    assert bench.run(0.05) == 0


def test_the_controls_start_without_the_heavy_libraries(path):
    program = (
        "import sys, atexit; from limphome_cli.main import main; "
        "atexit.register(lambda: print({'numpy', 'numba', 'pydantic'} & set(sys.modules))); main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "status", "--socket", path], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (1, "set()\n")
    assert "limphome run" in done.stderr


def test_the_watchdog_is_fed_only_if_it_is_ours(path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{path}")
        for pid, pings in ((os.getpid(), 2), (1, 0)):
            told = {"NOTIFY_SOCKET": f"@{path}", "WATCHDOG_USEC": "4000000"}
            with closing(Notifier(told | {"WATCHDOG_PID": str(pid)})) as notifier:
                for tick in range(50):
                    notifier.alive(tick / 20, "disarmed")
            heard = list(iter(lambda: systemd.recv(99), b"STOPPING=1"))
            assert heard == [b"READY=1", b"STATUS=disarmed", *[b"WATCHDOG=1"] * pings]
