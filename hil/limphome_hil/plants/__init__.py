"""What moves the vehicle on the bench: our ideal model, our sea, or someone else's simulator."""

import numpy as np

from limphome_hil.plants.base import Plant
from limphome_hil.plants.happenings import HULL_KINDS
from limphome_hil.plants.ideal import IdealPlant
from limphome_hil.plants.sea import SeaPlant
from limphome_hil.scenario import Scenario
from limphome_hil.water import Effects

__all__ = ["Plant", "own_plant"]


def own_plant(scenario: Scenario, effects: Effects, random: np.random.Generator) -> Plant:
    if effects.moves_vehicle or any(each.kind in HULL_KINDS for each in scenario.file.disturbance):
        return SeaPlant(scenario, effects, random)
    return IdealPlant(scenario, random)
