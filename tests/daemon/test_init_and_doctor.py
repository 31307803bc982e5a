import shutil
import subprocess

import pytest
from rehearsal_kit import calm_scenario, rehearsal

import limphome
from limphome import InputError
from limphome.daemon.config import load_config
from limphome.daemon.scaffold import unit_word
from limphome.model.vehicle import BUNDLED_VEHICLES
from limphome_hil.scenario import load_scenario


@pytest.mark.parametrize("vehicle", sorted(path.stem for path in BUNDLED_VEHICLES.glob("*.toml")))
def test_what_init_writes_loads(tmp_path, vehicle):
    limphome.init(tmp_path, vehicle)
    assert (
        load_config(tmp_path / "limphome.toml").vehicle.file == limphome.load_vehicle(vehicle).file
    )
    assert limphome.read_mission(tmp_path / "mission.toml").mission.home
    scenario = load_scenario(tmp_path / "scenario.toml").file
    assert (len(scenario.fault), scenario.world.water) == (1, "coastal")


@pytest.mark.parametrize("source", ["mavlink", "ros2", "json"])
def test_the_defaults_are_safe(tmp_path, source):
    limphome.init(tmp_path, navigation=source)
    file = load_config(tmp_path / "limphome.toml").file
    assert (file.navigation.source, file.safety.rearm_attempts) == (source, 0)
    assert file.navigation.interface == "lo"
    assert source == "ros2" or file.navigation.endpoint.place == "127.0.0.1"


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "mission.toml").write_text("mine")
    with pytest.raises(InputError, match=r"mission\.toml already"):
        limphome.init(tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("mission.toml", "mine")
    ]


def test_a_folders_name_stays_text_in_the_unit(tmp_path):
    assert unit_word('a "b" %h $HOME\\\n') == r'"a \x22b\x22 %%h $$HOME\x5c\x0a"'
    unit = limphome.init(tmp_path / 'my "sub" 100% $x\nUser=root')[-1]
    assert unit.read_text().count("\nUser=") == 1
    if shutil.which("systemd-analyze"):
        copy = shutil.copy(unit, tmp_path)
        done = subprocess.run(["systemd-analyze", "verify", copy], capture_output=True, text=True)
        assert "limphome" not in done.stderr


def test_a_misspelt_key_is_named(tmp_path):
    (tmp_path / "c.toml").write_text('vehicle = "girona500"\n[safety]\nrearm_atempts = 2')
    with pytest.raises(InputError, match="Did you mean 'rearm_attempts'"):
        load_config(tmp_path / "c.toml")


@pytest.mark.parametrize(("has_imu", "words"), [(True, "shows gravity"), (False, "None is heard")])
def test_doctor_says_whether_an_imu_is_heard(has_imu, words):
    with rehearsal(calm_scenario(world={"imu": has_imu})) as bench:
        found = limphome.doctor(bench.configure(), listen_s=2.5)
    assert [(each.level, words in each.text) for each in found if each.check == "imu"] == [
        ("ok", True)
    ]


def test_doctor_names_a_missing_port_and_firmware_for_another_vehicle(tmp_path):
    def problems(**keys):
        found = limphome.doctor(bench.configure(**keys), listen_s=1.0)
        return {each.check: each.text for each in found if each.level == "problem"}

    with rehearsal() as bench:
        assert "no such port" in problems(board={"port": str(tmp_path / "tty")})["port"]
        assert "limphome flash" in problems(vehicle="bluerov2-heavy")["firmware"]
        assert not bench.simulator.cable.has_armed
