"""Counting the memory of a request's arrays where numpy allocates it, so that no code has to remember to.

numpy lets each context choose its allocator (NEP 49). Ours keeps a running total and passes every call on to numpy's
own. Only when the total outgrows its allowance does it call back into Python, which may wait for room or refuse.
"""

import ctypes
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import llvmlite.binding
import numba
from numba import types

from estimators.errors import EstimandError

# Places in numpy's table of C functions, which its ABI fixes.
_SET_HANDLER, _DEFAULT_HANDLER = 304, 306
_USED, _ALLOWED, _SLOT, _OWN_CONTEXT = range(4)
_CAPSULE_NAME = b"mem_handler"
_Address = ctypes.c_void_p


class _Handler(ctypes.Structure):
    """numpy's PyDataMem_Handler."""

    _fields_ = (
        ("name", ctypes.c_char * 127),
        ("version", ctypes.c_uint8),
        *((name, _Address) for name in ("context", "malloc", "calloc", "realloc", "free")),
    )


def _python_function(name: str, answer: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(answer, *arguments)((name, ctypes.pythonapi))


_open_capsule = _python_function("PyCapsule_GetPointer", _Address, ctypes.py_object, ctypes.c_char_p)
_new_capsule = _python_function("PyCapsule_New", ctypes.py_object, _Address, ctypes.c_char_p, _Address)
_NUMPY = ctypes.cast(
    _open_capsule(vars(import_module("numpy._core._multiarray_umath"))["_ARRAY_API"], None), ctypes.POINTER(_Address)
)
_set_handler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(_NUMPY[_SET_HANDLER])
_OWN = _Handler.from_address(
    _open_capsule(ctypes.py_object.from_address(_NUMPY[_DEFAULT_HANDLER]).value, _CAPSULE_NAME)
)


class Meter:
    """One thread's count. Arrays outlive their requests and still call their allocator, so a meter is never freed."""

    def __init__(self) -> None:
        self._counts = (ctypes.c_int64 * 4)(0, 0, id(self), _OWN.context or 0)
        callbacks = (function.address for function in (_malloc, _calloc, _realloc, _free))
        self._handler = _Handler(b"estimand", 1, ctypes.addressof(self._counts), *callbacks)
        self._capsule = _new_capsule(ctypes.addressof(self._handler), _CAPSULE_NAME, None)
        self._admit: Callable[[int], int] | None = None
        self._refusal: Exception | None = None
        _METERS[id(self)] = self
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))

    @contextmanager
    def counting(self, admit: Callable[[int], int]) -> Iterator[None]:
        """`admit` hears of a total, in bytes, and answers with the most that may be used before it is asked again."""
        self._counts[_USED], self._counts[_ALLOWED] = 0, admit(0)
        self._admit, self._refusal = admit, None
        previous = _set_handler(self._capsule)
        try:
            yield
        except Exception as error:
            # A refused allocation surfaces as whatever the library at work makes of it.
            raise (self._refusal or error) from None
        finally:
            _set_handler(previous)
            self._admit = self._refusal = None

    def charge(self, size: int) -> None:
        """Count memory that is no array's, before it is used."""
        self._counts[_USED] += size
        if self._admit is not None and self._counts[_USED] > self._counts[_ALLOWED]:
            self._counts[_ALLOWED] = self._admit(self._counts[_USED])

    def allows(self, total: int) -> bool:
        try:
            if self._admit is not None:
                self._counts[_ALLOWED] = self._admit(total)
        except (EstimandError, MemoryError) as error:
            self._refusal = error
            return False
        return True


_METERS: dict[int, Meter] = {}
_THREAD = threading.local()


def this_threads_meter() -> Meter:
    if not hasattr(_THREAD, "meter"):
        _THREAD.meter = Meter()
    meter: Meter = _THREAD.meter
    return meter


_ask_python = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)(
    lambda slot, total: _METERS[slot].allows(total)
)
_word = types.int64


def _linked(name: str, address: Any, arguments: int, answer: Any = _word) -> Any:
    """A C function for compiled code to call. It is found by name, so that the code can be cached."""
    llvmlite.binding.add_symbol(f"estimand_{name}", address)
    return types.ExternalFunction(f"estimand_{name}", answer(*[_word] * arguments))


_ask = _linked("ask", ctypes.cast(_ask_python, _Address).value, 2)
_own_malloc = _linked("malloc", _OWN.malloc, 2)
_own_calloc = _linked("calloc", _OWN.calloc, 3)
_own_realloc = _linked("realloc", _OWN.realloc, 3)
_own_free = _linked("free", _OWN.free, 3, types.void)
_counts = types.CPointer(_word)


@numba.njit(cache=True)  # type: ignore[untyped-decorator]
def _taken(counts: Any, size: int) -> bool:
    """numpy allocates with the GIL held, so the sum needs no lock."""
    if counts[_USED] + size > counts[_ALLOWED] and not _ask(counts[_SLOT], counts[_USED] + size):
        return False
    counts[_USED] += size
    return True


@numba.cfunc(_word(_counts, _word), cache=True)  # type: ignore[untyped-decorator]
def _malloc(counts: Any, size: int) -> int:
    return _own_malloc(counts[_OWN_CONTEXT], size) if _taken(counts, size) else 0


@numba.cfunc(_word(_counts, _word, _word), cache=True)  # type: ignore[untyped-decorator]
def _calloc(counts: Any, items: int, size: int) -> int:
    return _own_calloc(counts[_OWN_CONTEXT], items, size) if _taken(counts, items * size) else 0


@numba.cfunc(_word(_counts, _word, _word), cache=True)  # type: ignore[untyped-decorator]
def _realloc(counts: Any, address: int, size: int) -> int:
    """The old size is not told, so it stays counted. Few arrays are resized."""
    return _own_realloc(counts[_OWN_CONTEXT], address, size) if _taken(counts, size) else 0


@numba.cfunc(types.void(_counts, _word, _word), cache=True)  # type: ignore[untyped-decorator]
def _free(counts: Any, address: int, size: int) -> None:
    counts[_USED] = max(counts[_USED] - size, 0)
    _own_free(counts[_OWN_CONTEXT], address, size)
