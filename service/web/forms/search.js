// Finding an analysis by what people call it.

import { choicesOf } from "../catalogue.js";

/** Abbreviations, and names from other programs, that the descriptions do not use. */
export const OTHER_NAMES = {
  "causal/did": "diff-in-diff",
  "causal/discontinuity": "rd rdd rdrobust",
  "causal/event-study": "staggered did",
  "causal/experiment": "a/b test, rct, cuped, randomized",
  "causal/synthetic-control": "sdid",
  "causal/treatment-effect": "propensity score, ipw aipw teffects",
  "censored/cox": "survival duration",
  "discrete/conditional-logit": "clogit",
  "discrete/logit": "logistic regression",
  "discrete/multinomial": "mlogit",
  "discrete/negative-binomial": "nbreg",
  "discrete/ordered": "ordinal ologit oprobit",
  "discrete/poisson": "ppml count",
  "likelihood/custom": "maximum likelihood, mle",
  "panel/dynamic": "xtabond",
  "panel/fixed-effects": "xtreg",
  "regression/diagnostics": "chow white breusch durbin vif",
  "regression/ols": "linear regression, reghdfe, newey-west",
  "statistics/binned-scatter": "binscatter",
  "statistics/describe": "summary statistics",
  "time-series/arima": "sarima arimax",
  "time-series/distributed-lag": "ardl",
  "time-series/garch": "volatility arch",
  "time-series/unit-root": "adf kpss stationarity",
};

/** "A/B" is one word, and "regression/ols" two. */
const wordsOf = (text) => text.toLowerCase().replace("a/b", "ab").match(/[\p{L}\d]+/gu) ?? [];

/** Those that have every word: in their names first, then in their description, then among the choices of a field. */
export function matching(analyses, query) {
  const wanted = wordsOf(query);
  function rank({ name, summary, description, schema }) {
    const choices = Object.values(schema.properties).flatMap((field) => choicesOf(field) ?? []);
    const names = wordsOf(`${summary} ${name} ${OTHER_NAMES[name] ?? ""}`);
    const described = [...names, ...wordsOf(description)];
    const isBegunIn = (words) => wanted.every((start) => words.some((word) => word.startsWith(start)));
    // A whole word comes first, so "var" finds the VAR before instrumental variables.
    const isNamed = wanted.every((word) => names.includes(word));
    return [isNamed, ...[names, described, [...described, ...wordsOf(choices.join(" "))]].map(isBegunIn)].indexOf(true);
  }
  return analyses.filter((analysis) => rank(analysis) >= 0).sort((a, b) => rank(a) - rank(b));
}
