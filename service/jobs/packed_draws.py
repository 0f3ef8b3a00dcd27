"""A simulation's draws, as they are saved."""

import msgspec
import numpy as np

from estimators.simulation.draws import Draws, Failure, Quantity

# Stored bytes are little-endian on any machine.
_FLOAT, _INT = "<f8", "<i8"


class _Packed(msgspec.Struct, array_like=True):
    count: int
    values: list[tuple[Quantity, memoryview]]
    failures: list[tuple[str, str, memoryview, str]]


def pack(draws: Draws) -> bytes:
    values = [(quantity, np.ascontiguousarray(rows, _FLOAT).data) for quantity, rows in draws.values.items()]
    failures = [
        (estimator, cause, failure.replications.astype(_INT).data, failure.message)
        for (estimator, cause), failure in draws.failures.items()
    ]
    return msgspec.msgpack.encode(_Packed(draws.count, values, failures))


def unpack(payload: bytes) -> Draws:
    packed = msgspec.msgpack.decode(payload, type=_Packed)
    values = {quantity: np.frombuffer(raw, _FLOAT).reshape(-1, packed.count) for quantity, raw in packed.values}
    failures = {
        (estimator, cause): Failure(np.frombuffer(raw, _INT), message)
        for estimator, cause, raw, message in packed.failures
    }
    return Draws(packed.count, values, failures)
