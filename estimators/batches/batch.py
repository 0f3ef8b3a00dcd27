"""A batch as units of work, and putting their harvests together."""

import itertools
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, get_args

import numpy as np

from estimators.arrays import Ints
from estimators.batches.fitting import Fitter, Unit
from estimators.batches.pieces import Harvest, Objects, Piece, joined_pieces, objects
from estimators.batches.reading import MAIN, Reader
from estimators.batches.remarks import failure_notes, lone_test_notes, reference_notes
from estimators.batches.results import FITS, BatchResult
from estimators.batches.schedule import Schedule, check_fits
from estimators.batches.split import Divided, Split
from estimators.batches.variants import Variant, Variants
from estimators.batches.windows import Rolling, check_rolling
from estimators.core.inference.adjust import Adjustment, adjusted_p_values
from estimators.core.spec import check_choice
from estimators.data.subtables import strings_in
from estimators.data.table import Data, Table, as_table
from estimators.errors import EstimandError, InvalidRequest, UnknownColumn, listing, suggestion
from estimators.formula.syntax import Names, as_names, squeezed
from estimators.runtime.budget import check_deadline
from estimators.runtime.units import loader_of, run_all

MOST_FITS = 2_000_000
_FIT_COLUMNS = ("nobs", "notes", "error.code", "error.detail")


def batch(
    function: Callable[..., Any],
    data: Data | None = None,
    /,
    *,
    split: Names = (),
    vary: Mapping[str, Sequence[Any]] | None = None,
    rolling: Rolling | None = None,
    terms: Names | None = None,
    parts: Names | None = None,
    adjust: Adjustment = "none",
    store: bool = False,
    predict: Data | None = None,
    future: Data | None = None,
    **options: Any,
) -> BatchResult:
    """Any estimator with its `options`, for each group of `split`, combination of `vary` and window of `rolling`.

    `terms` keeps those terms' rows of the `parts`, and `adjust` adds p-values that allow for the number of fits. With
    `store`, the result's `models` has each fit's.
    """
    work = Batch(
        Variants(vary or {}, options | {"terms": terms}, lambda fields: (function, without_none(fields))),
        None if data is None else as_table(data),
        None if predict is None else as_table(predict),
        future=None if future is None else as_table(future),
        split=as_names(split),
        rolling=rolling,
        parts=None if parts is None else as_names(parts),
        adjust=adjust,
        export=_model_of if store else None,
    )
    return work.combine(run_all(work, loader_of(function)))


def without_none(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _model_of(result: Any, _: Variant) -> Any:
    return result.model


class Batch:
    """Its items are its fits, in the order in which they run. `seed` is for a bootstrap that has none of its own."""

    def __init__(
        self,
        variants: Variants,
        table: Table | None,
        new: Table | None = None,
        *,
        future: Table | None = None,
        split: Sequence[str] = (),
        rolling: Rolling | None = None,
        parts: Sequence[str] | None = None,
        adjust: Adjustment = "none",
        export: Callable[[Any, Variant], Any] | None = None,
        seed: int | None = None,
        most_fits: int = MOST_FITS,
    ) -> None:
        check_choice("adjust", adjust, get_args(Adjustment))
        check_fits(variants.count, most_fits)
        if rolling is not None:
            check_rolling(rolling)
        if table is None and (split or rolling is not None):
            raise InvalidRequest("split and rolling pick rows. Send them in data.", field="data")
        self._variants = variants
        self._adjust = adjust
        self._seed = secrets.randbelow(2**32) if seed is None else seed
        self._variant = lru_cache(maxsize=64)(self._seeded)
        if variants.count == 1 and isinstance(only := self._variant(0), EstimandError):
            raise only
        self._split = Split(table, split) if table is not None and split else None
        data, new_rows, ahead = (None if own is None else Divided.whole(own) for own in (table, new, future))
        if self._split is not None:
            data = self._split.rows
            new_rows = None if new is None else self._split.divide(new, "predict")
            ahead = None if future is None else self._split.divide(future, "future")
        self._key_names = [
            *(self._split.keys if self._split else ()),
            *variants.names,
            *(("start", "end") if rolling else ()),
        ]
        self._refuse_clash([name for place, name in enumerate(self._key_names) if name in self._key_names[:place]])
        self._refuse_clash([*_FIT_COLUMNS, *(["model"] if export else [])])
        self._parts = [path for path in dict.fromkeys(parts or ()) if path not in (FITS, "notes")] or [MAIN]
        reader = Reader(self._parts, tuple(self._split.keys) if self._split else (), export)
        self._fitter = Fitter(data, new_rows, rolling, reader, ahead)
        self._schedule = Schedule.of(self._fitter, variants, most_fits)
        self.total = len(self._schedule.groups)

    def cut(self, start: int, count: int) -> int:
        cuts = self._schedule.cuts
        first, wanted = np.searchsorted(cuts, [start, start + count], side="right")
        return int(cuts[max(first, wanted - 1)])

    def rows(self, start: int, stop: int) -> int:
        return int(self._schedule.sizes[self._schedule.order[start:stop]].sum())

    def run(self, start: int, stop: int) -> Harvest:
        return self._checked(self._fitter.run(self._units(start, stop)))

    def portable(self, start: int, stop: int, every_column: bool) -> Callable[[], Harvest]:
        units = self._units(start, stop)
        requests = {id(unit.variant): unit.variant.arguments for unit in units if isinstance(unit.variant, Variant)}
        groups = self._schedule.groups[self._schedule.order[start:stop]]
        return partial(self._fitter.only(groups, None if every_column else list(requests.values())).run, units)

    def combine(self, harvests: Iterable[Harvest]) -> BatchResult:
        """Of runs that cover the batch, in order."""
        harvest = Harvest()
        for own in harvests:
            check_deadline()
            harvest.add(self._checked(own))
        errors = self._by_fit(harvest.errors, None)
        if not harvest.nobs:
            raise errors[0].raised()
        self._require_what_was_asked(harvest, errors)
        nobs = np.full(self.total, np.nan)
        for fits, counts in harvest.nobs:
            nobs[fits] = counts
        paths = sorted(harvest.parts, key=lambda path: self._parts.index(path) if path in self._parts else -1)
        parts = {path: self._finished(harvest.parts.pop(path), harvest.one_family) for path in paths}
        if self._adjust != "none" and all(piece.families is None for piece in parts.values()):
            raise InvalidRequest(
                f"adjust needs p-values, and {listing(parts)} has none. Name a part that has, in parts.", field="adjust"
            )
        notes = [*(self._split.notes if self._split else ()), *failure_notes(errors), *reference_notes(harvest)]
        if self._adjust != "none" and self._variants.count > 1 and not harvest.one_family:
            notes += lone_test_notes(parts.values())
        models = [(np.array([fit]), model) for fit, model in harvest.models]
        return BatchResult(
            keys=self.keys(),
            nobs=nobs,
            fit_notes=self._by_fit(harvest.notes, ()),
            errors=errors,
            models=self._by_fit(models, None) if models else None,
            parts=parts,
            notes=notes,
            seed=self._seed if self._draws_a_seed else None,
        )

    def keys(self) -> dict[str, Any]:
        schedule = self._schedule
        groups = {name: key.take(schedule.groups) for name, key in self._split.keys.items()} if self._split else {}
        return groups | self._variants.keys(schedule.variants) | dict(schedule.bounds)

    @property
    def _draws_a_seed(self) -> bool:
        bootstrap = self._variants.fields.get("bootstrap")
        return bootstrap is not None and not (isinstance(bootstrap, Mapping) and bootstrap.get("seed") is not None)

    def _seeded(self, number: int) -> Variant | EstimandError:
        variant = self._variants.at(number)
        if isinstance(variant, EstimandError) or variant.arguments.get("bootstrap") is None:
            return variant
        bootstrap = {"seed": self._seed} | variant.arguments["bootstrap"]
        return replace(variant, arguments={**variant.arguments, "bootstrap": bootstrap})

    def _units(self, start: int, stop: int) -> list[Unit]:
        schedule = self._schedule
        first, last = np.searchsorted(schedule.cuts, [start, stop])
        runs = (schedule.order[low:high] for low, high in itertools.pairwise(schedule.cuts[first : last + 1].tolist()))
        return [
            Unit(self._variant(int(schedule.variants[fits[0]])), fits, schedule.groups[fits], schedule.windows[fits])
            for fits in runs
        ]

    def _checked(self, harvest: Harvest) -> Harvest:
        for pieces in harvest.parts.values():
            self._refuse_clash([*pieces[0].columns, "adjusted_p_value"])
            if "key" in pieces[0].columns:
                raise InvalidRequest("A batch's rows have their own 'key'. Rename that column.", field="keep")
        return harvest

    def _refuse_clash(self, names: Collection[str]) -> None:
        for name in (name for name in self._key_names if name in names):
            raise InvalidRequest(
                f"'{name[:80]}' would name two columns of the answer. Rename your column, or the name in vary.",
                field="vary" if name in self._variants.names else "split",
            )

    def _require_what_was_asked(self, harvest: Harvest, errors: Objects) -> None:
        for path, message in harvest.lacking.items():
            if path not in harvest.parts:
                # Every group that had rows to predict at has then failed.
                cause = next((error for error in errors if error and error.field == "predict"), None)
                raise InvalidRequest(message, field="parts") if cause is None else cause.raised()
        for term in strings_in(self._variants.fields.get("terms")):
            # A placeholder that stands alone may be for a list of terms.
            alone = term[1:-1] in self._variants.names and harvest.terms_found
            if not (alone or harvest.terms_found.keys() & {term, squeezed(term)}):
                mend = suggestion(term, harvest.terms_seen) if harvest.terms_seen else "These parts have no terms."
                raise UnknownColumn(f"No fit has the term '{term[:80]}'. {mend}", field="terms")

    def _by_fit(self, shared: Iterable[tuple[Ints, Any]], default: Any) -> Objects:
        cells = objects([default] * self.total)
        for fits, value in shared:
            cells[fits] = objects([value])
        return cells

    def _finished(self, pieces: Sequence[Piece], one_family: bool) -> Piece:
        piece = joined_pieces(pieces)
        order = np.argsort(piece.fits, kind="stable")
        columns = {name: column.take(order) for name, column in piece.columns.items()}
        families = None if piece.families is None else piece.families[order]
        if families is not None and self._adjust != "none":
            p_values = np.asarray(columns["p_value"], dtype=np.float64)
            together = np.zeros(len(families)) if one_family else families
            columns["adjusted_p_value"] = adjusted_p_values(p_values, together, self._adjust)
        return Piece(piece.fits[order], columns, families)
