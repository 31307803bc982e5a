"""How the water itself moves: swell by linear wave theory in deep water, and turbulence."""

import math

import numpy as np

from limphome.arrays import Array
from limphome.compiled import inlined
from limphome.model.equations import Triple
from limphome_hil.records import Record, Records, filled, layout

GRAVITY_MPS2 = 9.81
WAVE = layout("amplitude_m frequency_rps number_per_m north east phase_rad")
_COMPONENTS, _SPREAD_RAD = 12, math.radians(25)
_EDDY_LIFE_S, _EDDY_ONSET_S = 8.0, 1.0


def draw_swell(height_m: float, period_s: float, random: np.random.Generator) -> Records:
    """A JONSWAP spectrum of this significant height and peak period, from about one direction."""
    edges = np.geomspace(0.7, 3.0, _COMPONENTS + 1)
    ratio = random.uniform(edges[:-1], edges[1:])  # uneven, so that the sea never repeats
    peak = np.exp(-0.5 * ((ratio - 1) / np.where(ratio < 1, 0.07, 0.09)) ** 2)
    energy = ratio**-5 * np.exp(-1.25 * ratio**-4) * 3.3**peak * np.diff(edges)
    way_rad = random.uniform(0, 2 * math.pi) + _SPREAD_RAD * random.normal(size=_COMPONENTS)
    frequency_rps = 2 * math.pi / period_s * ratio
    waves = filled(
        WAVE,
        _COMPONENTS,
        amplitude_m=height_m / 4 * np.sqrt(2 * energy / energy.sum()),
        frequency_rps=frequency_rps,
        number_per_m=frequency_rps**2 / GRAVITY_MPS2,
        north=np.cos(way_rad),
        east=np.sin(way_rad),
        phase_rad=random.uniform(0, 2 * math.pi, _COMPONENTS),
    )
    return waves[: _COMPONENTS if height_m else 0]


@inlined
def swell_at(waves: Records, place_m: Triple, time_s: float) -> tuple[Triple, Triple, float, float]:
    """The water's velocity and acceleration in NED, the surface's height, and the pressure head."""
    north = east = down = north_rate = east_rate = down_rate = height_m = head_m = 0.0
    for at in range(len(waves)):
        wave: Record = waves[at]
        along_m = wave.north * place_m[0] + wave.east * place_m[1]
        phase = wave.number_per_m * along_m - wave.frequency_rps * time_s + wave.phase_rad
        cos, sin = math.cos(phase), math.sin(phase)
        orbit_m = wave.amplitude_m * math.exp(-wave.number_per_m * max(place_m[2], 0.0))
        speed = orbit_m * wave.frequency_rps
        rate = speed * wave.frequency_rps
        north, east = north + speed * cos * wave.north, east + speed * cos * wave.east
        north_rate += rate * sin * wave.north
        east_rate += rate * sin * wave.east
        # The last term is the convective one; without it a neutral body would creep downwards.
        down_rate += rate * cos - wave.number_per_m * speed * speed
        down -= speed * sin
        height_m, head_m = height_m + wave.amplitude_m * cos, head_m + orbit_m * cos
    return (north, east, down), (north_rate, east_rate, down_rate), height_m, head_m


@inlined
def wander(value: float, life_s: float, step_s: float, noise: float) -> float:
    """One step of a Gauss-Markov process of unit variance."""
    kept = math.exp(-step_s / life_s)
    return kept * value + math.sqrt(1.0 - kept * kept) * noise


@inlined
def stir(drive: Array, eddy: Array, rate: Array, step_s: float, noise: Array) -> None:
    """Eddies of unit variance. They are smoothed, so that the water has an acceleration."""
    gain = math.sqrt(1.0 + _EDDY_ONSET_S / _EDDY_LIFE_S)
    for at in range(len(drive)):
        drive[at] = wander(drive[at], _EDDY_LIFE_S, step_s, noise[at])
        rate[at] = (gain * drive[at] - eddy[at]) / _EDDY_ONSET_S
        eddy[at] += step_s * rate[at]
