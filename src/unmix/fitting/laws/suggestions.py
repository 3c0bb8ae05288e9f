"""The changes to a model that its residuals call for, found by score tests."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from unmix.advice import spell
from unmix.data.formulas.terms import Term
from unmix.data.observations import Observations
from unmix.data.specification import INTERCEPT
from unmix.data.subjects import totals_by
from unmix.families.regression.general.response import IDENTITY
from unmix.families.regression.general.responses import RESPONSES
from unmix.fitting.laws.changes import Changed, OfPredictors
from unmix.numerics.arrays import Floats
from unmix.numerics.least_squares import weighted_least_squares

_MOST_TERMS, _MOST_COLUMNS = 15, 24  # that are tried, and that one change may add
_NOTICEABLE = 2.0  # standard errors of a skewness or a kurtosis
_LEVELS_OF_A_CURVE = 3
_SCALE_STEPS = 12


class Block(NamedTuple):
    """Columns that could be added, to the laws or to the logarithm of their noise."""

    word: str
    columns: OfPredictors


@dataclass(frozen=True)
class Residuals:
    rows: Observations
    standardised: Floats  # (n, k): from each law, in its noise's sds
    weights: Floats  # (n, k): each row's, times its responsibility
    fitted: Floats  # (p,): the slopes of the laws' average
    price: float  # of a parameter, in BIC


def suggestions(model: Changed, found: Residuals, terms: Sequence[Term]) -> Iterator[Changed]:
    """Yield the model with each change that may be worth its parameters."""
    x = found.rows.x
    terms = [own for own in terms if x[:, own.columns].std(axis=0).any()]
    sizes = [-(x[:, own.columns] @ found.fitted[[*own.columns]]).std() for own in terms]
    terms = [terms[place] for place in sorted(np.argsort(sizes)[:_MOST_TERMS])]
    for blocks in ([*_curves(x, terms)], [*_interactions(x, terms)]):
        if block := _best_for_the_mean(model, found, blocks):
            yield model.changed(block.word, len(blocks), added=(*model.added, block.columns))
    if model.family.response.link == IDENTITY and model.log_scale is None:
        yield from _uneven_noise(model, found, terms)
    if model.family.distribution == "gaussian" and not model.family.is_censored:
        yield from _random_effects(model, found, terms)
        yield from _other_families(model, found) if not model.family.random else ()


def _curves(x: Floats, terms: Sequence[Term]) -> Iterator[Block]:
    for term in terms:
        column, name = term.columns[0], term.label
        if (
            len(term.columns) == 1
            and (levels := len(np.unique(x[:, column]))) >= _LEVELS_OF_A_CURVE
        ):
            knots = np.quantile(x[:, column], [0.25, 0.5, 0.75])
            for size, example in (
                (1, f"I({name}**2)"),
                (2, f"bs({name})"),
                (5, f"bs({name}, df=6)"),
            ):
                if size + 2 <= levels:
                    columns = partial(_spline, column, knots, size)
                    yield Block(f"a curve in {name}, such as {example}", columns)


def _spline(column: int, knots: Floats, size: int, x: Floats) -> Floats:
    """Return the first columns of a cubic spline's basis, after the constant and the line."""
    centred = x[:, column] - knots[1]
    cubics = (x[:, column, None] - knots).clip(0) ** 3
    return np.column_stack([centred**2, centred**3, cubics])[:, :size]


def _interactions(x: Floats, terms: Sequence[Term]) -> Iterator[Block]:
    centre = x.mean(axis=0)

    def products(one: Term, other: Term, x: Floats) -> Floats:
        left, right = (x[:, own.columns] - centre[[*own.columns]] for own in (one, other))
        return (left[:, :, None] * right[:, None]).reshape(len(x), -1)

    for one, other in itertools.combinations(terms, 2):
        if len(one.columns) * len(other.columns) <= _MOST_COLUMNS:
            yield Block(f"the interaction {one.label}:{other.label}", partial(products, one, other))


def _best_for_the_mean(model: Changed, found: Residuals, blocks: list[Block]) -> Block | None:
    x, k = found.rows.x, found.weights.shape[1]
    blocks = [block for block in blocks if block.word not in model.words]
    if not blocks:
        return None
    design = model.design(x)
    design = np.column_stack([design - design.mean(axis=0), np.ones(len(x))])
    columns = [block.columns(x) for block in blocks]
    falls = sum(
        _falls(design, columns, residuals, weights)
        for residuals, weights in zip(found.standardised.T, found.weights.T, strict=True)
    )
    # Responsibilities follow the present laws, so a score test understates the gain.
    gains = falls - 0.5 * found.price * k * np.array([own.shape[1] for own in columns])
    sure_gains = 2 * gains - falls
    return blocks[sure_gains.argmax()] if gains.max() > 0 else None


def _falls(design: Floats, blocks: list[Floats], residuals: Floats, weights: Floats) -> Floats:
    """Return by how much each block would lower the weighted squares, beside the design."""
    roots = np.sqrt(weights)[:, None]
    basis, added = _basis(design * roots), np.hstack(blocks) * roots
    added /= np.linalg.norm(added, axis=0) + 1e-300
    added -= basis @ (basis.T @ added)
    scores, falls, stop = added.T @ (residuals * roots[:, 0]), [], 0
    for block in blocks:
        own = slice(stop, stop := stop + block.shape[1])
        gram = added[:, own].T @ added[:, own] + 1e-9 * np.eye(block.shape[1])
        falls.append(scores[own] @ np.linalg.solve(gram, scores[own]))
    return np.array(falls)


def _basis(design: Floats) -> Floats:
    design = design / (np.linalg.norm(design, axis=0) + 1e-300)
    sizes, axes = np.linalg.eigh(design.T @ design)
    return design @ (axes[:, sizes > 1e-10] / np.sqrt(sizes[sizes > 1e-10]))


def _uneven_noise(model: Changed, found: Residuals, terms: Sequence[Term]) -> Iterator[Changed]:
    x, weights = found.rows.x, found.weights.sum(axis=1)
    squares = (found.weights * found.standardised**2).sum(axis=1) / (weights + 1e-300)
    sources = [(term.label, np.eye(x.shape[1])[:, term.columns]) for term in terms]
    sources = [own for own in sources if own[1].shape[1] <= _MOST_COLUMNS]
    sources += [("the mean", found.fitted[:, None])] if len(terms) > 1 else []
    blocks = [
        Block(f"noise whose size changes with {name}", partial(_powers, mix, x.mean(axis=0), power))
        for name, mix in sources
        for power in ((1, 2) if mix.shape[1] == 1 else (1,))
    ]
    if not blocks:
        return
    columns, ones = [block.columns(x) for block in blocks], np.ones((len(x), 1))
    gains = 0.5 * _falls(ones, columns, squares / np.average(squares, weights=weights), weights)
    gains -= found.price * np.array([own.shape[1] for own in columns])
    if gains.max() > -0.5 * found.price:
        # The test is weak for a bend, so the best source is tried in each of its forms.
        for block in (own for own in blocks if own.word == blocks[gains.argmax()].word):
            log_scale, size = _fit_scale(block.columns, x, squares, weights)
            yield model.changed(block.word, len(sources), log_scale=log_scale, n_outside=size)


def _powers(mix: Floats, centre: Floats, power: int, x: Floats) -> Floats:
    return np.hstack([((x - centre) @ mix) ** own for own in range(1, power + 1)])


def _fit_scale(
    columns: OfPredictors, x: Floats, squares: Floats, weights: Floats
) -> tuple[OfPredictors, int]:
    """Return the log of the noise's scale, by a gamma regression of the squares; and its size."""
    own = columns(x)
    centre, spread = own.mean(axis=0), own.std(axis=0) + 1e-300
    design = np.column_stack([(own - centre) / spread, np.ones(len(x))])
    line = np.zeros(design.shape[1])
    for _ in range(_SCALE_STEPS):
        step = weighted_least_squares(design, squares * np.exp(-design @ line) - 1, weights)
        line += step / max(1.0, np.abs(design @ step).max() / 2)
    logs = design[:, :-1] @ line[:-1]

    def log_scale(x: Floats) -> Floats:
        return 0.5 * ((columns(x) - centre) / spread @ line[:-1]).clip(logs.min(), logs.max())

    return log_scale, own.shape[1]


def _random_effects(model: Changed, found: Residuals, terms: Sequence[Term]) -> Iterator[Changed]:
    """Yield a random intercept; or after one, the slope in which subjects seem most to differ."""
    random, owners, x = model.family.random, found.rows.subjects, found.rows.x
    if owners is None:
        return
    if INTERCEPT not in random:
        word = f"a level of its own for each subject ({spell(random='~ 1')})"
        yield model.with_family(word, random=(INTERCEPT, *random))
        return
    residuals = (found.weights * found.standardised).sum(axis=1)
    count, sizes, excess = owners.max() + 1, np.bincount(owners), {}
    for term in (own for own in terms if len(own.columns) == 1 and own.columns[0] not in random):
        column = x[:, term.columns[0]]
        within = column - (totals_by(owners, count, column) / sizes)[owners]
        if within.std() > 1e-6 * column.std():
            scores = totals_by(owners, count, within * residuals)
            excess[term] = scores @ scores / (within @ within)
    if excess:
        term = max(excess, key=excess.__getitem__)
        word = f"a slope in {term.label} for each subject ({spell(random=f'~ {term.label}')})"
        yield model.with_family(word, random=(*random, *term.columns))


def _other_families(model: Changed, found: Residuals) -> Iterator[Changed]:
    weights, rows = found.weights / found.weights.sum(), found.rows
    scaled = found.standardised / np.sqrt((weights * found.standardised**2).sum() + 1e-300)
    n = found.weights.sum()
    is_skewed = abs((weights * scaled**3).sum()) > _NOTICEABLE * np.sqrt(6 / n)
    excess = ((weights * scaled**4).sum() - 3) / np.sqrt(24 / n)
    is_heavy = excess > _NOTICEABLE
    wanted: dict[str, Any] = {
        "t": ("heavy-tailed noise", is_heavy),
        "skew-normal": ("skewed noise", is_skewed),
        "skew-t": ("skewed, heavy-tailed noise", is_skewed and is_heavy),
        "flat-topped": ("nearly uniform noise", excess < -_NOTICEABLE),
    }
    if model.log_scale is None and rows.offsets is None:
        is_uneven = is_skewed or is_heavy
        wanted["poisson"] = "a response of counts", True
        wanted["negative-binomial"] = "a response of counts", True
        wanted["gamma"] = "noise in proportion to the mean", is_uneven
    for name, (word, is_suggested) in wanted.items():
        if is_suggested and RESPONSES[name].support.contains(rows.y).all():
            yield model.with_family(f"{word} ({spell(family=name)})", distribution=name)
