"""Named figures that compiled code reads and writes in place.

A NumPy record costs a compiled call far less to take than a tuple of arrays does.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from limphome.arrays import Array
from limphome.compiled import inlined
from limphome.model.equations import Triple

ZERO = (0.0, 0.0, 0.0)
Record: TypeAlias = Any
Records = NDArray[np.void]


def layout(scalars: str, **lengths: int) -> np.dtype[np.void]:
    """Floats with these names, and vectors with these names and lengths."""
    fields: list[Any] = [(name, np.float64) for name in scalars.split()]
    return np.dtype(fields + [(name, np.float64, (size,)) for name, size in lengths.items()])


def filled(dtype: np.dtype[np.void], count: int = 1, **values: Any) -> Records:
    records = np.zeros(count, dtype)
    for name, value in values.items():
        records[name] = value
    return records


@inlined
def store(target: Array, start: int, values: tuple[float, ...]) -> None:
    for at in range(len(values)):
        target[start + at] = values[at]


@inlined
def dot(a: Triple, b: Triple) -> Any:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def scaled(scale: float, a: Triple) -> Triple:
    return scale * a[0], scale * a[1], scale * a[2]
