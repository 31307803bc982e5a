import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import limphome
from limphome_cli.main import app
from limphome_hil.bench import bench
from log_edits import mirrored, tripled
from log_kit import simulated_log, without_velocity, write_table

HEAVY = limphome.load_vehicle("bluerov2-heavy")


def deep_log(**keys):
    log = simulated_log(HEAVY, seconds=60, **keys)
    log.states[:, 2] += 30  # well clear of the surface
    return log


@pytest.fixture(scope="module")
def dive():
    return deep_log()


def verdicts(vehicle, log):
    return [(each.thruster, each.kind) for each in limphome.replay(vehicle, log).diagnoses]


def test_what_was_not_exercised_is_untested_and_the_rest_is_sound():
    vehicle = limphome.load_vehicle("girona500")
    log = simulated_log(vehicle, seconds=40, active=np.array([1, 1, 0, 1, 1]))
    result = limphome.replay(vehicle, log)
    assert result.diagnoses == []
    assert list(result.thrusters.values()) == ["sound", "sound", "untested", "sound", "sound"]
    assert result.unjudged.startswith("Could not judge sway: there was too little thrust")


@pytest.mark.parametrize("channel", [0, 3, 6])
@pytest.mark.parametrize(("edit", "kind"), [(mirrored, "reversed"), (tripled, "weak")])
def test_an_edited_channel_is_named_soon_and_by_its_kind(dive, edit, kind, channel):
    diagnoses = limphome.replay(HEAVY, edit(HEAVY, dive, channel, 30.0)).diagnoses
    assert {each.thruster for each in diagnoses} == {HEAVY.thruster_names[channel]}
    assert 30 < diagnoses[0].time_s < 35
    assert diagnoses[-1].kind == kind


@pytest.mark.parametrize(("gain", "kind"), [(0.0, "dead"), (-1.0, "reversed")])
@pytest.mark.parametrize("has_dvl", [True, False])
def test_a_fault_that_was_there_from_the_start_is_named(gain, kind, has_dvl):
    log = deep_log(gains=np.where(np.arange(8) == 1, gain, 1.0))
    found = verdicts(HEAVY, log if has_dvl else without_velocity(log, has_accelerometer=True))
    assert {name for name, _ in found} == {"front-left"}
    assert found[-1][1] == kind


def test_the_evidence_for_a_weak_thruster_quotes_its_share(dive):
    last = limphome.replay(HEAVY, tripled(HEAVY, dive, 2, 30.0)).diagnoses[-1]
    percent = int(last.text.split("about ")[1].split("%")[0])
    assert percent == pytest.approx(100 / 3, abs=12)


def test_a_thruster_that_works_again_is_taken_back(dive):
    result = limphome.replay(HEAVY, mirrored(HEAVY, mirrored(HEAVY, dive, 0, 20.0), 0, 40.0))
    assert result.diagnoses[0].thruster == "front-right"
    assert any("front-right works again" in event.text for event in result.events)
    assert set(result.thrusters.values()) == {"sound"}


@pytest.mark.parametrize("gain", [0.0, 0.4, 1.6])
def test_a_change_in_all_thrust_blames_no_thruster(gain):
    gains = np.where(np.arange(600) < 300, 1.0, gain)[:, None]
    assert verdicts(HEAVY, deep_log(gains=gains)) == []


@pytest.mark.parametrize("from_s", [0.0, 30.0])
def test_a_log_with_every_channel_mirrored_is_not_judged(dive, from_s):
    result = limphome.replay(HEAVY, mirrored(HEAVY, dive, slice(None), from_s))
    assert (result.diagnoses, result.sound) == ([], ())
    assert "any thruster: the vehicle moves against its thrust" in result.unjudged


def test_motion_that_has_nothing_to_do_with_the_commands_is_not_judged(dive):
    other = deep_log(seed=1)
    result = limphome.replay(HEAVY, replace(dive, commands=other.commands))
    assert (result.diagnoses, result.sound) == ([], ())
    assert result.unjudged.startswith("Could not judge")


def test_a_tables_forces_are_kept_beyond_the_curve(dive, tmp_path):
    table, columns = write_table(
        tmp_path, replace(dive, commands=(150 * dive.commands - 1500) / 400)
    )
    columns.write_text(columns.read_text().replace("pulse_us", "force_n"))
    demands_n = limphome.read_log(HEAVY, table, columns).demands_n(HEAVY)
    assert demands_n == pytest.approx(150 * dive.commands, abs=1e-3)


def test_the_command_says_first_what_it_could_not_judge(dive, tmp_path):
    def run(log, *options):
        table, columns = write_table(tmp_path, log)
        arguments = ["replay", "bluerov2-heavy", str(table), "--columns", str(columns), *options]
        return CliRunner().invoke(app, arguments).stdout

    assert run(dive).startswith("No fault found")
    wrong_way = mirrored(HEAVY, dive, slice(None), 0.0)
    text = run(wrong_way)
    assert text.startswith("Could not judge any thruster")
    assert "No fault found" not in text
    summary = json.loads(run(wrong_way, "--json"))
    assert summary["thrusters"][0] == {"name": "front-right", "state": "untested"}


def test_replay_of_our_own_log_finds_the_fault_that_was_injected(tmp_path):
    (tmp_path / "s.toml").write_text(
        'vehicle = "girona500"\nduration_s = 14\n[[waypoint]]\nposition_m = [20, 0, 0]\n'
        '[[fault]]\nat_s = 6\nthruster = "surge-port"\nkind = "dead"'
    )
    bench(tmp_path / "s.toml", tmp_path)
    first = limphome.replay("girona500", tmp_path / "run.mcap").diagnoses[0]
    assert first.thruster == "surge-port"
    assert 6 < first.time_s < 12
