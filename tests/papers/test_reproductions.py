"""The papers' claims and ours, end to end. Each takes minutes."""

import pytest

import limphome
from limphome.training.task import load_task
from limphome_hil.bench import bench
from limphome_hil.flight import fly_scenario
from limphome_hil.papers.auv import HeadingAndSurge, paper_scenario
from limphome_hil.papers.auv_policies import statistics
from limphome_hil.papers.psa import bench_episode
from limphome_hil.papers.reproduce import reproduce
from limphome_hil.rig import open_rig
from limphome_hil.scenario import load_scenario


def test_the_tables_statistics():
    assert statistics([1, 2, 3, 4, 10]) == pytest.approx((4, 3, 12.5**0.5, 2))


def test_an_unknown_paper(tmp_path):
    with pytest.raises(limphome.InputError, match="Did you mean 'auv'"):
        reproduce("uav", tmp_path)


@pytest.mark.slow
def test_the_recovery_paper(tmp_path):
    figures = reproduce("auv", tmp_path).figures
    costs = figures["median_cost"]
    assert costs["Default"] < costs["fourier-state Price"] < costs["fourier-state Annealing"]
    assert costs["fourier-state Price"] < costs["fourier-time Price"] < costs["constant Price"]
    assert figures["grid"]["Default"]["stopped"] == figures["grid"]["Price"]["arrived"] == 441
    assert figures["bench_arrival_s"]["PID on heading and surge"] is None
    assert (tmp_path / "report.html").read_text().count("<img") == 7


@pytest.mark.slow
def test_the_psa_paper(tmp_path):
    figures = reproduce("psa", tmp_path).figures
    for task, needed in (("psa-stop-spin", 3), ("psa-turn", 3), ("psa-dock", 1)):
        assert sum(time_s is not None for time_s in figures[task]["settled_s"]) >= needed


@pytest.mark.slow
def test_the_ordinary_controller_works_until_the_thruster_dies():
    scenario = paper_scenario().changed(fault=[])
    with open_rig(scenario.vehicle.wiring, in_process=True) as rig:
        flown = fly_scenario(scenario, HeadingAndSurge(scenario, reallocates=False), rig)
    assert flown.distance_m[flown.truth.time_s > 10].max() < 0.25  # it has no sway to hold with


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 6))
def test_price_brings_the_crippled_girona500_to_the_papers_target(seed):
    world = {"model_error": 0.2, "current_mps": [0.06, 0.08, 0]} if seed > 1 else {}
    result = bench(paper_scenario().changed(seed=seed, world=world))
    assert result.arrived
    assert any("price search of a fourier-state" in event.text for event in result.flown.events)


@pytest.mark.slow
def test_a_saved_fourier_policy_flies_on_the_bench(tmp_path):
    found = limphome.plan(
        "girona500", (3, 0, 0), ["surge-port"], optimizer="price", policy="fourier-state"
    )
    limphome.save_controller(found.controller, tmp_path / "policy.toml")
    assert bench(paper_scenario(), controller=tmp_path / "policy.toml").arrived


@pytest.mark.slow
@pytest.mark.parametrize("name", ["psa-stop-spin", "psa-turn", "psa-dock", "psa-chain"])
def test_bundled_networks_through_daemon_and_firmware(name):
    assert bench_episode(load_scenario(name), load_task(name), name).verdict.solved


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "most_s"),
    [
        ("psa-stop-spin", 4.9),
        pytest.param("psa-turn", 2.4, marks=pytest.mark.xfail(strict=True, reason="see papers.md")),
        ("psa-dock", 10.0),
    ],
)
def test_the_default_planner_takes_half_the_papers_time(name, most_s):
    assert bench_episode(load_scenario(name), load_task(name)).verdict.settled_s <= most_s
