"""Identification on logs that our own simulator did not make."""

from dataclasses import replace

import numpy as np
import pytest

import limphome

HEAVY = "bluerov2-heavy"


def swapped(log):
    """Port for starboard: both vehicles list their thrusters in such pairs."""
    return replace(log, commands=log.commands[:, np.arange(log.commands.shape[1]) ^ 1])


@pytest.fixture(scope="module")
def boat(shared):
    folder = shared / "data/blueboat"
    vehicle = limphome.load_vehicle(folder / "blueboat.toml")
    runs = sorted(folder.glob("run*.csv"))
    return vehicle, [limphome.read_log(vehicle, run, folder / "columns.toml") for run in runs]


@pytest.fixture(scope="module")
def tank(shared):
    folder = shared / "data/tank"
    runs = [folder / f"odom-12-01-2024-run{number}.csv" for number in (1, 2, 3, 4)]
    return [limphome.read_log(HEAVY, run, folder / "columns.toml") for run in runs]


def test_w8_every_boat_run_gives_a_physical_fit_or_a_refusal(boat):
    vehicle, runs = boat
    found = [limphome.identify(vehicle, run) for run in runs]
    assert sum(each.identified for each in found) >= 5
    for each in found:
        assert "move as if" not in each.verdict
        if each.identified:
            surge_kg, sway_kg, yaw_kgm2 = each.vehicle.dynamics.mass.diagonal()[[0, 1, 5]]
            assert 18 <= min(surge_kg, sway_kg) <= max(surge_kg, sway_kg) < 4 * 18
            # It is 1.2 m by 0.93 m: even with twice its mass at the corners, it has only 21.
            assert 1 < yaw_kgm2 < 21


def test_w8_a_boat_with_its_sides_swapped_is_always_refused(boat):
    vehicle, runs = boat
    assert not any(limphome.identify(vehicle, swapped(run)).identified for run in runs)
    together = limphome.identify(vehicle, [swapped(run) for run in runs])
    assert "as if port and starboard are swapped." in together.verdict


def test_tank_runs_with_their_sides_swapped_are_refused(tank):
    for run in tank[:2]:
        verdict = limphome.identify(HEAVY, swapped(run)).verdict
        assert "front-right and front-left are swapped; rear-right and rear-left are" in verdict


def test_one_tank_run_gives_a_physical_file_that_predicts_three_others(tank):
    found = limphome.identify(HEAVY, tank[0], check=tank[1:])

    def mean_error(model):
        return np.mean([each.rms_error(model) for each in found.predictions[1:]], 0)[[0, 1, 2, 5]]

    # The data's notes give these: a held velocity, and the published figures axis by axis.
    np.testing.assert_allclose(mean_error("held"), [0.287, 0.193, 0.190, 0.793], atol=0.001)
    assert (mean_error("fitted") < 0.9 * np.array([0.175, 0.159, 0.131, 0.756])).all()
    # The frame is about as wide as it is long, so no rotation can be far from yaw, which is clear.
    dynamics = found.vehicle.dynamics
    for figures in (dynamics.mass.diagonal(), dynamics.linear_drag.diagonal()):
        assert figures[3:5].max() < 2 * figures[5]


def test_ardusubs_simulator_flying_our_figures_gives_them_back_without_a_dvl(shared):
    file = limphome.load_vehicle(HEAVY).dynamics
    fitted = limphome.identify(HEAVY, shared / "data/sitl/at-surface-sound.BIN").vehicle.dynamics
    np.testing.assert_allclose(fitted.mass.diagonal(), file.mass.diagonal(), rtol=0.15)
    np.testing.assert_allclose(fitted.force_high_n, file.force_high_n, rtol=0.1)
