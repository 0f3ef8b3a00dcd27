"""Ways in which the levels of absorbed effects are joined. The poorly connected ones are hard to solve."""

from collections.abc import Callable

import numpy as np
import pandas as pd

Effects = dict[str, np.ndarray]


def _careers(random: np.random.Generator, rows: int, move: Callable[[np.ndarray, int], np.ndarray]) -> Effects:
    """Two and a half rows a worker and fifty a firm. In a third of the rows, the worker has moved."""
    workers, firms = 2 * rows // 5, rows // 50
    worker = random.integers(workers, size=rows)
    home = random.integers(firms, size=workers)[worker]
    firm = np.where(random.random(rows) < 0.3, move(home, firms), home)
    return {"worker": worker, "firm": firm, "year": random.integers(20, size=rows)}


def chain(random: np.random.Generator, rows: int) -> Effects:
    """Workers move only between neighbouring firms."""
    return _careers(random, rows, lambda home, firms: np.minimum(home + 1, firms - 1))


def lattice(random: np.random.Generator, rows: int) -> Effects:
    return _careers(random, rows, lambda home, firms: (home + random.choice([1, int(firms**0.5)], rows)) % firms)


def stars(random: np.random.Generator, rows: int) -> Effects:
    """Workers move to the one large firm of their town, and those firms form a chain."""
    return _careers(random, rows, lambda home, _: home // 50 * 50 + 50 * (home % 50 == 0))


def towns(random: np.random.Generator, rows: int) -> Effects:
    """Workers move freely within a town, and seldom to any other."""

    def move(home: np.ndarray, firms: int) -> np.ndarray:
        near = home // 40 * 40 + random.integers(40, size=rows)
        return np.where(random.random(rows) < 0.005, random.integers(firms, size=rows), near)

    return _careers(random, rows, move)


def four_effects(random: np.random.Generator, rows: int) -> Effects:
    return chain(random, rows) | {"occupation": random.integers(500, size=rows)}


def managers(random: np.random.Generator, rows: int) -> Effects:
    """A second chain that nearly repeats the first: each firm has two managers, and shares one now and then."""
    effects = chain(random, rows)
    return effects | {"manager": 2 * effects["firm"] + random.choice(3, rows, p=[0.49, 0.49, 0.02])}


def trade(random: np.random.Generator, rows: int) -> Effects:
    """Each country trades with its twenty neighbours, over twenty years."""
    countries = rows // 400
    exporter, year = random.integers(countries, size=rows), random.integers(20, size=rows)
    importer = (exporter + random.integers(1, 21, size=rows)) % countries
    return {"pair": exporter * countries + importer, "seller": exporter * 20 + year, "buyer": importer * 20 + year}


SHAPES = {shape.__name__: shape for shape in (chain, lattice, stars, towns, four_effects, managers, trade)}


def graph_data(shape: str, random: np.random.Generator, rows: int) -> tuple[pd.DataFrame, list[str]]:
    """Two regressors, an outcome `y` and a count `visits`; and the names of the effects."""
    effects = SHAPES[shape](random, rows)
    frame = pd.DataFrame(effects)
    level = sum(random.normal(size=codes.max() + 1)[codes] for codes in effects.values()) / len(effects)
    frame["x1"], frame["x2"] = level + random.normal(size=rows), random.normal(size=rows)
    index = 0.3 * frame.x1 - 0.2 * frame.x2 + level
    frame["y"], frame["visits"] = index + random.normal(size=rows), random.poisson(np.exp(index + 3))
    return frame, list(effects)
