"""The optimizers and policy forms that users can name, and the pilot that each choice gives."""

from typing import Annotated

import numpy as np

from limphome.files import AnyCase, FileTable
from limphome.model.dynamics import Dynamics
from limphome.planning.forms import PolicyName
from limphome.planning.online import OnlineSearchPilot
from limphome.planning.optimizers import OptimizerName
from limphome.planning.pilot import Pilot
from limphome.planning.receding import RecedingPilot


class PlannerKeys(FileTable):
    """The `[planner]` table: what searches after a fault."""

    optimizer: Annotated[OptimizerName, AnyCase] = "gauss-newton"
    policy: Annotated[PolicyName, AnyCase] = "spline"

    @property
    def is_default(self) -> bool:
        return (self.optimizer, self.policy) == ("gauss-newton", "spline")


def search_pilot(keys: PlannerKeys, dynamics: Dynamics, random: np.random.Generator) -> Pilot:
    """Its first `steer` compiles all that it needs."""
    if keys.is_default:
        return RecedingPilot(dynamics, random)
    return OnlineSearchPilot(keys.optimizer, keys.policy, dynamics, random)
