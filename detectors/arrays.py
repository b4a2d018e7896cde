"""Names for arrays, by what they hold. A comment beside each use gives the axes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]  # In a field's own units; NaN where missing.
Logs = NDArray[np.float32]  # ln|value|; NaN for zero or missing.
Scores = NDArray[np.float64]  # Higher is stranger; NaN while too little has been seen.
Mask = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Serials = NDArray[np.int64]  # How many records the engine took before each.
Times = NDArray[np.int64]  # Microseconds since 1970.
Places = NDArray[np.integer[Any]]  # Row numbers within a chunk.
Nodes = NDArray[np.integer[Any]]  # The small numbers of baselines. An evicted one's number is reused.
Reporters = NDArray[np.integer[Any]]  # The small numbers of reporters, reused likewise.
Codes = NDArray[np.int8]  # One of a few named constants.
