"""Saved policies."""

from pathlib import Path

from limphome.model.dynamics import Dynamics
from limphome.model.vehicle import Vehicle
from limphome.planning.pilot import Pilot


class Controller:
    def pilot(self, dynamics: Dynamics) -> Pilot:
        raise NotImplementedError


def load_controller(name_or_path: str | Path, vehicle: Vehicle) -> Controller:
    raise NotImplementedError
