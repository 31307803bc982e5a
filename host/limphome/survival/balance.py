"""What a crippled vehicle can do in steady state."""

import numpy as np

from limphome.arrays import Array
from limphome.model import scales
from limphome.model.dynamics import Dynamics
from limphome.planning.allocation import LEAST_USEFUL_SHARE, Allocator

AXIS_NAMES = ("surge", "sway", "heave", "roll", "pitch", "yaw")
_BEARINGS = 16
_HALVINGS = 6


def lost_axes(healthy: Dynamics, crippled: Dynamics, axes: tuple[int, ...]) -> list[str]:
    """Those that it could push on alone, and no longer can; with a sign if only one way."""
    least = LEAST_USEFUL_SHARE * scales.gross_wrench(healthy).max(axis=0)
    before, after = (Allocator(each, axes).pure_wrench() > least for each in (healthy, crippled))
    lost = before & ~after
    signs = np.select([lost.all(axis=0), lost[1]], ["", "+"], "-")
    return [f"{signs[axis]}{AXIS_NAMES[axis]}" for axis in range(6) if lost[:, axis].any()]


def stemmed_currents_mps(dynamics: Dynamics, axes: tuple[int, ...]) -> Array:
    """For each bearing of the flow, the most that thrust can balance while level and still."""
    allocator, steered = Allocator(dynamics, axes), list(axes)
    gross = scales.gross_wrench(dynamics).max(axis=0)
    tolerance = 0.01 * np.maximum(gross, 1e-3 * gross.max())[steered] + 1e-9
    at_rest = -np.r_[0.0, 0.0, dynamics.net_weight_n, np.cross(dynamics.righting_nm, (0, 0, 1))]

    def balances(flow: Array) -> bool:
        munk = np.r_[np.zeros(3), np.cross(flow[:3], (dynamics.mass @ flow)[:3])]
        drag = dynamics.linear_drag @ flow + dynamics.quadratic_drag @ (np.abs(flow) * flow)
        shortfall = allocator.allocate(at_rest + munk + drag).shortfall
        return bool((np.abs(shortfall[steered]) <= tolerance).all())

    most_mps, top_mps = np.zeros(_BEARINGS), 1.1 * scales.top_speed_mps(dynamics)
    for at, bearing in enumerate(np.linspace(0.0, 2 * np.pi, _BEARINGS, endpoint=False)):
        way = np.array([np.cos(bearing), np.sin(bearing), 0, 0, 0, 0])
        for step_mps in top_mps * 0.5 ** np.arange(1, _HALVINGS + 1):
            most_mps[at] += step_mps * balances((most_mps[at] + step_mps) * way)
    return most_mps
