"""The sets of plots that analyses share."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from service.render.plots import curves, estimates, likelihood, margins, residuals
from service.render.plots.chart import Spec
from service.render.plots.inputs import PlotInputs

Plotter: TypeAlias = Callable[[PlotInputs], Iterator[Spec]]

MODEL = (estimates.coefficients, residuals.residual_plots)
LINEAR = (curves.fitted_line, *MODEL)
PROBABILITY = (curves.probability_curve, estimates.coefficients, likelihood.tested_curve)


def draw_plots(plotters: Sequence[Plotter], result: Any) -> list[Spec]:
    inputs = PlotInputs(result)
    # Whoever asks for margins over a grid or by group wants them first.
    return [plot for plotter in (margins.margin_plots, *plotters) for plot in plotter(inputs)]
