"""Random numbers for compiled steps, drawn many steps at a time."""

import numpy as np

from limphome.arrays import Array

_BLOCK = 512


class Noise:
    """Rows of standard normal numbers."""

    def __init__(self, random: np.random.Generator, columns: int) -> None:
        self._random, self._block, self._used = random, np.empty((0, columns)), 0

    def take(self, rows: int) -> Array:
        if self._used + rows > len(self._block):
            self._block = self._random.standard_normal((max(rows, _BLOCK), self._block.shape[1]))
            self._used = 0
        self._used += rows
        return self._block[self._used - rows : self._used]
