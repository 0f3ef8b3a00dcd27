"""Compiled loops, typed by their annotations.

A kernel is compiled (or loaded from the cache) on import, for its one signature, so no call waits for the compiler.
Arrays must be C-contiguous. `In` arrays may be read-only; `Out` arrays are written to.
"""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from estimators.arrays import Bools, Floats, Ints

Function = TypeVar("Function", bound=Callable[..., Any])

In1: TypeAlias = Annotated[Floats, types.Array(types.float64, 1, "C", readonly=True)]
In2: TypeAlias = Annotated[Floats, types.Array(types.float64, 2, "C", readonly=True)]
In3: TypeAlias = Annotated[Floats, types.Array(types.float64, 3, "C", readonly=True)]
InInts: TypeAlias = Annotated[Ints, types.Array(types.int64, 1, "C", readonly=True)]
InInt32s: TypeAlias = Annotated[NDArray[np.int32], types.Array(types.int32, 1, "C", readonly=True)]
Out1: TypeAlias = Annotated[Floats, types.Array(types.float64, 1, "C")]
Out2: TypeAlias = Annotated[Floats, types.Array(types.float64, 2, "C")]
Out3: TypeAlias = Annotated[Floats, types.Array(types.float64, 3, "C")]
OutInts: TypeAlias = Annotated[Ints, types.Array(types.int64, 1, "C")]
OutBools: TypeAlias = Annotated[Bools, types.Array(types.boolean, 1, "C")]

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}


def kernel(function: Function) -> Function:
    """Compile without the GIL. Sums may be reordered, which vectorises them; NaN and infinity keep their meaning."""
    return _compiled(function, {"reassoc", "contract"})


def sequential_kernel(function: Function) -> Function:
    """For running sums: each step waits for the last, and would wait twice as long for a fused multiply-add."""
    return _compiled(function, set())


def _compiled(function: Function, liberties: set[str]) -> Function:
    hints = [parameter.annotation for parameter in inspect.signature(function).parameters.values()]
    signature = tuple(_SCALARS[hint] if hint in _SCALARS else hint.__metadata__[0] for hint in hints)
    compile_now = numba.njit(
        [signature],
        nogil=True,
        cache=True,
        error_model="numpy",
        fastmath=liberties,
        no_cfunc_wrapper=True,
    )
    return cast(Function, compile_now(function))
