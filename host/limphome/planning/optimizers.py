"""The optimizers that users can name."""

from typing import Literal, get_args

import numpy as np

from limphome.arrays import Array32
from limphome.lanes import LANES
from limphome.planning.annealing import Annealing
from limphome.planning.esp import Esp
from limphome.planning.gauss_newton import GaussNewton
from limphome.planning.price import Price
from limphome.planning.search import Optimizer

OptimizerName = Literal["gauss-newton", "annealing", "price", "esp"]
OPTIMIZERS: tuple[OptimizerName, ...] = get_args(OptimizerName)
_GRADIENT_STARTS = 4


def make_optimizer(
    name: OptimizerName,
    known: Array32,
    parts: int,
    random: np.random.Generator,
    temperature: float = 1.0,
) -> Optimizer:
    """One that fills the lanes, and tries the `known` parameters among its first.

    ESP cuts the parameters into `parts`; annealing starts at `temperature`, in units of cost.
    """
    if name == "price":
        return Price(len(known), LANES, random, known=known)
    if name == "esp":
        return Esp(parts, len(known) // parts, random, known=known)
    count = LANES if name == "annealing" else _GRADIENT_STARTS
    starts = (known + random.normal(0.0, 0.3, (count, len(known)))).astype(np.float32)
    starts[0] = known
    if name == "annealing":
        return Annealing(starts, random, temperature, patience=100 * len(known))
    return GaussNewton(starts, nudge=1e-2)
