"""Trains a network for a task, and keeps what it has if it is stopped."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from limphome.errors import InputError
from limphome.planning.controller_file import Controller, save_controller
from limphome.training.checkpoint import resume, save_checkpoint
from limphome.training.episodes import Episode, fly_task
from limphome.training.task import Task, load_task
from limphome.training.trainer import Curve, Trainer

_CHECKPOINT_EVERY_S = 5.0
_RUNNERS_UP = 16


@dataclass(frozen=True, eq=False)
class Training:
    task: Task
    seed: int
    controller: Controller
    curve: Curve
    episode: Episode  # the task itself, without noise, in the accurate simulator
    finished: bool
    saved_to: Path | None

    @property
    def solved(self) -> bool:
        return self.episode.verdict.solved


def train(
    task: Task | str | Path,
    out: str | Path | None = None,
    *,
    seed: int = 1,
    restart: bool = False,
    made_by: str = "",
    keep_going: Callable[[Trainer], bool] = lambda trainer: True,
) -> Training:
    """`keep_going` is asked after each generation.

    With `out`, the controller goes there and its learning curve beside it, as HTML. An unfinished
    run leaves a checkpoint, from which the same call carries on, and its best so far.
    """
    task = load_task(task)
    if seed < 0:
        raise InputError(f"the seed is {seed}. Give 0 or more.")
    trainer = Trainer(task, seed)
    path = None if out is None else Path(out)
    if path is not None:
        _begin(trainer, path, restart)
    saved_s = time.monotonic()
    while not trainer.finished:
        trainer.step()
        if not keep_going(trainer):
            break
        if path is not None and time.monotonic() - saved_s > _CHECKPOINT_EVERY_S:
            save_checkpoint(trainer, checkpoint_of(path))
            saved_s = time.monotonic()
    controller, episode = _winner(trainer, made_by)
    saved_to = None if path is None else _keep(trainer, controller, path)
    training = Training(task, seed, controller, trainer.curve, episode, trainer.finished, saved_to)
    if path is not None:
        from limphome.training.report import write_training_report

        write_training_report(report_of(path), training)
    return training


def _winner(trainer: Trainer, made_by: str) -> tuple[Controller, Episode]:
    """The kernel's best may owe its stillness to the kernel's rounding; then others get a try."""
    best = trainer.controller(made_by)
    episode = fly_task(trainer.task, best)
    if trainer.finished and not episode.verdict.solved:
        for parameters in trainer.runners_up(_RUNNERS_UP):
            other = replace(best, parameters=parameters)
            if (flown := fly_task(trainer.task, other)).verdict.solved:
                return other, flown
    return best, episode


def checkpoint_of(out: Path) -> Path:
    return out.with_suffix(".checkpoint.npz")


def report_of(out: Path) -> Path:
    return out.with_suffix(".html")


def _begin(trainer: Trainer, out: Path, restart: bool) -> None:
    if out.is_dir() or out == report_of(out):
        raise InputError(f"{out}: not a name for a controller file. Give one that ends in .toml.")
    if out.is_file() and b"format_version" not in out.read_bytes():
        raise InputError(f"{out}: it exists, and is not a controller file. Choose another name.")
    if checkpoint_of(out).exists() and not restart:
        resume(trainer, checkpoint_of(out))
    save_checkpoint(trainer, checkpoint_of(out))  # a path that cannot be written fails now


def _keep(trainer: Trainer, controller: Controller, out: Path) -> Path:
    """A half-trained network never takes the place of a finished one."""
    unfinished = out.with_suffix(".unfinished.toml")
    if not trainer.finished:
        save_checkpoint(trainer, checkpoint_of(out))
        save_controller(controller, unfinished)
        return unfinished
    save_controller(controller, out)
    checkpoint_of(out).unlink(missing_ok=True)
    unfinished.unlink(missing_ok=True)
    return out
