import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from log_kit import simulated_log, write_table

import limphome
from limphome.model.vehicle import BUNDLED_VEHICLES


@pytest.fixture(scope="module")
def girona():
    return limphome.load_vehicle("girona500")


def test_the_truth_lies_in_the_intervals_and_the_file_predicts_a_fresh_log(girona, tmp_path):
    file = girona.dynamics
    truth = replace(
        file,
        mass=file.mass + np.diag([20, -10, 15, 0, 0, 0]),
        quadratic_drag=file.quadratic_drag * [1.3, 0.75, 1.2, 1, 1, 1],
        net_weight_n=file.net_weight_n + 3,
        lag_s=1.3 * file.lag_s,
    )
    gains = np.array([0.85, 1.1, 1.0, 1.15, 0.9])
    log = simulated_log(girona, replace(truth, current_ned_mps=np.array([0.1, -0.15, 0])), gains)
    found = limphome.identify(girona, log, out=tmp_path / "fitted.toml")
    estimates = {each.name: each for each in found.estimates}
    for name, value in {
        "surge mass, with added": truth.mass[0, 0],
        "surge quadratic drag": truth.quadratic_drag[0, 0],
        "heave quadratic drag": truth.quadratic_drag[2, 2],
        "net weight": truth.net_weight_n,
        "thrust lag": truth.lag_s.mean(),
        "surge-port gain, forward": 0.85,
        "simulated: current, east": -0.15,
    }.items():
        assert estimates[name].low <= value <= estimates[name].high, name
        assert estimates[name].value == pytest.approx(value, rel=0.25), name
    fitted = limphome.load_vehicle(tmp_path / "fitted.toml")
    assert fitted.wiring == girona.wiring
    fresh = simulated_log(girona, truth, gains, seconds=60, seed=1)
    (check,) = limphome.identify(fitted, fresh).predictions
    assert (check.rms_error("before")[:3] < 0.016).all()  # the sensor's own noise is 0.01 m/s
    assert max(fitted.file.body.unexplained_wrench[:3]) < 1.5


def test_a_thruster_that_never_ran_is_listed_as_undetermined(girona):
    log = simulated_log(girona, seconds=60, active=np.array([1, 1, 0, 1, 1]))
    found = limphome.identify(girona, log)
    assert f"{girona.thruster_names[2]} gain, forward" in found.undetermined
    assert "surge-port gain, forward" not in found.undetermined


def test_a_miswired_thruster_is_named_and_no_vehicle_is_written(girona, tmp_path):
    log = simulated_log(girona, gains=np.array([-1, 1, 1, 1, 1]), seconds=60)
    found = limphome.identify(girona, log, out=tmp_path / "fitted.toml")
    assert "surge-port gave little thrust, or pushed the wrong way" in found.verdict
    assert not (tmp_path / "fitted.toml").exists()


@pytest.mark.parametrize("name", ["psa", "astrobee"])
def test_a_free_flyer_keeps_its_mass_and_gains_no_drag(name):
    vehicle = limphome.load_vehicle(name)
    fitted = limphome.identify(vehicle, simulated_log(vehicle, gains=0.8, seconds=40)).vehicle
    assert fitted.dynamics.mass[0, 0] == vehicle.dynamics.mass[0, 0]
    assert not fitted.dynamics.in_fluid
    share = fitted.dynamics.force_high_n / vehicle.dynamics.force_high_n
    assert share.mean() == pytest.approx(0.8, abs=0.06)


def test_the_command_may_write_over_its_input_and_keeps_a_copy(girona, tmp_path):
    mine = tmp_path / "mine.toml"
    text = (BUNDLED_VEHICLES / "girona500.toml").read_text(encoding="utf-8")
    text = text.replace('"surge-port"', '"<b>port"\ninverted = true')
    mine.write_text(text, encoding="utf-8")
    table, columns = write_table(tmp_path, simulated_log(girona, seconds=40))
    with pytest.raises(limphome.InputError, match="one of the inputs"):
        limphome.identify(mine, table, columns, out=table)
    arguments = ["identify", mine, table, "--columns", columns, "--out", mine, "--json"]
    done = subprocess.run([sys.executable, "-m", "limphome_cli", *arguments], capture_output=True)
    assert json.loads(done.stdout)["identified"]
    assert (tmp_path / "mine.before-1.toml").read_text(encoding="utf-8") == text
    assert limphome.load_vehicle(mine).wiring.outputs[0].inverted
    assert "&lt;b&gt;port gain" in (tmp_path / "mine.html").read_text(encoding="utf-8")
