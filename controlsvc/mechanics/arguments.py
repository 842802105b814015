"""The checks of the figures and matrices that users hand in. Each raises InvalidInput."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from controlsvc.errors import InvalidInput, shown
from controlsvc.pose import Array, as_vector


def as_amount(name: str, value: object, *, zero: bool = False) -> float:
    """A finite number above zero, or with `zero`, one not below it."""
    if isinstance(value, Real) and (0 < float(value) < math.inf or (zero and value == 0)):
        return float(value)
    raise InvalidInput(
        f"{name} must be a number, {'zero or more' if zero else 'above zero'}, not {shown(value)}."
    )


def as_matrix(name: str, values: ArrayLike, size: int) -> Array:
    """A new (size, size) array, from one, from its diagonal, or from one number for all of that."""
    entries = np.array(values, dtype=object)
    if entries.shape == (size, size):
        return as_vector(name, entries.ravel(), size * size).reshape(size, size)
    diagonal = np.full(size, entries) if entries.ndim == 0 else entries
    return np.diag(as_vector(f"{name}, unless it is {size} by {size},", diagonal, size))
