"""Remarks that travel with a result."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, SupportsInt, TypeAlias

NoteCode: TypeAlias = Literal[
    "absorbed_regressor",
    "always_treated",
    "anderson_rubin_omitted",
    "autocorrelated_series",
    "boundary_estimate",
    "cells_omitted",
    "classical_tests",
    "classical_with_sampling_weights",
    "collinear",
    "column_hidden",
    "columns_skipped",
    "common_factor",
    "constant_groups_dropped",
    "covariance_repaired",
    "date_as_number",
    "degenerate_inference",
    "density_untested",
    "discrete_outcome",
    "dynamic_panel_bias",
    "dynamics_in_levels",
    "earlier_base_period",
    "effect_errors_omitted",
    "effects_not_unique",
    "empty_bins",
    "endogenous_term",
    "extreme_quantile",
    "failed_draws",
    "failed_fits",
    "failed_replications",
    "few_clusters",
    "few_placebos",
    "few_treated_clusters",
    "fitted_values_clipped",
    "forecast_omitted",
    "full_leverage",
    "full_rank",
    "heterogeneous_effects",
    "heteroskedastic_outcome",
    "higher_maximum",
    "holes",
    "holes_filtered",
    "ill_conditioned",
    "incidental_parameters",
    "influence_omitted",
    "invalid_rows",
    "lag_weights_change_sign",
    "lagged_outcome",
    "lags_at_limit",
    "lags_within_where",
    "leads_omitted",
    "limit_not_reached",
    "many_instruments",
    "many_leads",
    "margin_errors_omitted",
    "margin_ignores_jump",
    "mass_points",
    "negative_durations",
    "negative_variance",
    "no_cointegration",
    "no_error_correction",
    "no_exclusion",
    "no_p_value",
    "no_such_level",
    "no_variation",
    "not_a_forecast",
    "not_adjusted",
    "not_estimable",
    "not_invertible",
    "not_unique",
    "one_choice_assumed",
    "one_period",
    "perfect_fit",
    "poor_overlap",
    "pre_trends_untested",
    "prediction_errors_omitted",
    "quantiles_cross",
    "reduced_form_omitted",
    "references_differ",
    "repeated_periods",
    "row_order",
    "rows_dropped",
    "sample_ratio_mismatch",
    "separated_dropped",
    "shared_variable",
    "similar_labels",
    "simultaneity_bias",
    "singletons_dropped",
    "slow_adjustment",
    "small_arms",
    "small_cohorts",
    "tests_clustered",
    "tests_omitted",
    "trading_days",
    "treated_after_sample",
    "treatment_varies",
    "unbalanced_panel",
    "unbounded_interval",
    "uncertain_start",
    "uncentred_r_squared",
    "undefined_moments",
    "unstable_process",
    "unused_endogenous",
    "wald_only",
    "weak_instruments",
    "weights_repeat_rows",
    "white_omitted",
    "wide_cutoff",
    "zero_groups_dropped",
    "zero_residuals",
]


@dataclass(frozen=True, slots=True)
class Note:
    """Something the reader of a result should know. The code is stable; the message is for people."""

    code: NoteCode
    message: str


PERFECT_FIT = Note("perfect_fit", "The model fits the outcome exactly, so errors and tests are null.")


def appended(notes: Iterable[Note]) -> str:
    """The messages, each after a space, for an error that they may explain."""
    return "".join(f" {note.message}" for note in notes)


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}" + ("" if int(count) == 1 else "s")
