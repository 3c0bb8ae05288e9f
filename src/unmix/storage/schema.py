"""Version 2 of the saved format, which docs/saved-format.md describes.

A record is a result in these terms: dictionaries of arrays, tuples, numbers and text. An optional
key may be added within a version, if a reader that ignores it still gives right answers.
"""

from typing import Any

from unmix.storage.values import (
    FLAG,
    INTEGER,
    LITERAL,
    NUMBER,
    TEXT,
    Array,
    Entries,
    Expression,
    List,
    Named,
    Object,
    Optional,
    Type,
)

Record = dict[str, Any]

_TEXTS, _NUMBERS, _INTEGERS = List(TEXT), List(NUMBER), List(INTEGER)
_ROW_NUMBERS = Array("rows", int)
_VERDICT: dict[str, Type] = {"status": TEXT, "notes": _TEXTS}


def _model(k: str) -> dict[str, Type]:
    """The keys for a mixture, with its components along the axis named `k`."""
    mixing = Object(
        weights=Array(k),
        background=Optional(Object(weight=NUMBER, log_density=NUMBER)),
        gate=Optional(Object(intercept=Array(k), coef=Array(f"{k} covariates"))),
        owners=Optional(_INTEGERS),
    )
    return {"mixing": mixing, "parameters": Named(Array(f"{k} ..."))}


_FAMILY = Object(
    name=TEXT, options=Optional(Named(LITERAL)), fixed=Optional(Named(Array("components ...")))
)
_FACTOR = Object(
    label=TEXT,
    expression=Expression(),
    levels=Optional(List(LITERAL)),
    coding=Optional(Array("levels columns")),
)
_RELATION = Object(
    column=INTEGER,
    level=NUMBER,
    tolerance=NUMBER,
    terms=_INTEGERS,
    centre=_NUMBERS,
    slopes=_NUMBERS,
    slope_tolerances=_NUMBERS,
)
_INPUT = Object(
    columns=Optional(
        Object(
            count=INTEGER,
            names=Optional(_TEXTS),
            used=_INTEGERS,
            relations=Optional(List(_RELATION)),
            levels=Optional(List(List(LITERAL))),
            error_names=Optional(_TEXTS),
        )
    ),
    formula=Optional(
        Object(
            names=_TEXTS,
            variables=_TEXTS,
            terms=Optional(List(Object(multiple=NUMBER, factors=List(_FACTOR)))),
        )
    ),
    left_out=Optional(_INTEGERS),
)
_RECORDING = Optional(Object(resolution=NUMBER, censored=_NUMBERS, truncated=_NUMBERS))
_ROWS = Object(
    n_samples=NUMBER,
    outliers=TEXT,
    set_aside=_ROW_NUMBERS,
    pile_ups=Optional(_NUMBERS),
    recording=_RECORDING,
    streamed=Optional(FLAG),
)
_METHOD = Object(
    name=TEXT,
    moments=Optional(Object(n_components=INTEGER, variance=Optional(LITERAL), form=TEXT)),
    trace=Optional(_NUMBERS),
)
_CANDIDATE = Object(
    n_components=INTEGER,
    model=TEXT,
    n_parameters=INTEGER,
    loglik=NUMBER,
    bic=NUMBER,
    icl=NUMBER,
    status=TEXT,
    family=Optional(TEXT),
    smallest_weight=Optional(NUMBER),
    entropy=Optional(NUMBER),
)
_INTERVALS = Object(
    method=TEXT,
    notes=_TEXTS,
    se=Array("quantities"),
    transformed_se=Array("quantities"),
    covariance_root=Optional(Array("quantities rank")),
    quantiles=Optional(Array("scores quantities")),
    replicates=Optional(Array("replicates quantities")),
    rivals=List(Object(loglik_gap=NUMBER, deviations=Array("quantities"))),
)
_FIT = Object(
    family=_FAMILY,
    **_model("components"),
    inclusion=Optional(Array("components predictors")),
    separations=Optional(Array("components components")),
    laws=Optional(Object(distribution=TEXT, censored=FLAG, shared=_INTEGERS, random=_INTEGERS)),
    heaps=Optional(Object(values=Array("heaps"), shares=Array("heaps"))),
    leverage=Optional(
        Object(columns=Array("used", int), centre=Array("used"), whitener=Array("terms ..."))
    ),
    inputs=Object(
        formula=Optional(TEXT),
        values=Optional(_INPUT),
        predictors=Optional(_INPUT),
        response=Optional(_INPUT),
        offset=Optional(_INPUT),
        trials=Optional(_INPUT),
        common_trials=Optional(INTEGER),
        subjects=Optional(TEXT),
        gate=Optional(_INPUT),
        typical_errors=Optional(_NUMBERS),
        labels=Optional(List(LITERAL)),
    ),
    rows=_ROWS,
    method=Optional(_METHOD),
    scores=Object(loglik=NUMBER, n_parameters=INTEGER, support_penalty=Optional(NUMBER)),
    **_VERDICT,
    selection=List(_CANDIDATE),
    rivals=List(Object(**_model("rival_components"), loglik=NUMBER, agreement=NUMBER)),
    uncertainty=Object(intervals=Optional(_INTERVALS), sketch=Named(Array("..."))),
)
_MANY_FITS = Object(
    families=Array("series", str),
    options=Entries(INTEGER, Named(LITERAL)),
    mixing=Object(weights=Array("series components")),
    parameters=Named(Array("series components ...")),
    recording=_RECORDING,
    names=List(LITERAL),
    column_names=Optional(_TEXTS),
    n_components=Array("series", int),
    model=Array("series", str),
    n_samples=Array("series"),
    loglik=Array("series"),
    n_parameters=Array("series", int),
    status=Array("series", str),
    evidence=Optional(Array("series")),
    remarks=Entries(INTEGER, Object(notes=_TEXTS, set_aside=_ROW_NUMBERS, pile_ups=_NUMBERS)),
    notes=_TEXTS,
)

KINDS = {
    "fit": _FIT,
    "many-fits": _MANY_FITS,
    "failed-fit": Object(n_components=INTEGER, loglik=NUMBER, bic=NUMBER, **_VERDICT),
    "recovery": Object(
        coef=Array("components features"),
        weights=Array("components"),
        sigma=NUMBER,
        snr=NUMBER,
        n_queries=INTEGER,
        error_bound=NUMBER,
        method=TEXT,
        stages=Entries(TEXT, INTEGER),
        history_replies=Array("history", int),
        history_bounds=Array("history"),
        truth=Optional(Array("true_components features")),
        intercept=Optional(Array("components")),
        intercept_se=Optional(Array("components")),
        inclusion=Optional(Array("components features")),
        slab_mean=Optional(Array("components features")),
        slab_sd=Optional(Array("components features")),
        response=Optional(TEXT),
        undetected_share=Optional(NUMBER),
        feature_names=Optional(_TEXTS),
        **_VERDICT,
    ),
    "recovery-plan": Object(
        batch_sizes=Array("plans", int),
        replies=Array("plans trials", int),
        rounds=Array("plans trials", int),
        errors=Array("plans trials"),
        reached=Array("plans trials", int),
        **_VERDICT,
    ),
    "component-test": Object(
        null=INTEGER,
        alternative=INTEGER,
        statistic=NUMBER,
        n_replicates=INTEGER,
        n_as_large=INTEGER,
        model=TEXT,
        **_VERDICT,
    ),
    "goodness-of-fit": Object(
        edges=Array("edges"),
        observed=Array("cells"),
        expected=Array("cells"),
        degrees_of_freedom=INTEGER,
        **_VERDICT,
    ),
    "comparison": Object(
        crossings=Array("crossings"),
        last_sign=NUMBER,
        first_differing_moment=LITERAL,
        tolerance=NUMBER,
        total_variation=NUMBER,
        **_VERDICT,
    ),
    "sample-plan": Object(
        n_samples=INTEGER,
        level=NUMBER,
        margins=Entries(TEXT, Array("components ...")),
        limiting=TEXT,
        regime=TEXT,
        **_VERDICT,
    ),
    "sparse-solution": Object(
        x=Array("columns"),
        l1_norm=NUMBER,
        residual_norm=NUMBER,
        radius=NUMBER,
        gap=NUMBER,
        dual=Array("rows"),
        **_VERDICT,
    ),
}


def write_record(kind: str, record: Record) -> dict[str, Any]:
    """Return a record as JSON's dictionaries and lists."""
    return {"kind": kind} | KINDS[kind].write(record)


def read_record(node: Any) -> tuple[str, Record]:
    """Return the kind and the record, from JSON whose numbers were all read as floats."""
    kind = Object(kind=TEXT).read(node, "result", {})["kind"]
    if kind not in KINDS:
        raise ValueError(f"this unmix knows no result of the kind {kind[:40]!r}")
    return kind, KINDS[kind].read(node, "result", {})
