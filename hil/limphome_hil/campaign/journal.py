"""Keeps each outcome as it comes, so that a campaign that was killed can carry on."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path

from limphome.errors import InputError
from limphome_hil.campaign.draws import Conditions
from limphome_hil.campaign.trial import Outcome
from limphome_hil.scenario import Scenario

FORMAT_VERSION = 1


def fingerprint(base: Scenario, conditions: Conditions) -> str:
    parts = base.file.model_dump(mode="json"), base.vehicle.file.model_dump(mode="json")
    return hashlib.sha256(json.dumps([*parts, asdict(conditions)]).encode()).hexdigest()[:12]


class Journal:
    """One JSON value a line: a header, then the outcomes."""

    def __init__(self, path: Path, base: Scenario, conditions: Conditions) -> None:
        self._path = path
        header = {"format_version": FORMAT_VERSION, "campaign": fingerprint(base, conditions)}
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            # What follows the last newline was cut short by a kill.
            lines = path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else []
            if lines and lines[0] != json.dumps(header):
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
