"""Array types. A kernel's signature is read from these names: `Out` marks an array that it writes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Mask = NDArray[np.bool_]
U8 = NDArray[np.uint8]
OutU8 = NDArray[np.uint8]
I32 = NDArray[np.int32]
OutI32 = NDArray[np.int32]
I64 = NDArray[np.int64]
OutI64 = NDArray[np.int64]
U64 = NDArray[np.uint64]
OutU64 = NDArray[np.uint64]
F32 = NDArray[np.float32]
OutF32 = NDArray[np.float32]
F64 = NDArray[np.float64]
OutF64 = NDArray[np.float64]
