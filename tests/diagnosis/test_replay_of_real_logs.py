"""Other people's logs, with stock files. tests/benchmarks/real_logs.py does the whole study."""

import pytest

import limphome
from log_edits import mirrored, tripled, until

HEAVY = limphome.load_vehicle("bluerov2-heavy")


def read_tables(vehicle, folder):
    paths = sorted(folder.glob("*.csv"))
    return [limphome.read_log(vehicle, path, folder / "columns.toml") for path in paths]


@pytest.fixture(scope="module")
def tank(shared):
    return read_tables(HEAVY, shared / "data/tank")


@pytest.mark.parametrize("run", range(10))
def test_a_sound_tank_run_gives_no_verdict(tank, run):
    assert limphome.replay(HEAVY, tank[run]).diagnoses == []


def test_the_boat_runs_give_no_verdict(shared):
    boat = limphome.load_vehicle(shared / "data/blueboat/blueboat.toml")
    runs = read_tables(boat, shared / "data/blueboat")
    assert [limphome.replay(boat, run).diagnoses for run in runs] == [[]] * 10


@pytest.mark.parametrize("edit", [mirrored, tripled])
@pytest.mark.parametrize("run", range(4))
def test_an_edited_horizontal_channel_is_named(tank, run, edit):
    diagnoses = limphome.replay(HEAVY, edit(HEAVY, until(tank[run], 120), run, 90)).diagnoses
    assert {each.thruster for each in diagnoses} == {HEAVY.thruster_names[run]}
    assert diagnoses[0].time_s > 90


@pytest.mark.parametrize("run", range(10))
def test_a_tank_run_with_every_channel_mirrored_is_not_judged(tank, run):
    result = limphome.replay(HEAVY, mirrored(HEAVY, tank[run], slice(None), 0.0))
    assert (result.diagnoses, result.sound) == ([], ())
    assert "any thruster: the vehicle moves against its thrust" in result.unjudged


def test_a_dive_that_was_logged_too_slowly_is_not_judged(shared):
    log = limphome.read_log(HEAVY, shared / "data/ardusub/dive-no-dvl.tlog")
    for each in (log, mirrored(HEAVY, log, slice(None), 0.0)):
        result = limphome.replay(HEAVY, each)
        assert (result.diagnoses, result.sound) == ([], ())
        assert result.unjudged.startswith("Could not judge any thruster: the motion was sampled")


@pytest.mark.parametrize("name", ["position", "no-position"])
def test_the_motor_that_died_in_ardusubs_simulator_is_named(shared, name):
    result = limphome.replay(HEAVY, shared / f"data/sitl/{name}-motor4-dead.BIN")
    assert {each.thruster for each in result.diagnoses} == {"rear-left"}
    assert 180 < result.diagnoses[0].time_s < 190
    assert result.thrusters["rear-left"] == "dead"


@pytest.mark.parametrize(
    "path", ["sitl/at-surface-sound.BIN", "sitl/no-position-sound.BIN", "ardusub/small.BIN"]
)
def test_sound_ardusub_logs_give_no_verdict(shared, path):
    assert limphome.replay(HEAVY, shared / "data" / path).diagnoses == []
