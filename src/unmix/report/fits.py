"""What a report says about a fitted mixture, of distributions or of regressions."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from unmix.data.scale import evenly_spaced
from unmix.fitting.scores import Score
from unmix.plots.canvas import percent
from unmix.report.classes import marks_of
from unmix.report.content import Content, Grid, Picture, counted, number, p_text
from unmix.report.evidence import Evidence
from unmix.report.laws import describe_law, law_facts, law_pictures
from unmix.results.classes import LatentClassFit, describe_dependence
from unmix.results.fit import Fit
from unmix.results.mixture import MixtureFit
from unmix.results.readings import describe_structure
from unmix.results.regression import RegressionFit

_TERMS_TOLD = 4
_MODELS_LISTED = 8
_SURE = 0.9
_ROWS_JUDGED = 100_000


def describe_mixture(fit: MixtureFit, evidence: Evidence) -> Content:
    d, names = fit.mixture.n_features, fit.columns.labels
    unnamed = "the values" if d == 1 else counted(d, "column")
    subject = ", ".join(names) if fit.columns.names and d <= 3 else unnamed
    groups = [
        f"Group {j}{f' ({fit.labels[j]})' if fit.labels else ''} holds {_share(fit, j, evidence)}."
        + "".join(f" {sentence}" for sentence in _centre(fit, j))
        + _central_range(evidence, j)
        for j in range(fit.n_components)
    ]
    caption = (
        "The fitted groups over a histogram of the data. A dashed line marks each cut-off."
        if d == 1
        else "Rows in the colour of their most probable group. Each ellipse holds 95% of a group."
    )
    if fit.data is not None and fit.data.errors is not None:
        caption += " Curves include the stated errors" + (
            ", and ellipses do not." if d > 1 else "."
        )
    picture = Picture(caption, fit.plot)
    if isinstance(fit, LatentClassFit):
        evidence = evidence.with_class_checks(fit)
        caption = f"Each group's profile, with {evidence.level or 'no'} intervals."
        picture = Picture(caption, partial(fit.plot, intervals=evidence.intervals))
    if evidence.independence is not None and not describe_dependence(evidence.independence):
        groups.append("No pair of columns is clearly dependent within the groups.")
    family: Any = fit.request.family
    facts = [("Family", family.title + fit._log_scales), ("Method", fit.method)]
    if family.has_variants:
        facts.insert(1, ("Covariance", _model_name(fit, fit.covariance)))
    return _content(
        fit,
        evidence,
        title=f"{counted(fit.n_components, 'group')} in {subject}",
        groups=[*groups, *_cutoffs(evidence)],
        pictures=[picture],
        facts=[*facts, *_clarity(fit), *_shape(evidence)],
    )


def describe_regression(fit: RegressionFit, evidence: Evidence) -> Content:
    groups = [
        f"Group {j} holds {_share(fit, j, evidence)}. {describe_law(fit, j)}"
        for j in range(fit.n_components)
    ]
    kind = f"{fit._family.response.title} law"
    return _content(
        fit,
        evidence,
        title=f"{counted(fit.n_components, kind)} for {fit.response_name}",
        groups=groups,
        pictures=[*law_pictures(fit, evidence)],
        facts=[*law_facts(fit), *_clarity(fit)],
    )


def _content(
    fit: Fit,
    evidence: Evidence,
    title: str,
    groups: list[str],
    pictures: list[Picture],
    facts: list[tuple[str, str]],
) -> Content:
    overview = [
        ("Status", fit.status),
        (f"{_unit(fit).title()}s", f"{fit.n_samples:,.10g}"),
        ("Rows set aside", f"{len(fit.set_aside):,}"),
        ("Log-likelihood", f"{fit.loglik:,.2f}"),
        ("BIC", f"{fit.bic:,.2f}"),
        *facts,
    ]
    diagnostics = [Grid("The fit", (), overview)]
    ranked = sorted((s for s in fit.scores if math.isfinite(s.bic)), key=lambda score: score.bic)
    if len(ranked) > 1:
        rows = [
            [_score_name(fit, s), s.n_components, f"{s.bic:,.1f}", f"{s.icl:,.1f}", s.status]
            for s in ranked[:_MODELS_LISTED]
        ]
        diagnostics.append(
            Grid("The best models", ["model", "groups", "BIC", "ICL", "status"], rows)
        )
    if len({score.n_components for score in ranked}) > 1:
        pictures.append(Picture("BIC of the models that were tried.", fit._plot_selection))
    return Content(
        title,
        finding=[" ".join(_verdict(fit, evidence)), *groups, *_relations(evidence)],
        estimates=[*_without_intervals(fit, evidence), *evidence.grids()],
        pictures=pictures,
        diagnostics=diagnostics,
        notes=[*fit._all_notes, *evidence.notes],
    )


def _score_name(fit: Fit, score: Score) -> str:
    """Return a model's name, with its family if several were tried."""
    if isinstance(fit, LatentClassFit) and not fit.request.family.has_variants:
        return "latent classes"
    name = _model_name(fit, score.model)
    return f"{score.family}, {name}" if len({own.family for own in fit.scores}) > 1 else name


def _model_name(fit: Fit, name: str) -> str:
    meaning = isinstance(fit, MixtureFit) and describe_structure(name, len(fit.columns.used))
    return f"{name} ({meaning})" if meaning else name


def _verdict(fit: Fit, evidence: Evidence) -> Iterator[str]:
    groups, size = counted(fit.n_components, "group"), counted(fit.n_samples, _unit(fit))
    verdict = evidence.verdict or fit.verdict()
    was_open = not math.isnan(verdict.lead)
    yield f"The {size} {'are best described by' if was_open else 'were fitted with'} {groups}."
    yield from filter(None, [fit._shape])
    yield from [str(verdict)] if was_open else verdict.doubts
    if test := evidence.test:
        yield f"Testing {test.null} against {test.alternative} groups gives {p_text(test.p_value)}."


def _share(fit: Fit, j: int, evidence: Evidence) -> str:
    share = f"{percent(fit.weights[j])} of them"
    if evidence.intervals is not None and fit.n_components > 1:
        table = evidence.intervals
        for row in table[(table.component == j) & (table.parameter == "weight")].itertuples():
            share += f" ({evidence.level} interval: {percent(row.lower)} to {percent(row.upper)})"
    return share


def _centre(fit: MixtureFit, j: int) -> Iterator[str]:
    means, sds = fit.means[j], fit.model.widths[j]
    names = fit.numeric_columns if isinstance(fit, LatentClassFit) else fit.columns.labels
    if isinstance(fit, LatentClassFit):
        yield from marks_of(fit, j)
    if len(means) == fit.mixture.n_features == 1:
        spread = "standard deviation" if math.isinf(fit.degrees_of_freedom) else "scale"
        mean, sd = (
            number(value, max(sds[0], fit.model.finest_sd(0)) / 4) for value in (means[0], sds[0])
        )
        yield f"Its mean is {mean}, and its {spread} {sd}."
    elif 0 < len(means) <= _TERMS_TOLD:
        parts = zip(names, means, sds, strict=True)
        listed = "; ".join(f"{name}: {number(mean, sd / 4)}" for name, mean, sd in parts)
        yield f"Its means are {listed}."


def _central_range(evidence: Evidence, j: int) -> str:
    table = evidence.quantiles
    if table is None or len(table := table[table.component == j].sort_values("quantile")) != 2:
        return ""
    low, high = (number(row.estimate, row.se) for row in table.itertuples())
    return f" {100 * np.ptp(table['quantile']):g}% of it lies between {low} and {high}."


def _cutoffs(evidence: Evidence) -> Iterator[str]:
    if evidence.cutoffs is not None:
        for row in evidence.cutoffs.itertuples():
            cutoff, lower, upper = (number(v, row.se) for v in (row.cutoff, row.lower, row.upper))
            yield (
                f"The best cut-off between groups {row.below} and {row.above} is {cutoff} ({lower} "
                f"to {upper}). It is expected to misplace {percent(row.misclassification)} of all "
                "values."
            )


def _relations(evidence: Evidence) -> Iterator[str]:
    for name, table in (evidence.relations or {}).items():
        differs = table.attrs["p_value"] < 1 - table.attrs["level"]
        verdict = "The groups differ" if differs else "There is no evidence that the groups differ"
        yield f"{verdict} in {name} ({p_text(table.attrs['p_value'])})."


def _unit(fit: Fit) -> str:
    return "subject" if isinstance(fit, RegressionFit) and fit.has_subjects else "observation"


def _clarity(fit: Fit) -> Iterator[tuple[str, str]]:
    if fit.data is not None and fit.n_components > 1:
        seen = fit.data.take(evenly_spaced(len(fit.data), _ROWS_JUDGED))
        sure = np.average(fit.model.memberships(seen).max(axis=1) >= _SURE, weights=seen.weights)
        yield f"{_unit(fit).title()}s at least {_SURE:.0%} sure of their group", f"{sure:.0%}"


def _shape(evidence: Evidence) -> Iterator[tuple[str, str]]:
    if evidence.modes is not None:
        yield "Peaks of the density", "; ".join(map(number, evidence.modes))
    if evidence.goodness_of_fit:
        yield (
            "Fit to the bins (a small p means a poor fit)",
            p_text(evidence.goodness_of_fit.p_value),
        )


def _without_intervals(fit: Fit, evidence: Evidence) -> list[Grid]:
    if evidence.intervals is not None:
        return []
    table = fit.parameters
    table = table[(table.component >= 0) & ~table.parameter.str.startswith("correlation[")]
    wide = table.pivot_table("estimate", "parameter", "component", sort=False)
    rows = [[name, *map(number, values)] for name, values in wide.iterrows()]
    return [Grid("Estimates", (), [["group", *range(fit.n_components)], *rows])]
