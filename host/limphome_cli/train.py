"""`limphome train`."""

import shlex
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from limphome_cli.terminal import JsonFlag, finish, progress_bar, say

if TYPE_CHECKING:
    from limphome.training.trainer import Trainer

_LINES = 20  # of progress, in a whole run


def train(
    task: Annotated[
        str, typer.Argument(metavar="TASK", help="A bundled task's name, or a task file.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The controller file. Default: TASK-seedN.toml."),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same network.")] = 1,
    generations: Annotated[
        int | None, typer.Option(min=1, help="In all, shared among the stages as in the task.")
    ] = None,
    nav_noise: Annotated[
        float | None, typer.Option(min=0, help="Train with this sensor noise, as in a scenario.")
    ] = None,
    thrust_noise: Annotated[
        float | None, typer.Option(min=0, max=1, help="Train with this share of thrust as noise.")
    ] = None,
    restart: Annotated[bool, typer.Option("--restart", help="Ignore a checkpoint.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Evolve a network for a task. After Ctrl-C, the same command carries on."""
    with _interruption() as is_interrupted:
        from limphome.training import run
        from limphome.training.task import load_task

        loaded = load_task(task).changed(generations, nav_noise, thrust_noise)
        path = out or Path(f"{loaded.name}-seed{seed}.toml")
        options = {
            "seed": seed,
            "generations": generations,
            "nav-noise": nav_noise,
            "thrust-noise": thrust_noise,
        }
        words = [f"--{key}={value}" for key, value in options.items() if value is not None]
        if run.checkpoint_of(path).exists() and not restart:
            say(f"Carrying on from {run.checkpoint_of(path)}.")
        else:
            say(f"Training for {loaded.generations} generations; the first time, kernels compile.")
        with progress_bar("Evolving", loaded.generations) as show:

            def keep_going(trainer: "Trainer") -> bool:
                show(trainer.generation)
                if trainer.generation % max(loaded.generations // _LINES, 1) == 0:
                    say(_progress_line(trainer))
                return not is_interrupted()

            training = run.train(
                loaded,
                path,
                seed=seed,
                restart=restart,
                made_by=shlex.join(["limphome", "train", Path(task).name, *words]),
                keep_going=keep_going,
            )
    verdict = training.episode.verdict
    text = f"The network {verdict.text}."
    if not training.finished:
        text = f"Stopped; run the same command to carry on. {text}"
    elif not verdict.solved:
        text += " Try another --seed, more --generations or an easier first stage."
    summary = {
        "solved": verdict.solved,
        "finished": training.finished,
        "generations": len(training.curve.stage),
        "fitness": verdict.fitness,
        "steps": verdict.steps,
        "settled_s": verdict.settled_s,
        "controller": str(training.saved_to),
        "report": str(run.report_of(path)),
    }
    text += f"\nController: {training.saved_to}\nLearning curve: {run.report_of(path)}"
    finish(as_json, summary, text, training.finished and verdict.solved)


def _progress_line(trainer: "Trainer") -> str:
    stages, cost = len(trainer.task.file.stage), trainer.esp.best_cost
    steps = trainer.stage.steps
    best = f"cost {cost:.3f}"
    if trainer.stage.fitness == "steps":
        best = f"{(1 - cost) * steps:.0f} of {steps} steps in the box"
    return (
        f"generation {trainer.generation:>5}  stage {trainer.curve.stage[-1] + 1}/{stages}  {best}"
    )


@contextmanager
def _interruption() -> Iterator[Callable[[], bool]]:
    """Turns Ctrl-C into a flag, so that the run stops between two generations."""
    caught: list[int] = []
    signals = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(each, lambda number, _: caught.append(number)) for each in signals]
    try:
        yield lambda: bool(caught)
    finally:
        for each, handler in zip(signals, before, strict=True):
            signal.signal(each, handler)
