"""Keeps each outcome as it comes, so that a campaign that was killed can carry on."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from limphome.errors import InputError
from limphome_hil.campaign.draws import Conditions
from limphome_hil.campaign.trial import Outcome
from limphome_hil.scenario import Scenario

FORMAT_VERSION = 2
# Version 1 hashed every key, set or not. These are the keys of the tables that have since grown.
_KEYS_IN_VERSION_1 = {
    "world": "current_mps model_error nav_rate_hz nav_delay_s nav_noise thrust_noise silent_escs",
    "fault": "at_s until_s kind thruster gain force_n reverses delay_s",
    "disturbance": "at_s until_s kind current_mps force_n from_v to_v flagged offset_m",
    "conditions": "faults seed duration_s max_current_mps",
}


def fingerprint(base: Scenario, conditions: Conditions) -> str:
    """Of what differs from the defaults, so that a new key leaves old journals valid."""
    parts = [
        each.model_dump(mode="json", exclude_defaults=True)
        for each in (base.file, base.vehicle.file)
    ]
    usual = asdict(Conditions())
    return _digest([*parts, {k: v for k, v in asdict(conditions).items() if v != usual[k]}])


def _digest(parts: list[Any]) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]


def _header_in_version_1(base: Scenario, conditions: Conditions) -> dict[str, object] | None:
    """None for a campaign that version 1 could not have run."""

    def as_then(name: str, table: dict[str, Any]) -> dict[str, Any]:
        return {key: table[key] for key in _KEYS_IN_VERSION_1[name].split()}

    world_keys = base.file.world.model_dump(exclude_defaults=True).keys()
    if conditions.stay_s or world_keys - set(_KEYS_IN_VERSION_1["world"].split()):
        return None
    file = base.file.model_dump(mode="json")
    file["world"] = as_then("world", file["world"])
    for name in ("fault", "disturbance"):
        file[name] = [as_then(name, each) for each in file[name]]
    vehicle = base.vehicle.file.model_dump(mode="json")
    digest = _digest([file, vehicle, as_then("conditions", asdict(conditions))])
    return {"format_version": 1, "campaign": digest}


class Journal:
    """One JSON value a line: a header, then the outcomes."""

    def __init__(self, path: Path, base: Scenario, conditions: Conditions) -> None:
        self._path = path
        header = {"format_version": FORMAT_VERSION, "campaign": fingerprint(base, conditions)}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # What follows the last newline was cut short by a kill.
            lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
            if lines and lines[0] not in map(
                json.dumps, (header, _header_in_version_1(base, conditions))
            ):
                raise InputError(
                    f"{path.parent}: holds a campaign with another scenario, vehicle or options. "
                    "Choose another --out, or delete that folder."
                )
            self.outcomes = [Outcome(**json.loads(line)) for line in lines[1:]]
            with path.open("ab") as file:
                file.truncate(sum(len(line) + 1 for line in lines))
        except OSError as error:
            raise InputError(f"{path.parent}: {error.strerror}. Choose another folder.") from None
        except (json.JSONDecodeError, TypeError, UnicodeDecodeError):
            raise InputError(f"{path}: is damaged. Delete it to run the campaign afresh.") from None
        if not lines:
            self._append(header)

    def add(self, outcome: Outcome) -> None:
        self._append(outcome._asdict())
        self.outcomes.append(outcome)

    def _append(self, value: object) -> None:
        with self._path.open("a", encoding="utf-8", newline="") as file:
            file.write(json.dumps(value) + "\n")
