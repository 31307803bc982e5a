"""What each thruster can be relied on for. It is all that control needs to know of diagnosis."""

from typing import NamedTuple

import numpy as np

from limphome.arrays import Array
from limphome.model.dynamics import Dynamics


class Service(NamedTuple):
    """Gains are shares of a sound thruster's force: 1 if sound, 0 if unused, -1 if reversed."""

    forward_gain: Array
    reverse_gain: Array
    steady_n: Array  # what a stuck one gives, whatever it is told

    def force_n(self, demand_n: Array) -> Array:
        """What these demands give."""
        gain = np.where(demand_n > 0, self.forward_gain, self.reverse_gain)
        return np.asarray(gain * demand_n + self.steady_n)

    def demand_n(self, force_n: Array) -> Array:
        """What to ask of each thruster, by its file's curve, to get this force from it."""
        gain = np.where(force_n * self.forward_gain > 0, self.forward_gain, self.reverse_gain)
        is_possible = (force_n * self.forward_gain > 0) | (force_n * self.reverse_gain < 0)
        return np.divide(force_n, gain, out=np.zeros(len(gain)), where=is_possible)

    def range_n(self, sound: Dynamics) -> tuple[Array, Array]:
        """The least and the most force that each can give."""
        ends_n = self.forward_gain * sound.force_high_n, self.reverse_gain * sound.force_low_n
        low_n, high_n = np.minimum(np.minimum(*ends_n), 0.0), np.maximum(np.maximum(*ends_n), 0.0)
        return low_n + self.steady_n, high_n + self.steady_n
