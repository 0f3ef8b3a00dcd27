"""What the tests say of each assumption, in words, with the requests that remedy a failure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from estimators.core.linear.results import LinearSpec
from estimators.core.records import Key, Listing, Prose, Test
from estimators.core.spec import CONLEY_FIELDS, KERNELS
from estimators.errors import listing
from estimators.formula.design import Design
from estimators.formula.parser import Parser
from estimators.formula.syntax import Call, Name, as_names, label, names_in
from estimators.regression.influence import HIGH_VIF, Inflation

Status = Literal["not_rejected", "rejected", "cannot_tell", "not_applicable"]

_TITLES = {
    "reset": "RESET",
    "breusch_pagan": "Breusch-Pagan",
    "breusch_pagan_grouped": "Breusch-Pagan by groups",
    "goldfeld_quandt": "Goldfeld-Quandt",
    "white": "White",
    "white_fitted": "White on the fitted values",
    "breusch_godfrey": "Breusch-Godfrey",
    "jarque_bera": "Jarque-Bera",
    "chow": "Chow",
}
_SAMPLE_FIELDS = ("formula", "where", "entity", "time", "frequency", "weights", "weight_type")
_OLS_FIELDS = (*_SAMPLE_FIELDS, "drop_singletons", "vcov", "hac_lags", *CONLEY_FIELDS)


@dataclass(frozen=True, slots=True, kw_only=True)
class Remedy:
    """Post `request` to `path`, with the same `data` and `read`. There is none where only the analyst can write it."""

    summary: Key[str]
    path: str
    request: Mapping[str, Any] | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Assumption:
    """A test that does not reject is no proof: small samples reject little, and large ones reject trifles."""

    name: Key[str]
    status: Status
    reading: Prose
    remedies: Sequence[Remedy] = ()


@dataclass(frozen=True)
class Reader:
    """Tests reject at one minus the spec's `level`. `unordered` says why serial correlation was not judged."""

    design: Design
    spec: LinearSpec
    tests: Mapping[str, Test]
    vif: Listing[Inflation]
    unordered: str | None

    def assumptions(self) -> tuple[Assumption, ...]:
        readings = self._linearity, self._collinearity, self._exogeneity, self._variance, self._order, self._normality
        found = tuple(reading() for reading in readings)
        return (*found, self._stability()) if "chow" in self.tests else found

    def _linearity(self) -> Assumption:
        summary, formula = "Add squares, logs or interactions of the regressors.", self._with_squares()
        remedy = (
            self._remedy(summary, "ols", formula=formula) if formula else Remedy(summary=summary, path=_path("ols"))
        )
        harm = "The mean is not linear in these terms, so the coefficients describe only its best linear approximation."
        return self._judged("linearity", ["reset"], "a wrong functional form", harm, [remedy])

    def _collinearity(self) -> Assumption:
        dropped = [row.term for row in self.vif if np.isnan(row.vif)]
        high = [row.term for row in self.vif if row.flagged and row.term not in dropped]
        reading = "No term is an exact combination of the others."
        if dropped:
            reading = f"Dropped {listing(dropped)}, which the other terms determine exactly. Remove or recode them."
        remedies = []
        if high:
            reading += f" The VIF is {HIGH_VIF} or more for {listing(high)}: that widens intervals, but biases nothing."
            joint = ", ".join(f"`{term}` = 0" for term in high)
            remedies = [self._remedy("Test the terms that move together jointly.", "ols", hypotheses=[joint])]
        status: Status = "rejected" if dropped else "not_rejected"
        return Assumption(name="no_perfect_collinearity", status=status, reading=reading, remedies=remedies)

    def _exogeneity(self) -> Assumption:
        reading = (
            "No test on these residuals can tell: OLS makes them uncorrelated with the regressors. An omitted cause, "
            "measurement error or reverse causation would bias the coefficients unseen."
        )
        summary = "Find an instrument, and write: outcome ~ terms | endogenous ~ instruments."
        remedies = [Remedy(summary=summary, path=_path("iv"))]
        return Assumption(name="exogeneity", status="cannot_tell", reading=reading, remedies=remedies)

    def _variance(self) -> Assumption:
        robust = {"vcov": "robust"} if not self.spec.cluster and self.spec.vcov in (None, "classical") else {}
        remedies = [self._remedy("Keep OLS, with errors that allow for it.", "ols", **robust)]
        if not self.design.effects:
            remedies.append(self._remedy("Weigh by the estimated variance.", "gls", structure="heteroskedastic"))
        harm = "OLS stays unbiased, but its classical errors are wrong, and RESET and Chow lose their size."
        names = ["breusch_pagan", "breusch_pagan_grouped", "white", "white_fitted"]
        names = names if self.tests.keys() & set(names) else ["goldfeld_quandt"]
        return self._judged("homoskedasticity", names, "a changing error variance", harm, remedies)

    def _order(self) -> Assumption:
        name = "no_serial_correlation"
        if self.unordered:
            return Assumption(name=name, status="not_applicable", reading=self.unordered)
        if self.design.has_lagged_outcome:
            harm = "Beside a lagged outcome, that biases OLS itself."
            remedies = [Remedy(summary="Add lags until none is left, or instrument the lag.", path=_path("iv"))]
            return self._judged(name, ["breusch_godfrey"], "serial correlation", harm, remedies)
        remedies = [self._remedy("Keep OLS, with errors that allow for it.", "ols", **self._serial_errors())]
        if not self.design.effects and self.design.weights is None:
            remedies.append(self._remedy("Model the errors as AR(1).", "gls", structure="ar1"))
        harm = "OLS stays unbiased, but both classical and heteroskedasticity-robust errors are wrong."
        return self._judged(name, ["breusch_godfrey"], "serial correlation", harm, remedies)

    def _serial_errors(self) -> dict[str, Any]:
        """The changes to the request that make its errors allow for serial correlation, unless they do already."""
        entities = self.design.sample.file_order.entities
        if entities is None or entities.count == 1:
            return {"vcov": "hac", "cluster": None, **dict.fromkeys(CONLEY_FIELDS)}
        if self.spec.vcov in (*KERNELS, "conley") or any(map(entities.nested_in, self.design.clusters)):
            return {}
        return {"vcov": None, "cluster": [self.spec.entity]}

    def _normality(self) -> Assumption:
        harm = "Gauss-Markov does not need it, but t and F tests are then only approximate in small samples."
        remedies = [] if self.design.effects else [self._remedy("Fit the median, which resists outliers.", "quantile")]
        return self._judged("normality", ["jarque_bera"], "skewed or heavy-tailed errors", harm, remedies)

    def _stability(self) -> Assumption:
        remedy = Remedy(summary="Interact the terms with the regime, or fit each one with where.", path=_path("ols"))
        return self._judged("stability", ["chow"], "a break", "One fit blends different relations.", [remedy])

    def _judged(self, name: str, names: list[str], fault: str, harm: str, remedies: list[Remedy]) -> Assumption:
        p_values = {key: float(self.tests[key].p_value) for key in names if key in self.tests}
        p_values = {key: value for key, value in p_values.items() if not np.isnan(value)}
        if not p_values:
            reading = f"This fit allows no valid test for {fault}."
            return Assumption(name=name, status="cannot_tell", reading=reading)
        evidence = "; ".join(f"{_TITLES[key]}: p = {value:.2g}" for key, value in p_values.items())
        if min(p_values.values()) >= 1 - self.spec.level:
            return Assumption(name=name, status="not_rejected", reading=f"No sign of {fault} ({evidence}).")
        reading = f"There are signs of {fault} ({evidence}). {harm}"
        return Assumption(name=name, status="rejected", reading=reading, remedies=remedies)

    def _remedy(self, summary: str, method: str, **changes: Any) -> Remedy:
        fields: dict[str, Any] = {"define": list(self.design.sample.table.definitions) or None}
        fields |= {name: getattr(self.spec, name) for name in (_OLS_FIELDS if method == "ols" else _SAMPLE_FIELDS)}
        fields |= {"cluster": list(as_names(self.spec.cluster)) or None} | changes
        request = {name: value for name, value in fields.items() if value is not None}
        return Remedy(summary=summary, path=_path(method), request=request)

    def _with_squares(self) -> str | None:
        """The formula with the square of each regressor that has more than two values, and no square yet."""
        squares = []
        for parts, values in zip(self.design.encoding.columns, self.design.x, strict=True):
            node = parts[0][0].node if len(parts) == 1 and parts[0][1] is None else None
            if node is None or f"I({label(node)}^2)" in self.design.terms or len(np.unique(values[:1000])) < 3:
                continue
            if isinstance(node, Name):
                squares.append(node.name if node.name.isidentifier() else f"`{node.name}`")
            elif isinstance(node, Call) and node.function != "I" and all(map(str.isidentifier, names_in(node))):
                squares.append(label(node))
        parser, text = Parser(self.spec.formula, formula=True), self.spec.formula
        parser.expression()
        parser.accept("~")
        parser.expression()
        end = parser.token.position - 1
        added = "".join(f" + {square}^2" for square in squares)
        return f"{text[:end].rstrip()}{added} {text[end:]}".strip() if squares else None


def _path(method: str) -> str:
    return f"/v1/regression/{method}"
