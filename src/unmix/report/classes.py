"""What a journal asks of latent classes: their enumeration, and a check of local independence."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from unmix.report.content import Grid, counted, number, p_text
from unmix.results.classes import LatentClassFit

_PAIRS_LISTED, _LEVELS_TOLD = 10, 3
_HEADINGS = {
    "n_components": ("groups", "d"),
    "n_parameters": ("parameters", "d"),
    "loglik": ("log-likelihood", ",.2f"),
    "aic": ("AIC", ",.1f"),
    "bic": ("BIC", ",.1f"),
    "adjusted_bic": ("adjusted BIC", ",.1f"),
    "entropy": ("entropy", ".3f"),
    "smallest_weight": ("smallest group", ".1%"),
    "p_value": ("bootstrap p", ".2g"),
    "status": ("status", "s"),
}


def enumeration_grid(table: Any) -> Grid:
    shown = {name: own for name, own in _HEADINGS.items() if name in table}
    rows = [
        [
            "\N{EM DASH}"
            if isinstance(row[name], float) and math.isnan(row[name])
            else format(row[name], style)
            for name, (_, style) in shown.items()
        ]
        for row in table.to_dict("records")
    ]
    caption = "Each number of groups, searched in full"
    if count := table.attrs["n_replicates"]:
        caption += f", and tested against one fewer by {count:,} bootstrap replicates"
    return Grid(caption, [heading for heading, _ in shown.values()], rows)


def independence_grid(table: Any) -> Grid:
    rows = [
        [row.first, row.second, number(row.statistic), row.degrees_of_freedom, *map(_p, row[-2:])]
        for row in table[:_PAIRS_LISTED].itertuples()
    ]
    caption = f"Local independence: the most dependent of {counted(len(table), 'pair')} of columns"
    return Grid(caption, ["column", "and", "chi-squared", "df", "p", "adjusted p"], rows)


def _p(p_value: float) -> str:
    if math.isnan(p_value):
        return number(p_value)
    return p_text(p_value).removeprefix("p ").removeprefix("= ")


def marks_of(fit: LatentClassFit, j: int) -> Iterator[str]:
    """Yield a sentence on the answers that most set a class apart from all the rows."""
    marks = []
    for name, table in fit.probabilities.items() if fit.n_components > 1 else ():
        overall = fit.weights @ table.to_numpy()
        own = table.to_numpy()[j]
        level = int(np.argmax(own - overall))
        shares = f"{own[level]:.0%}, against {overall[level]:.0%} of all"
        text = f"{name} = {table.columns[level]} ({shares})"
        marks.append((overall[level] - own[level], text))
    if marks:
        yield f"It stands out by {'; '.join(text for _, text in sorted(marks)[:_LEVELS_TOLD])}."


def odds_grid(table: Any, noun: str) -> Grid:
    rows = [
        [
            row.covariate,
            row.component,
            *map(number, (row.odds_ratio, row.lower, row.upper)),
            _p(row.p_value),
        ]
        for row in table.itertuples()
    ]
    caption = f"Odds ratios against {noun} 0, with {100 * table.attrs['level']:g}% intervals"
    return Grid(caption, ["covariate", noun, "odds ratio", "lower", "upper", "p"], rows)
