"""How far to go along each Newton step, and when to stop, for every problem of a batch on its own."""

from collections.abc import Callable

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.records import Number
from estimators.runtime.compiled import In1, In2, Out2, kernel

# Against the objective's size. Under _NEAR, a fall in the decrement counts as progress where the value shows none.
_ROUNDING, _NEAR = 2e-15, 1e-10
_ARMIJO = 1e-4
_MOST_RETREATS, _RETREATS_WHEN_NEAR = 40, 4
# The rows of the state. A trial must reach the value _LOWEST, which is NaN once a problem has stopped.
_VALUE, _DECREMENT, _SCALE, _LENGTH, _RETREATS, _LOWEST, _SOLVED = range(7)


class LineSearch:
    """The best `parameters` (..., k) so far, with the Newton `step` from them. Call `propose` and `judge` in turn.

    `at_trial` says that they are the ones last tried.
    """

    def __init__(
        self, start: Floats, value: Floats, step: Floats, decrement: Floats, scale: Number, tolerance: float
    ) -> None:
        self._batch, self._tolerance, self.at_trial = np.shape(value), tolerance, True
        self._shape = *self._batch, start.shape[-1]
        state, moves = np.zeros((7, *self._batch)), np.empty((2, *self._shape))
        state[_VALUE], state[_DECREMENT], state[_SCALE], state[_LENGTH] = value, decrement, scale, 1
        moves[0], moves[1] = start, step
        self.parameters, self.step = moves
        self._state = state.reshape(7, -1)
        self._parameters, self._step = moves.reshape(2, self._state.shape[1], start.shape[-1])

    @property
    def decrement(self) -> Floats:
        return self._state[_DECREMENT].reshape(self._batch)

    @property
    def solved(self) -> Bools:
        return self._state[_SOLVED].reshape(self._batch) > 0

    def propose(self) -> Floats | None:
        """The parameters to try next, or None if every problem has stopped."""
        self._trial = np.empty_like(self._parameters)
        going = _propose(self._parameters, self._step, self._tolerance, self._state, self._trial)
        return self._trial.reshape(self._shape) if going else None

    def judge(self, value: Floats, newton: Callable[[], tuple[Floats, Floats]]) -> None:
        """Move to the trial, or shorten the step. `newton` gives the step and decrement there, if they are needed."""
        values = np.ravel(value)
        step, decrement = newton() if (values >= self._state[_LOWEST]).any() else (self._step, values)
        steps = np.ascontiguousarray(step).reshape(self._step.shape)
        self.at_trial = _judge(
            self._trial, values, steps, np.ravel(decrement), self._state, self._parameters, self._step
        )


@kernel
def _propose(parameters: In2, step: In2, tolerance: float, state: Out2, trial: Out2) -> bool:
    going = False
    for problem in range(len(parameters)):
        value, decrement, scale = state[_VALUE, problem], state[_DECREMENT, problem], state[_SCALE, problem]
        size, usable = abs(value) + scale, np.isfinite(value) and np.isfinite(decrement)
        near = decrement <= _NEAR * size
        stuck = state[_RETREATS, problem] >= (_RETREATS_WHEN_NEAR if near else _MOST_RETREATS)
        solved = usable and (decrement <= tolerance * (scale or size) or (near and stuck))
        active = usable and not (solved or stuck)
        state[_SOLVED, problem], state[_LOWEST, problem] = solved, value - _NEAR * size if active else np.nan
        for place in range(parameters.shape[1]):
            move = state[_LENGTH, problem] * step[problem, place] if active else 0.0
            trial[problem, place] = parameters[problem, place] + move
        going |= active
    return going


@kernel
def _judge(trial: In2, values: In1, steps: In2, decrements: In1, state: Out2, parameters: Out2, step: Out2) -> bool:
    """Whether no trial was turned down."""
    taken = True
    for problem in range(len(trial)):
        if np.isnan(state[_LOWEST, problem]):
            continue
        value, decrement, length = state[_VALUE, problem], state[_DECREMENT, problem], state[_LENGTH, problem]
        size, gain, promised = abs(value) + state[_SCALE, problem], values[problem] - value, length * decrement
        usable = values[problem] >= state[_LOWEST, problem] and np.isfinite(gain) and np.isfinite(decrements[problem])
        higher = gain > max(_ARMIJO * min(promised, size), _ROUNDING * size)
        if usable and (higher or (decrement <= _NEAR * size and decrements[problem] < 0.99 * decrement)):
            for place in range(trial.shape[1]):
                parameters[problem, place], step[problem, place] = trial[problem, place], steps[problem, place]
            state[_VALUE, problem], state[_DECREMENT, problem] = values[problem], decrements[problem]
            # After a deep cut, the next step starts from a like size.
            state[_LENGTH, problem] = min(4 * promised / decrements[problem], 1.0) if length < 0.01 else 1.0
            state[_RETREATS, problem] = 0
        else:
            # Halve at first, and then ever faster: a step from a flat tail can be too long by many powers of ten.
            state[_LENGTH, problem] *= 0.5 ** max(state[_RETREATS, problem] / 2 - 1, 1.0)
            state[_RETREATS, problem] += 1
            taken = False
    return taken
