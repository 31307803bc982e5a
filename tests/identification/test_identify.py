import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import limphome
from limphome.model.vehicle import BUNDLED_VEHICLES
from log_kit import simulated_log, without_velocity, write_table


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


def test_a_thruster_that_never_ran_is_listed_as_undetermined(girona):
    log = simulated_log(girona, seconds=60, active=np.array([1, 1, 0, 1, 1]))
    found = limphome.identify(girona, log)
    assert f"{girona.thruster_names[2]} gain, forward" in found.undetermined
    assert "surge-port gain, forward" not in found.undetermined
    kept = [each for each in found.estimates if each.name in found.undetermined]
    assert all(each.value == each.before for each in kept if "gain" not in each.name)


@pytest.mark.parametrize(
    ("order", "signs", "cause"),
    [
        ([0, 1, 2, 3, 4], [-1, 1, 1, 1, 1], "as if surge-port is mirrored."),
        ([0, 1, 2, 3, 4], -1, "as if every channel is mirrored."),
        ([1, 0, 2, 3, 4], 1, "as if surge-port and surge-starboard are swapped."),
        ([1, 2, 0, 3, 4], 1, "the channel given as surge-port drives surge-starboard;"),
    ],
)
def test_miswired_channels_are_named_and_nothing_is_written(girona, tmp_path, order, signs, cause):
    log = simulated_log(girona, seconds=40)
    log = replace(log, commands=log.commands[:, order] * signs)
    assert cause in limphome.identify(girona, log, out=tmp_path / "fitted.toml").verdict
    assert not (tmp_path / "fitted.toml").exists()


@pytest.mark.parametrize(
    ("gains", "cause"),
    [
        ([0, 1, 1, 1, 1], "surge-port gave little thrust"),
        ([1, 3, 1, 1, 1], "surge-starboard gave over twice"),
    ],
)
def test_a_fault_is_never_written_into_the_file(girona, gains, cause):
    found = limphome.identify(girona, simulated_log(girona, gains=np.array(gains), seconds=60))
    assert cause in found.verdict
    assert not found.identified


def test_the_log_of_a_much_heavier_vehicle_is_refused():
    heavy = limphome.load_vehicle("bluerov2-heavy")
    file = heavy.dynamics
    truth = replace(file, mass=30 * file.mass, quadratic_drag=30 * file.quadratic_drag)
    assert not limphome.identify(heavy, simulated_log(heavy, truth, seconds=40)).identified


def test_an_inertia_past_physics_keeps_the_files_value_and_says_so():
    heavy = limphome.load_vehicle("bluerov2-heavy")
    # All of its 13.5 kg would have to lie 1.2 m from its middle.
    truth = replace(heavy.dynamics, mass=heavy.dynamics.mass + np.diag([0, 0, 0, 20, 0, 0]))
    found = limphome.identify(heavy, simulated_log(heavy, truth, seconds=40, active=0.5))
    assert found.vehicle.dynamics.mass[3, 3] == pytest.approx(heavy.dynamics.mass[3, 3])
    assert "roll inertia, with added" in found.undetermined
    assert "No physical value fits" in " ".join(found.notes)


def test_a_boat_that_never_turned_cannot_show_its_sides():
    otter = limphome.load_vehicle("otter")
    log = simulated_log(otter, seconds=40, together=True)
    assert "port from starboard" in limphome.identify(otter, log).verdict


def test_smoothed_and_late_navigation_is_not_taken_for_mass(girona):
    log = simulated_log(girona, seconds=90)
    states = log.states.copy()
    states[:, 7:10] = lfilter([0.2], [1, -0.8], states[:, 7:10], axis=0)  # over 0.4 s
    found = limphome.identify(girona, replace(log, states=states, nav_time_s=log.nav_time_s + 0.2))
    estimates = {each.name: each.value for each in found.estimates}
    assert estimates["surge mass, with added"] == pytest.approx(147, rel=0.12)
    assert estimates["simulated: smoothing of level velocity"] == pytest.approx(0.4, abs=0.12)
    assert estimates["simulated: navigation delay"] == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize("has_accelerometer", [True, False])
def test_without_velocity_it_fits_what_the_other_sensors_show(girona, has_accelerometer):
    file = girona.dynamics
    truth = replace(
        file,
        quadratic_drag=file.quadratic_drag * [1.8, 1, 0.6, 1, 1, 1],
        net_weight_n=file.net_weight_n + 5,
    )
    log = without_velocity(simulated_log(girona, truth, seconds=90), has_accelerometer)
    found = limphome.identify(girona, log)
    fitted = found.vehicle.dynamics
    assert fitted.net_weight_n == pytest.approx(truth.net_weight_n, abs=1.5)

    def drag_n(dynamics, axis):  # at 0.3 m/s
        return 0.3 * dynamics.linear_drag[axis, axis] + 0.09 * dynamics.quadratic_drag[axis, axis]

    assert drag_n(fitted, 2) == pytest.approx(drag_n(truth, 2), rel=0.2)
    assert drag_n(fitted, 0) == pytest.approx(
        drag_n(truth if has_accelerometer else file, 0), rel=0.2
    )
    assert ("surge quadratic drag" in found.undetermined) != has_accelerometer
    assert "no velocity" in " ".join(found.notes)


def test_a_file_that_holds_an_unexplained_wrench_still_opens(tmp_path):
    text = (BUNDLED_VEHICLES / "girona500.toml").read_text(encoding="utf-8")
    text = text.replace("[body]", "[body]\nunexplained_wrench = [1, 2, 3, 4, 5, 6]")
    (tmp_path / "old.toml").write_text(text, encoding="utf-8")
    assert limphome.load_vehicle(tmp_path / "old.toml").file.body.unexplained_wrench[5] == 6


@pytest.mark.parametrize(("name", "seconds"), [("psa", 40), ("astrobee", 300)])  # its fans are weak
def test_a_free_flyer_keeps_its_mass_and_gains_no_drag(name, seconds):
    vehicle = limphome.load_vehicle(name)
    fitted = limphome.identify(vehicle, simulated_log(vehicle, gains=0.8, seconds=seconds)).vehicle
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
