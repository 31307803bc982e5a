"""The main job, through the real command, the real firmware interpreter and two serial lines."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest

from flying import scenario_of
from limphome import InputError, simulate
from limphome.model.vehicle import BUNDLED_VEHICLES
from limphome.records.tables import read_forces
from limphome_hil.bench import bench
from limphome_hil.scenario import BUNDLED_SCENARIOS, load_scenario

DEMO = (BUNDLED_SCENARIOS / "girona500-recovery.toml").read_text(encoding="utf-8")


def limphome(*arguments, cwd):
    command = [sys.executable, "-m", "limphome_cli", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    return limphome("demo", "--json", cwd=folder), folder


def test_the_demo_names_the_thruster_and_gets_home(demo):
    done, _ = demo
    result = json.loads(done.stdout)
    assert done.returncode == 0
    assert result["arrived"] is True
    assert result["final_distance_m"] < 1
    assert result["board"] == "micropython-unix"
    assert [(each["thruster"], each["kind"]) for each in result["diagnoses"]] == [("sway", "dead")]
    assert (
        0
        < result["diagnoses"][0]["time_s"] - load_scenario("girona500-recovery").file.fault[0].at_s
        < 12
    )
    assert re.search(r"sway fails.*sway is dead.*Reached home", done.stderr, re.DOTALL)


def test_the_demo_leaves_true_tables_and_a_report_that_opens_offline(demo):
    done, folder = demo
    out = folder / json.loads(done.stdout)["out"]
    states = np.genfromtxt(out / "states.csv", delimiter=",", names=True)
    forces = np.loadtxt(out / "forces.csv", delimiter=",", skiprows=1)
    scenario = load_scenario("girona500-recovery").file
    assert (states["time_s"][0], states["time_s"][-1]) == (0, scenario.duration_s)
    assert np.diff(forces[:, 0]).max() <= 0.1
    assert np.abs(forces[forces[:, 0] > scenario.fault[0].at_s + 2, 3]).max() < 0.01
    page = (out / "report.html").read_text(encoding="utf-8")
    assert "fixed mixer with PID" in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    assert (out / "run.mcap").read_bytes().startswith(b"\x89MCAP")


def test_lockstep_repeats_from_its_seed():
    scenario = load_scenario("girona500-recovery").changed(duration_s=25)
    first, again, other = (bench(scenario, seed=seed).flown.truth.states for seed in (5, 5, 6))
    assert (first == again).all()
    assert (first != other).any()


def test_the_true_forces_fly_the_true_states_again(tmp_path):
    scenario = scenario_of(
        "atmos", duration_s=6, waypoint=[{"position_m": [1, 0.5, 0], "heading_deg": 40}]
    )
    truth = bench(scenario, tmp_path).flown.truth
    again = simulate("atmos", read_forces(tmp_path / "forces.csv", scenario.vehicle.thruster_names))
    assert again.states == pytest.approx(truth.states, abs=1e-6)


def test_running_free_on_the_clock_moves_the_vehicle_toward_its_goal():
    scenario = scenario_of("girona500", duration_s=3, waypoint=[{"position_m": [5, 0, 0]}])
    truth = bench(scenario, realtime=True).flown.truth
    assert truth.time_s[-1] == pytest.approx(3)
    assert truth.force_n[:, :2].max() > 10


def test_a_run_that_does_not_arrive_has_status_1_and_names_stay_text(tmp_path):
    name = "<script>$\\\\bad$"
    vehicle = (BUNDLED_VEHICLES / "girona500.toml").read_text(encoding="utf-8")
    (tmp_path / "v.toml").write_text(
        vehicle.replace("sway", name).replace("Girona500", name), "utf-8"
    )
    text = DEMO.replace('"girona500"', '"v.toml"').replace("sway", name)
    (tmp_path / "s.toml").write_text(re.sub(r"duration_s = \d+", "duration_s = 25", text), "utf-8")
    done = limphome("bench", tmp_path / "s.toml", "--out", tmp_path / "out", "--json", cwd="/")
    assert (done.returncode, json.loads(done.stdout)["arrived"]) == (1, False)
    assert "<script>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        ('"sway"', '"swya"', r"fault\[1\].thruster: unknown thruster.*'sway'"),
        (
            "model_error",
            "model_eror",
            "world: unknown key 'model_eror'. Did you mean 'model_error'",
        ),
        ("model_error = 0.2", "model_error = nan", "world.model_error"),
        ('"dead"', '"stuck"', r"fault\[1\]: force_n is missing"),
        ('"dead"', '"stuck"\nforce_n = 500', r"fault\[1\].force_n: is far past the 36.3 N"),
        ('"dead"', '"broken"', r"fault\[1\].kind.*'dead'"),
        ('kind = "dead"', 'kind = "dead"\nuntil_s = 1', "until_s is not after at_s"),
        ("duration_s = ", "duration_s = -", "duration_s"),
        ('"girona500"', '"nowhere.toml"', "vehicle: 'nowhere.toml' is neither"),
        ("[[waypoint]]", "[waypoint]", r"waypoint.*\[\[name\]\]"),
    ],
)
def test_a_bad_scenario_is_refused_with_file_key_and_remedy(tmp_path, good, bad, words):
    (tmp_path / "bad.toml").write_text(DEMO.replace(good, bad, 1), encoding="utf-8")
    with pytest.raises(InputError, match=f"bad.toml: .*{words}"):
        load_scenario(tmp_path / "bad.toml")


def test_bad_input_is_one_line_and_status_2(tmp_path):
    (tmp_path / "f.csv").write_text("time_s,swya\n0,1\n")
    done = limphome("simulate", "girona500", "f.csv", "--out", "s.csv", cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr == "limphome: f.csv: unknown thruster 'swya'. Did you mean 'sway'?\n"
    assert not (tmp_path / "s.csv").exists()


@pytest.mark.parametrize("name", ["bluerov2", "bluerov2-heavy", "atmos", "astrobee", "psa"])
def test_each_bundled_recovery_names_its_thruster_and_gets_home(name):
    scenario = load_scenario(f"{name}-recovery")
    result = bench(scenario.changed(duration_s=60))
    assert {each.thruster for each in result.diagnoses} == {scenario.file.fault[0].thruster}
    assert result.arrived


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 21))
def test_the_demo_holds_home_on_twenty_seeds(seed):
    result = bench(seed=seed)
    assert {each.thruster for each in result.diagnoses} == {"sway"}
    assert result.flown.distance_m[-200:].max() < 1
