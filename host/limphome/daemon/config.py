"""The daemon's configuration file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from limphome.daemon.navigation.keys import NavigationKeys
from limphome.errors import InputError
from limphome.files import AnyCase, FileTable, Positive, blaming, load_toml
from limphome.model.vehicle import Vehicle, load_vehicle
from limphome.planning.methods import PlannerKeys

FIND_THE_BOARD = "auto"


class BoardPortKeys(FileTable):
    port: Annotated[str, Field(min_length=1)] = FIND_THE_BOARD


class SafetyKeys(FileTable):
    rearm_attempts: Annotated[int, Field(strict=True, ge=0, le=100)] = 0
    rearm_within_s: Annotated[Positive, Field(le=3600)] = 60.0
    kill_switch_unseen_s: Positive = 1.0
    max_range_m: Positive = 1000.0


class ConfigFile(FileTable):
    vehicle: str
    mode: Annotated[Literal["drive", "watch"], AnyCase] = "drive"
    mission: str | None = None
    controller: str | None = None
    logs: str = "logs"
    socket: str | None = None
    seed: Annotated[int, Field(strict=True, ge=0)] = 1
    board: BoardPortKeys = Field(default_factory=BoardPortKeys)
    navigation: NavigationKeys = Field(default_factory=NavigationKeys)
    safety: SafetyKeys = Field(default_factory=SafetyKeys)
    planner: PlannerKeys = Field(default_factory=PlannerKeys)

    @model_validator(mode="after")
    def _watching_needs_mavlink(self) -> Self:
        if self.mode == "watch" and self.navigation.source != "mavlink":
            raise ValueError(
                "mode: watching reads the autopilot's servo outputs. "
                'Set navigation.source = "mavlink".'
            )
        return self


@dataclass(frozen=True, eq=False)
class Config:
    path: Path
    file: ConfigFile
    vehicle: Vehicle

    def beside(self, name: str) -> Path:
        """A path in the file is relative to the file."""
        return self.path.parent / Path(name).expanduser()

    @property
    def socket_path(self) -> Path | None:
        return self.beside(self.file.socket) if self.file.socket else None


def load_config(config: Config | str | Path) -> Config:
    if isinstance(config, Config):
        return config
    path = Path(config)
    if not str(path.absolute()).isprintable():
        raise InputError(f"{str(path.absolute())!r} is not printable text. Rename its folder.")
    file = load_toml(path, ConfigFile)
    with blaming(path), blaming("vehicle"):
        return Config(path.absolute(), file, load_vehicle(file.vehicle, path.parent))
