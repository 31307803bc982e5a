import errno
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader

import limphome
from limphome import InputError
from limphome.autopilot.supervisor import Decision
from limphome.board.status import BoardStatus
from limphome.estimation.measurements import ImuSample, Measurements, NavSample
from limphome.events import Event
from limphome.model.state import make_state
from limphome.records import topics
from limphome.records.findings import timeline
from limphome.records.log import LogWriter, Timing
from limphome.records.run import read_run

CYCLES = 700
GYRO_RPS, ACCEL_MPS2 = np.array([1e-3, -2e-3, 3e-5]), np.array([0.1234, -0.5, -9.81])
VERDICT = Event(1.0, "diagnosis", "<b>sway</b> looks dead.", "sway", "dead", 0.99)


def write(log, cycles=range(CYCLES), sees=True):
    for cycle in cycles:
        time_s, thrust = cycle * 0.05, np.full(5, cycle % 1000 / 1000)
        state = make_state((cycle, 0, 5), (0, 0, 1), (np.nan, 0, 0, 0, 0, 0))
        board = BoardStatus(True, cycle >= 10, "", False, tuple(thrust.tolist()), True, ())
        decision = Decision(-thrust, "travelling", [VERDICT] * (cycle == 20))
        sway = "untested" if cycle < 15 else "suspect" if cycle < 20 else "dead"
        decision = decision._replace(thruster_states=("sound", "sound", sway, "untested", "sound"))
        imu = [ImuSample(time_s - age_s, GYRO_RPS * cycle, ACCEL_MPS2) for age_s in (0.02, 0.0)]
        if sees:
            decision = decision._replace(state=state, goal_ned_m=np.ones(3))
        log.cycle(
            time_s,
            Measurements([NavSample(time_s, state)] * sees, imu * sees),
            board,
            decision,
            Timing(0.001, 0.002),
        )


@pytest.fixture(scope="module")
def vehicle():
    return limphome.load_vehicle("girona500")


@pytest.fixture(scope="module")
def whole(tmp_path_factory, vehicle):
    path = tmp_path_factory.mktemp("log") / "run.mcap"
    with LogWriter(path, vehicle, {"seed": 7}) as log:
        write(log)
        log.request(35.0, {"command": "stop"})
    return path


def test_what_is_written_is_read(whole):
    run = read_run(whole)
    assert (run.is_finished, run.setup["seed"], run.vehicle.name) == (True, 7, "Girona500")
    assert run.time_s == pytest.approx(0.05 * (np.arange(CYCLES) - 10))
    assert run.applied[:, 4] == pytest.approx(np.arange(CYCLES) / 1000)
    assert run.commands == pytest.approx(-run.applied)
    assert run.nav_states[:, 0].tolist() == list(range(CYCLES))
    assert np.isnan(run.nav_states[:, 7]).all()
    assert (run.late_s[5], run.work_s[5]) == (0.001, 0.002)
    assert run.events == [VERDICT._replace(time_s=0.5)]
    assert run.requests == [{"command": "stop", "time_s": 34.5}]


def test_every_imu_sample_and_the_last_states_are_read(whole):
    run = read_run(whole)
    assert run.imu_time_s[1::2] == pytest.approx(run.time_s)
    assert run.imu_time_s[::2] == pytest.approx(run.time_s - 0.02)
    assert run.imu[::2, :3] == pytest.approx(np.outer(range(CYCLES), GYRO_RPS))
    assert (run.imu[:, 3:] == ACCEL_MPS2).all()
    assert run.thruster_states == ("sound", "sound", "dead", "untested", "sound")
    with whole.open("rb") as file:
        assert len(list(SeekingReader(file).iter_messages(topics.THRUSTERS))) == 3


def test_a_log_of_the_first_release_opens_whole(tmp_path):
    """Commit d9f40a5 wrote the file: 40 cycles, as `write` makes them."""
    run = limphome.report(Path(__file__).with_name("version1.mcap"), tmp_path / "r.html")
    assert (run.is_finished, run.damaged_chunks, run.setup["seed"]) == (True, 0, 7)
    assert run.time_s == pytest.approx(0.05 * (np.arange(40) - 10))
    assert run.applied[:, 4] == pytest.approx(np.arange(40) / 100)
    assert run.commands == pytest.approx(-run.applied)
    assert run.nav_states[:, 0].tolist() == list(range(40))
    assert [event.kind for event in run.events] == [None, "weak", "dead"]
    assert run.requests == [{"command": "stop", "time_s": 1.5}]
    assert (run.imu_time_s.shape, run.imu.shape) == ((0,), (0, 6))
    assert run.thruster_states == ("untested", "untested", "dead", "untested", "untested")
    assert run.thrusters[2] == {"name": "sway", "state": "dead"}


def test_the_mcap_library_checks_it_and_seeks_in_it(whole):
    with whole.open("rb") as file:
        assert type(list(StreamReader(file, validate_crcs=True).records)[-1]).__name__ == "Footer"
        file.seek(0)
        reader = SeekingReader(file, validate_crcs=True)
        summary = reader.get_summary()
        assert summary.statistics.chunk_count == len(summary.chunk_indexes) > 3
        assert summary.statistics.message_count == len(list(reader.iter_messages()))
        schema, _, message = next(reader.iter_messages(topics.POSE, starting_at=20 * 10**9))
    assert (schema.name, schema.encoding) == ("foxglove.PoseInFrame", "jsonschema")
    told = json.loads(message.data)
    assert told["timestamp"] == {"sec": 20, "nsec": 0}
    assert told["pose"]["position"] == {"x": 400, "y": 0, "z": 5}
    assert told["pose"]["orientation"]["z"] == pytest.approx(np.sin(0.5), abs=1e-4)


@settings(max_examples=30)
@given(st.floats(0, 1), st.sampled_from([b"", bytes(4096), b"\xff" * 64]))
def test_a_log_cut_anywhere_gives_what_came_before(whole, share, tail):
    data, cut = whole.read_bytes(), whole.with_name("cut.mcap")
    cut.write_bytes(data[: round(share * len(data))] + tail)
    try:
        run = read_run(cut)
    except InputError:
        assert share < 0.4
        return
    assert run.nav_states[:, 0].tolist() == list(range(len(run.time_s)))
    assert len(run.time_s) > (share - 0.4) * CYCLES


def test_a_damaged_chunk_costs_only_itself(whole, tmp_path):
    with whole.open("rb") as file:
        second = SeekingReader(file).get_summary().chunk_indexes[2]
    data = bytearray(whole.read_bytes())
    data[second.chunk_start_offset + second.chunk_length // 2] ^= 0xFF
    (tmp_path / "bad.mcap").write_bytes(data)
    run = read_run(tmp_path / "bad.mcap")
    assert (run.damaged_chunks, len(run.time_s), run.nav_states[-1, 0]) == (1, 500, CYCLES - 1)


def test_a_stalled_sync_holds_up_neither_the_loop_nor_the_file(tmp_path, vehicle, monkeypatch):
    stalled, released = threading.Event(), threading.Event()
    monkeypatch.setattr(os, "fsync", lambda descriptor: (stalled.set(), released.wait(60)))
    with LogWriter(tmp_path / "run.mcap", vehicle, {}, live=True) as log:
        assert stalled.wait(60)
        size = log.path.stat().st_size
        write(log, range(30))
        for _ in range(3000):
            if log.path.stat().st_size > size:
                break
            time.sleep(0.02)
        assert not read_run(log.path).is_finished
        released.set()


def test_a_full_disk_ends_the_log_and_raises_nothing(tmp_path, vehicle, monkeypatch):
    def full(entries):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with LogWriter(tmp_path / "run.mcap", vehicle, {}) as log:
        write(log, range(200))
        monkeypatch.setattr(log._chunks, "append", full)
        write(log, range(200, 900))
    assert "No space left" in log.problem
    assert len(read_run(log.path).time_s) == 200


def test_the_report_of_a_cut_log(whole, tmp_path):
    (tmp_path / "cut.mcap").write_bytes(whole.read_bytes()[: whole.stat().st_size // 2])
    run = limphome.report(tmp_path / "cut.mcap", tmp_path / "r.html", tmp_path / "states.csv")
    page = (tmp_path / "r.html").read_text()
    assert "cut short" in page
    assert f"0 of {len(run.time_s)} cycles missed" in page
    assert "&lt;b&gt;sway" in page
    assert len((tmp_path / "states.csv").read_text().splitlines()) == 1 + len(run.nav_time_s)


def test_the_report_opens_with_what_was_not_judged(whole, tmp_path):
    arguments = ["report", str(whole), "--out", str(tmp_path / "r.html"), "--json"]
    done = subprocess.run([sys.executable, "-m", "limphome_cli", *arguments], capture_output=True)
    assert json.loads(done.stdout)["thrusters"][1:4] == [
        {"name": "surge-starboard", "state": "sound"},
        {"name": "sway", "state": "dead"},
        {"name": "heave-bow", "state": "untested"},
    ]
    page = (tmp_path / "r.html").read_text()
    order = ["Could not judge heave-bow.", "Found: sway is dead.", "<td>sound</td>", "Track"]
    assert sorted(order, key=page.index) == order


def test_suspicions_do_not_crowd_the_timeline():
    probes = [Event(float(at), "probe", f"Suspicion {at}.") for at in range(1000)]
    late = [VERDICT._replace(time_s=700.5), Event(2000.0, "mission", "Home.")]
    table, note = timeline(late + probes)
    assert [row[2] for row in table.rows[11:]] == [
        "Suspicion 11.", "Suspicion 700.", VERDICT.text, "Home.",
    ]  # fmt: skip
    assert note.startswith("987 more")


def test_the_report_of_a_run_that_never_had_navigation(tmp_path, vehicle):
    with LogWriter(tmp_path / "run.mcap", vehicle, {}) as log:
        write(log, range(5), sees=False)
    limphome.report(log.path, tmp_path / "r.html", tmp_path / "states.csv")
    assert "never armed" in (tmp_path / "r.html").read_text()
    assert "0 s of it armed" in (tmp_path / "r.html").read_text()


def test_wrong_files_are_refused_and_the_log_is_never_overwritten(whole, tmp_path, vehicle):
    (tmp_path / "text.mcap").write_text("time_s,north_m\n")
    with LogWriter(tmp_path / "later.mcap", vehicle, {"format_version": 2}) as log:
        write(log, range(5))
    for name, words in (("text", "not an MCAP"), ("later", "Upgrade"), ("none", "Check the path")):
        with pytest.raises(InputError, match=words):
            read_run(tmp_path / f"{name}.mcap")
    with pytest.raises(InputError, match="one of the inputs"):
        limphome.report(whole, whole)
