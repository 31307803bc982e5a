"""The PSA paper's policy: a feed-forward network with one hidden layer. The goal is at the origin.

Its inputs are position, velocity, heading and turn rate: six in the plane, twelve in space. We
give position and velocity in body axes, where the thrusters are; in the room's axes evolution
must first discover the rotation. There are no biases, so at rest at the goal no thruster fires.
"""

from typing import NamedTuple

from limphome.arrays import Array32
from limphome.compiled import inlined
from limphome.lanes import Real, choose, load, spread, store
from limphome.model.equations import CURRENT_NED, Motion, Triple, add3, to_body, triple_at
from limphome.planning.fourier import full_force_n
from limphome.planning.rollouts import Flight

PLANAR_INPUTS, SPATIAL_INPUTS = 6, 12


@inlined
def _weighted(parameters: Array32, first: int, x: Triple) -> Real:
    return (
        load(parameters, first) * x[0]
        + load(parameters, first + 1) * x[1]
        + load(parameters, first + 2) * x[2]
    )


@inlined
def _unless_tiny(level: Real) -> Real:
    """Else a settled state decays into subnormal floats, which many processors crawl through."""
    return level - min(max(level, -1e-6), 1e-6)


class NetworkPolicy(NamedTuple):
    """Parameters are (hidden units, inputs + thrusters): a unit's weights in, then out."""

    input_scales: Array32  # per m, per m/s, per radian and per rad/s
    gain: float
    hidden_units: int
    unit_size: int

    def parameter_count(self) -> int:
        return self.hidden_units * self.unit_size

    def demand(
        self, flight: Flight, parameters: Array32, step: int, motion: Motion, demand_n: Array32
    ) -> None:
        position, attitude, v = motion
        scales = self.input_scales
        per_m, per_mps, per_rps = scales[0], scales[1], scales[3]
        # Twice the quaternion's vector part is the angle when small, and wraps at a half turn.
        per_sine = choose(attitude[0], 2.0 * scales[2], -2.0 * scales[2])
        x, y, z = to_body(attitude, position)
        ground = add3(v[:3], 1.0, to_body(attitude, triple_at(flight.body.values, CURRENT_NED)))
        place = per_m * x, per_m * y, per_sine * attitude[3]
        speed = per_mps * ground[0], per_mps * ground[1], per_rps * v[5]
        tilt = per_m * z, per_sine * attitude[1], per_sine * attitude[2]
        tilting = per_mps * ground[2], per_rps * v[3], per_rps * v[4]
        spatial = flight.body.structure()[2]
        inputs = SPATIAL_INPUTS if spatial else PLANAR_INPUTS
        last = len(demand_n) - 1
        # Four outputs stay in registers, which is quickest for a small vehicle.
        outputs = 0, min(1, last), min(2, last), min(3, last)
        a = b = c = d = spread(0.0)
        for at in range(4, last + 1):
            store(demand_n, at, 0.0)
        for unit in range(self.hidden_units):
            row = unit * self.unit_size
            total = _weighted(parameters, row, place) + _weighted(parameters, row + 3, speed)
            if spatial:
                total += _weighted(parameters, row + 6, tilt)
                total += _weighted(parameters, row + 9, tilting)
            active = min(max(total, -1.0), 1.0)
            a += active * load(parameters, row + inputs + outputs[0])
            b += active * load(parameters, row + inputs + outputs[1])
            c += active * load(parameters, row + inputs + outputs[2])
            d += active * load(parameters, row + inputs + outputs[3])
            for at in range(4, last + 1):
                store(
                    demand_n, at, load(demand_n, at) + active * load(parameters, row + inputs + at)
                )
        for output, level in enumerate((a, b, c, d)):
            store(demand_n, outputs[output], level)
        for at in range(last + 1):
            force_n = self.gain * full_force_n(flight, at)
            store(demand_n, at, force_n * _unless_tiny(load(demand_n, at)))
