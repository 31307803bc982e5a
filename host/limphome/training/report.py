"""The pictures of a training run."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import LogLocator, NullFormatter

from limphome.model.state import ANGULAR, ATTITUDE, euler_from_quaternion
from limphome.records import page
from limphome.training.episodes import Episode
from limphome.training.run import Training
from limphome.training.task import Task
from limphome.training.trainer import Curve


def write_training_report(path: Path, training: Training) -> None:
    task, verdict = training.task, training.episode.verdict
    with page.drawing(11.0, 3.2) as curve:
        axes = curve.subplots()
        draw_curve(axes, training.curve, page.BLUE, "best network", with_mean=True)
        axes.legend()
    stages = [
        (
            number,
            stage.generations,
            stage.fitness,
            f"{stage.duration_s:g} s",
            f"±{stage.box.position_m:g} m, ±{stage.box.heading_deg:.3g}°",
        )
        for number, stage in enumerate(task.file.stage, start=1)
    ]
    blocks: list[page.Block] = [
        page.Verdict(f"In simulation, the network {verdict.text}.", verdict.solved),
        f"{len(training.curve.stage)} of {task.generations} generations; seed {training.seed}.",
        page.Heading("Learning curve"),
        page.Picture(curve, "Cost against generation"),
        "Each stage has a cost of its own, so the curve jumps where a new one starts.",
        page.Table(("Stage", "Generations", "Fitness", "Episode", "Box"), stages),
        page.Heading("The best network's episode"),
        page.Picture(episode_figure(task, {"network": training.episode}), "Path, heading, thrust"),
    ]
    page.write_page(path, f"Training: {task.name}", blocks)


def draw_curve(axes: Axes, curve: Curve, colour: str, label: str, with_mean: bool = False) -> None:
    generations = np.arange(1.0, len(curve.stage) + 1)
    if with_mean:
        mean = page.thinned(generations, np.array(curve.mean_cost))
        axes.plot(*mean, color=page.GREY, lw=0.6, label="mean of the generation")
    axes.plot(*page.thinned(generations, np.array(curve.best_cost)), color=colour, label=label)
    for start in np.flatnonzero(np.diff(curve.stage)):
        axes.axvline(start + 1.5, color=page.GREY, lw=0.6, ls=":")
    axes.set(xlabel="generation", ylabel="cost (lower is better)")
    log_scale(axes.yaxis)


def log_scale(axis: Axis) -> None:
    """With plain numbers at 1, 2 and 5, since the reports' style sets no mathematics."""
    axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1.0, 2.0, 5.0) if high < 1e3 * low else (1.0,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_formatter(NullFormatter())


def episode_figure(task: Task, episodes: Mapping[str, Episode]) -> Figure:
    """A row for each: the path from above, then heading, turn rate and thrust until it settles."""
    box_m = task.file.stage[-1].box.position_m
    with page.drawing(11.0, 0.4 + 2.5 * len(episodes)) as figure:
        grid = figure.subplots(len(episodes), 4, squeeze=False)
        for (above, heading, rate, thrust), (name, episode) in zip(
            grid, episodes.items(), strict=True
        ):
            time_s, states, settled_s = episode.time_s, episode.states, episode.verdict.settled_s
            shown = np.flatnonzero(time_s <= (60.0 if settled_s is None else 1.5 * settled_s + 3))
            corner = -box_m, -box_m
            above.add_patch(Rectangle(corner, 2 * box_m, 2 * box_m, color=page.GREEN, alpha=0.15))
            above.plot(states[:, 1], states[:, 0])
            above.plot(states[0, 1], states[0, 0], "o", color=page.ORANGE)
            above.set(title=name, xlabel="east (m)", ylabel="north (m)")
            above.set_aspect("equal", adjustable="datalim")
            yaw_rad = np.unwrap(euler_from_quaternion(states[shown, ATTITUDE])[:, 2])
            heading.plot(time_s[shown], np.degrees(yaw_rad))
            rate.plot(time_s[shown], np.degrees(states[shown, ANGULAR][:, 2]))
            rows = shown[:-1]
            names = task.vehicle.thruster_names
            thrust.plot(time_s[rows], episode.force_n[rows], drawstyle="steps-post", label=names)
            for axes, title in (
                (heading, "Heading (°)"),
                (rate, "Turn rate (°/s)"),
                (thrust, "Thrust (N)"),
            ):
                axes.set(title=title, xlabel="time (s)")
                if settled_s is not None:
                    axes.axvline(settled_s, color=page.GREEN, lw=0.8, ls="--")
        grid[0, 3].legend(fontsize="x-small")
    return figure
