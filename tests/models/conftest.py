import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def frame():
    """20 firms over 12 years, with a column of each type."""
    random, rows = np.random.default_rng(5), 240
    frame = pd.DataFrame({"firm": np.arange(rows) // 12, "year": 2000 + np.arange(rows) % 12, "t": np.arange(rows)})
    frame["x"], frame["w"] = random.uniform(1, 5, rows) + frame.firm / 5, random.integers(1, 4, rows)
    frame["z"], frame["v"] = random.normal(size=(2, rows))
    frame["g"], frame["d"] = random.choice(list("abc"), rows), random.integers(2, size=rows)
    frame["e"] = frame.z + frame.v + random.normal(size=rows)
    frame["y"] = frame.x - frame.firm / 2 + frame.e + random.normal(size=rows)
    frame["won"] = (frame.x - 5 + frame.z + random.logistic(size=rows) > 0).astype(int)
    frame["count"] = random.poisson(np.exp(frame.x / 4) * random.gamma(2, 0.5, rows))
    frame["grade"] = np.array(["low", "mid", "top"])[np.digitize(frame.y, [-1, 1])]
    frame["day"] = pd.date_range("2020-01-01", periods=rows).strftime("%Y-%m-%d")
    frame["quarter"] = [f"Q{row % 4 + 1} {2010 + row % 2}" for row in range(rows)]
    frame["treated"], frame["post"] = (frame.firm > 9) * 1, (frame.year > 2005) * 1
    frame["start"], frame["walk"] = 2006 * frame.treated, frame.z.cumsum()
    return frame.assign(x=frame.x.mask(frame.t == 7), id=[f"person {row}" for row in range(rows)])
