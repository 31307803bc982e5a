from dataclasses import replace

import numpy as np
import pytest

import limphome
from limphome_hil.bench import bench
from log_kit import simulated_log

HEAVY = "bluerov2-heavy"


def mirrored(log, channel, from_share):
    commands = log.commands.copy()
    commands[round(from_share * len(commands)) :, channel] *= -1
    return replace(log, commands=commands)


def named(vehicle, log):
    return {event.thruster for event in limphome.replay(vehicle, log).diagnoses}


def test_replay_is_silent_on_a_healthy_log_and_names_a_mirrored_thruster():
    vehicle = limphome.load_vehicle("girona500")
    log = simulated_log(vehicle, seconds=40, active=np.array([1, 1, 0, 1, 1]))
    healthy = limphome.replay(vehicle, log)
    assert healthy.diagnoses == []
    assert healthy.untested == vehicle.thruster_names[2:3]
    assert named(vehicle, mirrored(log, 0, 0.5)) == {"surge-port"}


def test_replay_of_our_own_log_finds_the_fault_that_was_injected(tmp_path):
    (tmp_path / "s.toml").write_text(
        'vehicle = "girona500"\nduration_s = 12\n[[waypoint]]\nposition_m = [20, 0, 0]\n'
        '[[fault]]\nat_s = 6\nthruster = "surge-port"\nkind = "dead"'
    )
    bench(tmp_path / "s.toml", tmp_path)
    first = limphome.replay("girona500", tmp_path / "run.mcap").diagnoses[0]
    assert first.thruster == "surge-port"
    assert 6 < first.time_s < 9


@pytest.fixture(scope="module")
def tank(shared):
    folder = shared / "data/tank"
    runs = sorted(folder.glob("*.csv"))
    return [limphome.read_log(HEAVY, run, folder / "columns.toml") for run in runs]


@pytest.fixture(scope="module")
def fitted(tank):
    return limphome.identify(HEAVY, tank[0], check=tank[1:])


@pytest.mark.parametrize("run", range(4))
def test_tank_runs_raise_no_alarm_until_a_channel_is_mirrored(tank, fitted, run):
    vehicle = fitted.vehicle
    assert named(vehicle, tank[run]) == set()
    assert named(vehicle, mirrored(tank[run], run, 0.5)) == {vehicle.thruster_names[run]}
