"""Array types, and the packed form in which arrays travel and are stored."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

FLOAT = np.dtype("<f8")


def pack(values: Floats) -> bytes:
    """Little-endian float64s in row order."""
    return values.astype(FLOAT, copy=False).tobytes()


def unpack(packed: bytes) -> Floats:
    """The inverse of `pack`, as a flat, read-only array."""
    return np.frombuffer(packed, FLOAT)
