"""A trainer's whole state in a file, so that a resumed run ends as an unbroken one would."""

import hashlib
import io
import json
import zipfile
from dataclasses import asdict
from pathlib import Path

import numpy as np

from limphome.errors import InputError
from limphome.files import writing
from limphome.training.trainer import Curve, Trainer

_FORMAT_VERSION = 1


def save_checkpoint(trainer: Trainer, path: Path) -> None:
    esp = trainer.esp
    notes = {
        "format_version": _FORMAT_VERSION,
        "run": _identity(trainer),
        "best_cost": esp.best_cost,
        "stagnant": esp.stagnant,
        "noise": esp.noise,
        "random": esp.random.bit_generator.state,
    }
    content = io.BytesIO()
    np.savez(
        content,
        notes=json.dumps(notes),
        chromosomes=esp.chromosomes,
        best=esp.best,
        **asdict(trainer.curve),
    )
    with writing(path) as file:
        file.buffer.write(content.getvalue())


def resume(trainer: Trainer, path: Path) -> None:
    """Bring a new trainer to where the checkpoint was made."""
    esp, remedy = trainer.esp, "Add --restart to start over, or choose another --out."
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            notes = json.loads(str(saved["notes"]))
            if (notes["format_version"], notes["run"]) != (_FORMAT_VERSION, _identity(trainer)):
                raise InputError(f"{path}: it is of another task, vehicle or seed. {remedy}")
            esp.chromosomes, esp.best = saved["chromosomes"], saved["best"]
            esp.best_cost, esp.stagnant = notes["best_cost"], notes["stagnant"]
            esp.noise, esp.random.bit_generator.state = notes["noise"], notes["random"]
            trainer.curve = Curve(**{key: saved[key].tolist() for key in asdict(trainer.curve)})
    except InputError:
        raise
    except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
        raise InputError(f"{path}: this checkpoint is damaged. {remedy}") from None


def _identity(trainer: Trainer) -> str:
    task = trainer.task
    described = task.file.model_dump_json(exclude={"vehicle"}) + task.vehicle.file.model_dump_json()
    return hashlib.sha256(f"{described}{trainer.seed}".encode()).hexdigest()
