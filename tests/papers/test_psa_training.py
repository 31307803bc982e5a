"""The PSA's tasks, their fitness, training, and controller files."""

import json
import math
import os
import signal
import sys
from dataclasses import replace

import numpy as np
import pytest

import limphome
from limphome import InputError
from limphome.model.simulator import fly
from limphome.model.state import euler_from_quaternion, make_state
from limphome.planning.controller_file import BUNDLED_CONTROLLERS
from limphome.planning.pilot import Situation, Target
from limphome.training.episodes import fly_task, training_episode
from limphome.training.fitness import judge
from limphome.training.run import checkpoint_of
from limphome.training.task import BUNDLED_TASKS, Start, load_task
from limphome.training.trainer import Trainer
from limphome_cli.main import main
from limphome_hil.scenario import load_scenario

TASKS = "psa-stop-spin", "psa-turn", "psa-dock"
IDLE = np.zeros((1, 200), np.float32)


def kernel_fitness(task, parameters):
    stage = task.file.stage[-1].model_copy(update={"thrust_noise": 0.0, "nav_noise": 0.0})
    cost = training_episode(task, stage, np.random.default_rng(0)).score(parameters).costs[0]
    return round((1 - cost) * stage.steps)


def starting(name, **start):
    task = load_task(name)
    return replace(task, file=task.file.model_copy(update={"start": Start(**start)}))


def test_the_vehicle_does_what_the_paper_says():
    dynamics, time_s = limphome.load_vehicle("psa").dynamics, np.array([0.0, 0.1, 4.8])
    ahead = fly(dynamics, time_s, np.array([[0, 1.0, 0, 1], [0] * 4, [0] * 4]))
    assert ahead[-1, 7:] == pytest.approx([0.04, 0, 0, 0, 0, 0], abs=1e-9)
    turned = fly(dynamics, time_s, np.array([[0, 1.0, 0, 0], [0] * 4, [0] * 4]))
    assert math.degrees(euler_from_quaternion(turned[-1, 3:7])[2]) == pytest.approx(-90, abs=1)


@pytest.mark.parametrize(
    ("name", "box_m", "box_rad", "steps"),
    [
        ("psa-stop-spin", 0.2, 0.05, 1000),
        ("psa-turn", 0.15, 0.035, 2000),
        ("psa-turn-direct", 0.15, 0.035, 1000),
        ("psa-dock", 0.1, 0.05, 3000),
    ],
)
def test_each_step_inside_the_papers_box_counts(name, box_m, box_rad, steps):
    assert load_task(name).generations == 2000
    for share, fitness in ((0.999, steps), (1.001, 0)):
        for start in (
            {"position_m": (share * box_m, 0.9 * box_m, 0.0)},
            {"position_m": (0.0, -share * box_m, 0.0)},
            {"heading_deg": 360 - math.degrees(share * box_rad)},
        ):
            assert kernel_fitness(starting(name, **start), IDLE) == fitness


def test_leaving_the_room_scores_nothing():
    # It coasts through the box for 100 steps either way; only the faster one gets to the wall.
    assert kernel_fitness(starting("psa-stop-spin", velocity_mps=(0.0149, 0.0, 0.0)), IDLE) == 134
    assert kernel_fitness(starting("psa-stop-spin", velocity_mps=(0.0151, 0.0, 0.0)), IDLE) == 0


def test_spinning_too_fast_scores_nothing():
    assert kernel_fitness(starting("psa-stop-spin", rates_dps=(0.0, 0.0, 355.0)), IDLE) > 0
    assert kernel_fitness(starting("psa-stop-spin", rates_dps=(0.0, 0.0, 365.0)), IDLE) == 0
    assert kernel_fitness(starting("psa-dock", rates_dps=(0.0, 0.0, 175.0)), IDLE) > 0
    assert kernel_fitness(starting("psa-dock", rates_dps=(0.0, 0.0, 185.0)), IDLE) == 0


@pytest.mark.parametrize(
    ("north_m", "fitness", "settled_s", "solved"),
    [
        ([1, 0, 0, 0, 0], 4, 1, True),
        ([0, 0, 1, 0, 0], 3, 3, False),
        ([0, 0, 0, 0, 1], 3, None, False),
        ([0, 2, 0, 0, 0], 0, None, False),
    ],
)
def test_solved_means_inside_for_good(north_m, fitness, settled_s, solved):
    file = load_task("psa-stop-spin").file
    states = np.array([make_state((north, 0, 0)) for north in north_m])
    verdict = judge(np.arange(5.0), states, file.stage[-1].box, file.limits)
    assert (verdict.fitness, verdict.settled_s, verdict.solved) == (fitness, settled_s, solved)


@pytest.mark.parametrize("name", [*TASKS, "psa-chain"])
def test_bundled_networks_solve_their_tasks_and_the_kernel_agrees(name):
    controller, task = limphome.load_controller(name, "psa"), load_task(name)
    verdict = fly_task(task, controller).verdict
    assert verdict.solved
    assert controller.made_by.startswith(f"limphome train {name} --seed=")
    assert kernel_fitness(task, controller.parameters[None]) == pytest.approx(
        verdict.fitness, abs=0.01 * verdict.steps
    )


@pytest.mark.parametrize("name", TASKS)
def test_scenarios_start_as_the_tasks_do(name):
    scenario = load_scenario(name).file
    assert scenario.start.model_dump() == load_task(name).file.start.model_dump()
    assert (scenario.duration_s, scenario.world.nav_noise) == (100, 0)


def test_noise_reaches_both_kernel_and_simulator():
    controller, task = limphome.load_controller("psa-dock", "psa"), load_task("psa-dock")
    for noise in ({"nav_noise": 0.1}, {"thrust_noise": 0.1}):
        stage = task.changed(**{"nav_noise": 0.0, "thrust_noise": 0.0} | noise).file.stage[-1]
        problem = training_episode(task, stage, np.random.default_rng(4))
        in_kernel = problem.trace(controller.parameters).demand_n[:8]
        noisy = fly_task(task, controller, seed=4, **noise).force_n[:8]
        assert in_kernel == pytest.approx(noisy, abs=0.004)
        assert np.abs(noisy - fly_task(task, controller).force_n[:8]).max() > 0.005


def test_esp_learns_to_turn():
    trainer = Trainer(load_task("psa-turn"), seed=1)
    for _ in range(300):
        trainer.step()
    assert trainer.curve.best_cost[-1] < 0.5 < trainer.curve.mean_cost[0]


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    task, out = load_task("psa-stop-spin").changed(generations=24), tmp_path / "net.toml"
    whole = limphome.train(task)
    stopped = limphome.train(task, out, keep_going=lambda trainer: trainer.generation < 12)
    assert (stopped.finished, out.exists(), stopped.saved_to.exists()) == (False, False, True)
    with pytest.raises(InputError, match="another task, vehicle or seed"):
        limphome.train(task, out, seed=2)
    generations = []
    resumed = limphome.train(task, out, keep_going=lambda t: not generations.append(t.generation))
    assert generations == list(range(13, 25))
    assert resumed.curve == whole.curve
    saved = limphome.load_controller(out, "psa")
    assert saved.parameters.tolist() == whole.controller.parameters.tolist()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.html", "net.toml"]


def test_ctrl_c_leaves_a_checkpoint(tmp_path, monkeypatch, capsys):
    step = Trainer.step

    def interrupted(trainer):
        if trainer.generation == 2:
            os.kill(os.getpid(), signal.SIGINT)
        step(trainer)

    monkeypatch.setattr(Trainer, "step", interrupted)
    out = tmp_path / "net.toml"
    monkeypatch.setattr(sys, "argv", ["limphome", "train", "psa-turn", "--out", str(out), "--json"])
    with pytest.raises(SystemExit, match="1"):
        main()
    summary = json.loads(capsys.readouterr().out)
    assert (summary["finished"], summary["generations"]) == (False, 3)
    assert checkpoint_of(out).exists()


def test_training_harms_no_other_file(tmp_path):
    (tmp_path / "task.toml").write_text("vehicle = 'psa'")
    with pytest.raises(InputError, match="not a controller file"):
        limphome.train("psa-turn", tmp_path / "task.toml")
    checkpoint_of(tmp_path / "net.toml").write_text("half a file")
    with pytest.raises(InputError, match=r"damaged.*--restart"):
        limphome.train("psa-turn", tmp_path / "net.toml")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("generations = 300", "generatons = 300", "Did you mean 'generations'"),
        ('"psa"', '"psa"\nfailed = ["thruster-9"]', "failed: unknown thruster"),
        ("heading_deg = 90", "position_m = [2, 0, 0]", "past the limits"),
        ("heading_deg = 90", "position_m = [0, 0, 1]", "planar"),
    ],
)
def test_a_bad_task_file(tmp_path, old, new, message):
    path = tmp_path / "task.toml"
    path.write_text((BUNDLED_TASKS / "psa-turn.toml").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        load_task(path)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version = 1", "format_version = 2\nnovelty = 1", "Upgrade limphome"),
        ("format_version = 1", "", "not a controller file"),
        ('"PSA"', '"Girona500"', "made for 'Girona500'"),
        ("hidden_units = 20", "hidden_units = 19", "200 parameters"),
        ("hidden_units = 20", "", "needs the key 'hidden_units'"),
        ("thruster-0", "thruster-3", "not in the vehicle's order"),
        ("parameters = [", "parameters = [nan,", r"parameters\[1\]"),
    ],
)
def test_a_bad_controller_file(tmp_path, old, new, message):
    path = tmp_path / "net.toml"
    path.write_text((BUNDLED_CONTROLLERS / "psa-turn.toml").read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        limphome.load_controller(path, "psa")


def test_a_network_flies_to_any_pose_holds_its_output_and_spares_a_dead_thruster():
    controller = limphome.load_controller("psa-turn", "psa")
    dynamics = controller.vehicle.dynamics
    expected_n = controller.output.force_n(make_state(euler_rad=(0, 0, math.pi / 2)), 0.0)
    target = Target(np.array([5.0, 6.0, 0.0]), 1.0, 0.1)

    def steer(pilot, time_s, yaw_rad, dynamics=dynamics, target=target):
        state = make_state((5, 6, 0), (0, 0, yaw_rad))
        return pilot.steer(Situation(time_s, dynamics, state, np.zeros(4), target), lambda: True)

    pilot = controller.pilot(dynamics)
    assert expected_n.max() > 0.1
    assert steer(pilot, 7.0, 1 + math.pi / 2) == pytest.approx(expected_n, abs=1e-5)
    assert steer(pilot, 7.05, 1.0) == pytest.approx(expected_n, abs=1e-5)
    assert not steer(pilot, 7.1, 1.0).any()
    dead = controller.vehicle.without([f"thruster-{expected_n.argmax()}"])
    assert steer(pilot, 7.2, 1 + math.pi / 2, dead)[expected_n.argmax()] == 0
    assert steer(pilot, 7.3, 0.0, target=replace(target, only_slows=True)) is None


@pytest.mark.slow
def test_a_users_own_vehicle_and_task(tmp_path):
    path = tmp_path / "hover.toml"
    path.write_text(
        'vehicle = "girona500"\nfailed = ["surge-port"]\nhidden_units = 8\n'
        "[start]\nposition_m = [-2, 0, 1]\n[[stage]]\nbox = { position_m = 0.2 }\n"
        'duration_s = 40\ngenerations = 150\nfitness = "nearness"\n'
    )
    assert limphome.train(path).solved
