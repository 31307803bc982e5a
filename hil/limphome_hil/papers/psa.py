"""Sit and Miikkulainen's three tasks, and the first two items of their future work."""

import time
from typing import NamedTuple

import numpy as np

from limphome.planning.controller import seen_from
from limphome.records import page
from limphome.training.episodes import Episode, fly_task
from limphome.training.fitness import judge
from limphome.training.report import draw_curve, episode_figure
from limphome.training.run import Training, train
from limphome.training.task import Task, load_task
from limphome.training.trainer import Trainer
from limphome_hil.bench import bench
from limphome_hil.papers.findings import Findings, Progress
from limphome_hil.scenario import Scenario, load_scenario


class _Experiment(NamedTuple):
    task: str
    title: str
    paper_s: float  # when the paper's network is in the box
    seeds_needed: int  # of five
    strategy: str


_EXPERIMENTS = (
    _Experiment(
        "psa-stop-spin", "Task 1: stopping autorotation", 9.8, 3,
        "The paper's network slows the spin with thruster 0, and stops it after one full turn.",
    ),
    _Experiment(
        "psa-turn", "Task 2: turning 90 degrees, incrementally", 4.8, 3,
        "The paper's network gives one pulse of thruster 1, coasts, then one of thruster 2.",
    ),
    _Experiment(
        "psa-dock", "Task 3: moving forward to a position", 20.0, 1,
        "The paper's network overshoots, and comes back along an ellipse in about 20 s.",
    ),
)  # fmt: skip
_SEEDS, _DIRECT_SEEDS, _NOISY_EPISODES = 5, 3, 10
_PAPER_DIRECT_S = 30.0
NOISE = {"nav_noise": 0.1, "thrust_noise": 0.1}
_QUICK_GENERATIONS = 40
_COLOURS = page.BLUE, page.ORANGE, page.GREEN, page.RED, page.PURPLE
_SETUP = (
    "The paper is by Sit and Miikkulainen (GECCO 2005). As there, a network has 6 inputs, 20 "
    "hidden units and 4 outputs, and each sub-population has 40 chromosomes, for 2000 generations. "
    "Every network is judged by the paper's own count of steps and its ending conditions, in the "
    "accurate simulator. Solved means inside the box to the end, and for at least half of the "
    "episode.",
    "Ours differ in this. Position and velocity go in along body axes. Hidden units are linear "
    "between -1 and 1. The size of mutations is drawn anew at each burst. Task 2 has the paper's "
    "stages; tasks 1 and 3 begin with stages that reward nearness, and train with slight noise. "
    "If the kernel's best network fails in the simulator, 16 runners-up are tried there. "
    "The paper gives no inertia: we take a solid ball, which reproduces its 4.8 s turn.",
)


def reproduce_psa(seed: int, quick: bool, progress: Progress) -> Findings:
    findings = Findings(blocks=[page.Heading("Where we depart from the paper"), *_SETUP])
    seeds = range(seed, seed + (1 if quick else _SEEDS))
    runs = len(_EXPERIMENTS) * len(seeds) + len(seeds[:_DIRECT_SEEDS]) + 3
    spent_s: list[float] = []

    def trained(name: str, seed: int, **noise: float) -> Training:
        task = load_task(name).changed(_QUICK_GENERATIONS if quick else None, **noise)

        def keep_going(trainer: Trainer) -> bool:
            progress(
                f"Training {name}", (len(spent_s) + trainer.generation / task.generations) / runs
            )
            return True

        began_s = time.perf_counter()
        training = train(task, seed=seed, keep_going=keep_going)
        spent_s.append(time.perf_counter() - began_s)
        return training

    results = {}
    for experiment in _EXPERIMENTS:
        results[experiment.task] = [trained(experiment.task, each) for each in seeds]
        _write_task(findings, experiment, results[experiment.task])
    direct = [trained("psa-turn-direct", each) for each in seeds[:_DIRECT_SEEDS]]
    _write_direct(findings, direct, results["psa-turn"], min(spent_s[-len(direct) :]))
    calm = _best(results["psa-stop-spin"])
    _write_noise(findings, calm, trained("psa-stop-spin", calm.seed, **NOISE))
    chained = trained("psa-chain", seed)
    progress("On the bench", 1 - 1 / runs)
    _write_chain(findings, chained)
    _write_bench(findings)
    return findings


def _best(trainings: list[Training]) -> Training:
    return max(trainings, key=lambda each: (each.solved, each.episode.verdict.fitness))


def _seed_blocks(trainings: list[Training]) -> list[page.Block]:
    with page.drawing(11.0, 2.8) as figure:
        axes = figure.subplots()
        for training, colour in zip(trainings, _COLOURS, strict=False):
            draw_curve(axes, training.curve, colour, f"seed {training.seed}")
        axes.legend(ncols=len(trainings))
    rows = [
        (each.seed, "solved" if each.solved else "FAILED", each.episode.verdict.text)
        for each in trainings
    ]
    return [
        page.Table(("Seed", "Result", "The best network"), rows),
        page.Picture(figure, "Learning curves; dotted lines part the stages"),
    ]


def _settled_s(trainings: list[Training]) -> list[float | None]:
    return [each.episode.verdict.settled_s if each.solved else None for each in trainings]


def _listed(times_s: list[float | None]) -> str:
    return ", ".join("failed" if time_s is None else f"{time_s:g} s" for time_s in times_s)


def _write_task(findings: Findings, experiment: _Experiment, trainings: list[Training]) -> None:
    best, solved = _best(trainings), sum(each.solved for each in trainings)
    findings.figures[experiment.task] = {"settled_s": _settled_s(trainings)}
    findings.claim(
        f"The paper: ESP solves {experiment.title[0].lower()}{experiment.title[1:]}.",
        solved * _SEEDS >= experiment.seeds_needed * len(trainings),
        f"{solved} of {len(trainings)} seeds ({_listed(_settled_s(trainings))}); the paper's "
        f"network takes {experiment.paper_s:g} s",
    )
    figure = episode_figure(best.task, {f"Seed {best.seed}": best.episode})
    findings.blocks += [
        page.Heading(experiment.title),
        *_seed_blocks(trainings),
        page.Picture(figure, "The best seed's episode"),
        experiment.strategy,
    ]


def _write_direct(
    findings: Findings, direct: list[Training], incremental: list[Training], spent_s: float
) -> None:
    times_s = _settled_s(direct)
    findings.figures["psa-turn-direct"] = {"settled_s": times_s, "training_s": spent_s}
    findings.claim(
        "The paper: learned directly, task 2 gives a turn that takes over 30 s.",
        all(time_s is None or time_s > _PAPER_DIRECT_S for time_s in times_s),
        f"directly {_listed(times_s)}; incrementally {_listed(_settled_s(incremental))}",
    )
    findings.blocks += [
        page.Heading("Task 2: turning 90 degrees, directly"),
        *_seed_blocks(direct),
        f"{direct[0].task.generations} generations of 400 networks, for 1000 steps each, took "
        f"{spent_s:.1f} s.",
    ]


def _write_noise(findings: Findings, calm: Training, noisy: Training) -> None:
    rows, shares = [], {}
    for name, training in (("as above", calm), ("with this noise", noisy)):
        verdicts = [
            fly_task(calm.task, training.controller, seed=seed, **NOISE).verdict
            for seed in range(_NOISY_EPISODES)
        ]
        shares[name] = float(np.mean([verdict.fitness / verdict.steps for verdict in verdicts]))
        lost = sum(verdict.fitness == 0 for verdict in verdicts)
        rows.append((name, f"{shares[name]:.0%}", f"{lost} of {len(verdicts)}"))
    scenario = load_scenario("psa-stop-spin").changed(world=NOISE)
    verdict = bench_episode(scenario, calm.task).verdict
    findings.figures["share_in_box_with_noise"] = shares
    findings.blocks += [
        page.Heading("Future work: sensor and thrust noise"),
        "Task 1, with noise of 2 mm, 1 mm/s, 0.05° and 0.05°/s, and of 10% in thrust.",
        page.Table(("Trained", "Steps in the box", "Episodes that score nothing"), rows),
        f"On the bench with this noise, the default planner {verdict.text}.",
    ]


def _write_chain(findings: Findings, training: Training) -> None:
    scenario, task = load_scenario("psa-chain"), training.task
    episodes = {
        f"Trained now, seed {training.seed}": training.episode,
        "Bundled network, bench": bench_episode(scenario, task, "psa-chain"),
        "Default planner, bench": bench_episode(scenario, task),
    }
    findings.figures["psa-chain"] = {
        name: each.verdict.settled_s for name, each in episodes.items()
    }
    findings.blocks += [
        page.Heading("Future work: the tasks chained"),
        "A tumbling, drifting PSA must stop, turn by 90° and dock 0.5 m away. One network learns "
        "the three tasks in turn, then all together. The pictures are drawn from the goal.",
        page.Table(("Who", "It"), [(name, each.verdict.text) for name, each in episodes.items()]),
        page.Picture(episode_figure(task, episodes), "The chained run"),
    ]


def _write_bench(findings: Findings) -> None:
    rows, pictures, figures = [], [], {}
    for experiment in _EXPERIMENTS:
        scenario, task = load_scenario(experiment.task), load_task(experiment.task)
        network = bench_episode(scenario, task, experiment.task)
        default = bench_episode(scenario, task)
        settled_s = default.verdict.settled_s
        figures[experiment.task] = {"network_s": network.verdict.settled_s, "default_s": settled_s}
        rows.append(
            (task.name, f"{experiment.paper_s:g} s", network.verdict.text, default.verdict.text)
        )
        episodes = {f"{task.name}: network": network, f"{task.name}: default": default}
        pictures.append(page.Picture(episode_figure(task, episodes), task.name))
        findings.claim(
            f"Ours: on the bench, the default planner does {task.name} in half the paper's time.",
            settled_s is not None and settled_s <= experiment.paper_s / 2,
            f"it {default.verdict.text}, against {experiment.paper_s:g} s",
        )
    findings.figures["bench"] = figures
    findings.blocks += [
        page.Heading("Through daemon and firmware"),
        "The bundled scenarios: 100 s, judged every 0.05 s on the simulator's true state.",
        page.Table(("Scenario", "The paper", "The bundled network", "The default planner"), rows),
        *pictures,
    ]


def bench_episode(scenario: Scenario, task: Task, controller: str | None = None) -> Episode:
    """A bench run seen from its last waypoint, and judged by the task's box and limits."""
    truth, goal = bench(scenario, controller=controller).flown.truth, scenario.file.waypoint[-1]
    origin_m, north_rad = np.array(goal.position_m), np.radians(goal.heading_deg or 0.0)
    states = np.array([seen_from(state, origin_m, north_rad) for state in truth.states])
    verdict = judge(truth.time_s, states, task.file.stage[-1].box, task.file.limits)
    return Episode(truth.time_s, states, truth.force_n[:-1], verdict)
