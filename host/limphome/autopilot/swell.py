"""How much of the swell is steered against. The rest is ridden."""

from limphome.arrays import Array
from limphome.estimation.estimator import Present
from limphome.model import scales
from limphome.model.dynamics import Dynamics

_MOST_SHARE = 0.5
_SPARED_THRUST = 0.04  # of the most there is on the weaker level axis
_SWELL_RPS = 1.0


def resisted_m(dynamics: Dynamics) -> float:
    """The excursion that a little thrust can cancel: much on a small ROV, little on a big AUV."""
    acceleration = scales.gross_wrench(dynamics).min(axis=0) / dynamics.mass.diagonal()
    return _SPARED_THRUST * float(acceleration[:2].min()) / _SWELL_RPS**2


def steered_state(present: Present, swell_m: float, resisted_m: float) -> Array:
    share = min(resisted_m / (swell_m + 1e-9), _MOST_SHARE)
    return present.calm + share * (present.whole - present.calm)
