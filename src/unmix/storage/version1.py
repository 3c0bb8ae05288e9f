"""Bring a file of version 1 up to version 2.

Version 1 wrote Python objects field by field, each with its class's name under the key "$". Those
names are only labels here, so the classes are free to change.
"""

import hashlib
import itertools
import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from unmix.storage.schema import Record, write_record

_FLAT_KINDS = {
    "Comparison": "comparison",
    "ComponentTest": "component-test",
    "FailedFit": "failed-fit",
    "GoodnessOfFit": "goodness-of-fit",
    "Recovery": "recovery",
    "SamplePlan": "sample-plan",
    "SparseSolution": "sparse-solution",
}
_DTYPES = {"str": object, "int32": np.int64, "int64": np.int64}
_MOST_EMPTY_ROWS = 100_000


def migrate(result: Any) -> dict[str, Any]:
    """Return a result's JSON in version 2, given its JSON in version 1."""
    name, old = result["$"], _decode(result)
    if name == "GaussianFit":
        return write_record("fit", _gaussian_fit(old))
    if name == "RegressionFit":
        return write_record("fit", _regression_fit(old))
    if name == "ManyFits":
        return write_record("many-fits", _many_fits(old))
    return write_record(_FLAT_KINDS[name], old)


def _decode(node: Any) -> Any:
    """Return the value that was written, with a dictionary for each object."""
    match node:
        case list(items) | {"$": "list", "items": list(items)}:
            return tuple(map(_decode, items))
        case {"$": "dict", "items": items}:
            return dict(_decode(items))
        case {"$": "float", "value": word}:
            return float(word)
        case {"$": "array", "dtype": dtype, "shape": shape, "values": values}:
            if math.prod(filter(None, shape)) > len(values) + _MOST_EMPTY_ROWS:
                raise ValueError("an array has fewer values than its shape")
            return np.array(values, dtype=_DTYPES.get(dtype, float)).reshape(shape)
        case dict():
            return {key: _decode(value) for key, value in node.items() if key != "$"}
    return node


def _pick(old: Record, *keys: str) -> Record:
    return {key: old[key] for key in keys}


def _model(weights: Any, parameters: Record, freedom: float, owner: Record) -> Record:
    mixing = {"weights": weights}
    if (log_density := owner["background_log_density"]) > -math.inf:
        mixing["background"] = {"weight": owner["background_weight"], "log_density": log_density}
    shared = {"degrees_of_freedom": freedom} if freedom < math.inf else {}
    return {"mixing": mixing, "parameters": parameters | shared}


def _gaussian_fit(old: Record) -> Record:
    def model(mixture: Record) -> Record:  # rivals were kept without a tail or a background
        parameters = _pick(mixture, "means", "covariances")
        return _model(mixture["weights"], parameters, old["degrees_of_freedom"], old)

    moments = old["estimator"] and _pick(old["estimator"], "n_components", "variance", "form")
    return _any_fit(old, _pick(old, "outliers", "pile_ups", "recording")) | {
        "family": {"name": "gaussian", "options": _pick(old, "covariance"), "fixed": old["held"]},
        **model(old["mixture"]),
        "inputs": {"values": _input(old["columns"])},
        "method": {"name": old["method"], "moments": moments, "trace": old["trace"]},
        "scores": _pick(old, "loglik", "n_parameters"),
        "rivals": [
            model(rival["mixture"]) | _pick(rival, "loglik", "agreement")
            for rival in old["alternatives"]
        ],
    }


def _regression_fit(old: Record) -> Record:
    def model(laws: Record) -> Record:
        new = _model(laws["weights"], _pick(laws, "coef", "intercept", "sigma"), laws["tail"], laws)
        if laws["gate_coef"].size:
            new["mixing"]["gate"] = {"intercept": laws["gate_intercept"], "coef": laws["gate_coef"]}
        return new

    request, design = old["request"], old["design"]
    options = _pick(request, "noise", "intercept")
    return _any_fit(old, _pick(request, "outliers")) | {
        "family": {"name": "regression", "options": options, "fixed": request["held"]},
        **model(old["laws"]),
        "inclusion": old["inclusion"],
        "inputs": {
            "formula": design["formula"],
            "predictors": _input(design["predictors"], request["unused"]),
            "response": _input(design["response"]),
            "gate": design["gate"] and _input(design["gate"], request["unused_in_gate"]),
        },
        "scores": _pick(old, "loglik", "n_parameters", "support_penalty"),
        "rivals": [
            model(rival["laws"]) | _pick(rival, "loglik", "agreement")
            for rival in old["alternatives"]
        ],
    }


def _any_fit(old: Record, rows: Record) -> Record:
    spread, sketch = old["_keepsake"]["spread"], old["_keepsake"]["sketch"]
    return _pick(old, "status", "notes") | {
        "rows": rows | _pick(old, "n_samples", "set_aside") | {"streamed": old["data_is_sample"]},
        "selection": old["scores"],
        "uncertainty": {"intervals": spread and _intervals(spread), "sketch": sketch},
    }


def _intervals(spread: Record) -> Record:
    return _pick(spread, "method", "notes", "se", "quantiles") | {
        "transformed_se": spread["errors"],
        "covariance_root" if spread["method"] == "information" else "replicates": spread["joint"],
        "rivals": [{"loglik_gap": gap, "deviations": own} for gap, own in spread["rivals"]],
    }


def _input(old: Record, left_out: tuple[int, ...] = ()) -> Record:
    if "terms" not in old:
        return {"columns": old, "left_out": left_out or None}
    terms = old["terms"] and [{"multiple": m, "factors": factors} for m, factors in old["terms"]]
    return {"formula": old | {"terms": terms}, "left_out": left_out or None}


def _many_fits(old: Record) -> Record:
    by_series = ("names", "n_components", "n_samples", "loglik", "n_parameters", "status")
    return _pick(old, *by_series, "column_names", "remarks", "notes") | {
        "families": np.where(old["status"] == "failed", "", "gaussian").astype(object),
        "options": {},
        "mixing": _pick(old, "weights"),
        "parameters": _pick(old, "means", "covariances"),
        "model": old["covariance"],
    }


# Version 1's checksum tells 1.0 from 1, which jq and JavaScript do not. To check a file that they
# have rewritten, its floats are put back. These fields held integers; the rest held floats, but
# for the user's own values, which may have been either.
_INTEGER_FIELDS = {
    *("alternative", "count", "counts", "first_differing_moment", "n_as_large", "n_components"),
    *("n_parameters", "n_queries", "n_replicates", "null", "remarks", "stages", "unused"),
    *("unused_in_gate", "used", "GoodnessOfFit.degrees_of_freedom", "SamplePlan.n_samples"),
}
_USER_FIELDS = {"expression", "levels", "names"}
_MOST_BYTES_TRIED = 20_000_000


def restore(result: Any, checksum: Any) -> bool:
    """Make a result's numbers what they were when it was saved. Return whether that succeeded."""
    if _hash(text := json.dumps(result, sort_keys=True)) == checksum:
        return True
    unsure = []
    for holder, key, field in _integers([result], ""):
        if field in _USER_FIELDS:
            unsure.append((holder, key, holder[key]))
        elif field not in _INTEGER_FIELDS:
            holder[key] = float(holder[key])
    guesses = (g for n in range(len(unsure) + 1) for g in itertools.combinations(unsure, n))
    for floats in itertools.islice(guesses, 1 + _MOST_BYTES_TRIED // len(text)):
        for holder, key, integer in floats:
            holder[key] = float(integer)
        if _hash(json.dumps(result, sort_keys=True)) == checksum:
            return True
        for holder, key, integer in floats:
            holder[key] = integer
    return False


def _integers(holder: Any, field: str) -> Iterator[tuple[Any, Any, str]]:
    """Yield each integer that may have been a float: its container, its key and its field."""
    kind = holder.get("$") if isinstance(holder, dict) else None
    if kind == "array":
        if holder["dtype"].startswith("float"):
            yield from _integers(holder["values"], "values")
        return
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        own = field if kind in (None, "list", "dict") else str(key)
        own = f"{kind}.{key}" if f"{kind}.{key}" in _INTEGER_FIELDS else own
        if type(holder[key]) is int:
            yield holder, key, own
        elif isinstance(holder[key], dict | list):
            yield from _integers(holder[key], own)


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
