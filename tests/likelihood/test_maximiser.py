import numpy as np
import pytest

from estimators.core.optimise.maximiser import Point, maximise, restrict
from estimators.errors import LimitExceeded, NotConverged
from estimators.runtime.budget import Budget, within


def rosenbrock(parameters):
    a, b = parameters[..., 0], parameters[..., 1]
    value = -((1 - a) ** 2) - 100 * (b - a * a) ** 2
    gradient = np.stack([2 * (1 - a) + 400 * a * (b - a * a), -200 * (b - a * a)], axis=-1)
    hessian = np.stack([400 * b - 1200 * a * a - 2, 400 * a, 400 * a, -200 + 0 * a], axis=-1)
    return Point.from_hessian(value, gradient, hessian.reshape(*a.shape, 2, 2))


def test_climbs_where_the_hessian_is_indefinite():
    start = np.array([0.0, 3.0])
    assert not rosenbrock(start).concave
    assert maximise(rosenbrock, start, scale=1).checked().parameters == pytest.approx([1, 1], abs=1e-8)


def test_a_batch_takes_the_steps_of_its_members():
    starts = np.array([[0.0, 3.0], [-1.2, 1.0], [1.0, 1.0], [30.0, -5.0]])
    alone = [maximise(rosenbrock, start, scale=1).checked().parameters for start in starts]
    assert maximise(rosenbrock, starts, scale=1).checked().parameters == pytest.approx(np.array(alone), abs=1e-13)


def test_retreats_from_outside_the_parameter_space():
    def objective(rate):
        return Point((np.log(rate) - 1e6 * rate)[0], 1 / rate - 1e6, (1 / rate)[None])

    assert maximise(objective, np.array([5.0]), scale=1).checked().parameters == pytest.approx([1e-6], rel=1e-8)


def test_a_saddle_and_an_endless_slope_are_not_maxima():
    def saddle(x):
        return Point.from_hessian(x[0] ** 2 - x[1] ** 2, x * [2, -2], np.diag([2.0, -2.0]))

    def slope(x):
        return Point.from_hessian(x[0], np.ones(1), np.zeros((1, 1)))

    for objective, start in ((saddle, [0.0, 1.0]), (slope, [0.0])):
        with pytest.raises(NotConverged):
            maximise(objective, np.array(start), scale=1).checked()


def test_restrictions_hold_at_the_restricted_maximum():
    best = maximise(rosenbrock, np.zeros(2), scale=1)
    slopes = np.array([[1.0, 0.0]])
    move, free = restrict(slopes, slopes @ best.parameters - 2, best.point.basis())
    assert maximise(rosenbrock, best.parameters + move, free=free, scale=1).parameters == pytest.approx([2, 4])


def test_the_deadline_is_checked():
    with within(Budget(seconds=-1)), pytest.raises(LimitExceeded):
        maximise(rosenbrock, np.zeros(2))
