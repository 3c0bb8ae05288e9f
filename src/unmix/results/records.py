"""The parts that all fits share, to and from the terms of `unmix.storage.schema`."""

import math
from collections.abc import Callable
from typing import Any

from unmix.data.formulas.recipe import Factor, Recipe
from unmix.inference.spread import INFORMATION, Spread
from unmix.numerics.arrays import Floats
from unmix.results.columns import Columns
from unmix.results.selection import Score
from unmix.results.uncertainty import Keepsake
from unmix.storage.schema import Record


def write_fit(fit: Any, model: Record, model_of_rival: Callable[[Any], Record]) -> Record:
    """Return a fit's record, but for its family, its inputs and what is particular to those."""
    spread, sketch = fit._keepsake.spread, fit._keepsake.sketch
    return model | {
        "rows": {
            "n_samples": fit.n_samples,
            "set_aside": fit.set_aside,
            "streamed": fit.data_is_sample,
        },
        "scores": {"loglik": fit.loglik, "n_parameters": fit.n_parameters},
        "status": fit.status,
        "notes": fit.notes,
        "selection": [vars(score) for score in fit.scores],
        "rivals": [
            model_of_rival(rival) | {"loglik": rival.loglik, "agreement": rival.agreement}
            for rival in fit.alternatives
        ],
        "uncertainty": {"intervals": spread and _write_intervals(spread), "sketch": sketch},
    }


def read_fit(record: Record) -> dict[str, Any]:
    """Return the fields that every fit has, by name."""
    rows, uncertainty = record["rows"], record["uncertainty"]
    spread = _read_intervals(uncertainty["intervals"]) if "intervals" in uncertainty else None
    return record["scores"] | {
        "n_samples": rows["n_samples"],
        "set_aside": rows["set_aside"],
        "data_is_sample": rows.get("streamed", False),
        "status": record["status"],
        "notes": record["notes"],
        "scores": tuple(Score(**candidate) for candidate in record["selection"]),
        "_keepsake": Keepsake(spread, uncertainty["sketch"]),
    }


def check_sizes(fit: Any, *pairs: tuple[Any, Any]) -> None:
    """Refuse a loaded fit if a pair of sizes differ, or its intervals are of other parameters."""
    if spread := fit._keepsake.spread:
        pairs += ((len(spread.se), len(fit._quantities().names)),)
    if any(one != other for one, other in pairs):
        raise ValueError("the parts of the fit differ in size")


def write_model(
    weights: Floats, parameters: Record, degrees_of_freedom: float, background: tuple[float, float]
) -> Record:
    """Return the mixing and the parameters. `background` is a weight and a log-density."""
    mixing: Record = {"weights": weights}
    if background[1] > -math.inf:
        mixing["background"] = {"weight": background[0], "log_density": background[1]}
    if degrees_of_freedom < math.inf:
        parameters = parameters | {"degrees_of_freedom": degrees_of_freedom}
    return {"mixing": mixing, "parameters": parameters}


def read_tails(model: Record) -> tuple[float, float, float]:
    """Return the degrees of freedom, and the background's weight and log-density."""
    background = model["mixing"].get("background", {"weight": 0.0, "log_density": -math.inf})
    freedom = float(model["parameters"].get("degrees_of_freedom", math.inf))
    return freedom, background["weight"], background["log_density"]


def write_input(part: Columns | Recipe, left_out: tuple[int, ...] = ()) -> Record:
    """Return how some columns are taken from new rows."""
    record: Record = {"left_out": left_out or None}
    if isinstance(part, Columns):
        return record | {"columns": vars(part)}
    terms = part.terms and [
        {"multiple": multiple, "factors": map(vars, factors)} for multiple, factors in part.terms
    ]
    return record | {"formula": {"names": part.names, "variables": part.variables, "terms": terms}}


def read_input(record: Record) -> Any:
    """Return the `Columns` or the `Recipe`."""
    if columns := record.get("columns"):
        return Columns(columns["count"], columns.get("names"), columns["used"])
    formula = record["formula"]
    terms = formula.get("terms") and tuple(
        (term["multiple"], tuple(Factor(**factor) for factor in term["factors"]))
        for term in formula["terms"]
    )
    return Recipe(formula["names"], formula["variables"], terms)


def _write_intervals(spread: Spread) -> Record:
    return {
        "method": spread.method,
        "notes": spread.notes,
        "se": spread.se,
        "transformed_se": spread.errors,
        "quantiles": spread.quantiles,
        _joint_key(spread.method): spread.joint,
        "rivals": [{"loglik_gap": gap, "deviations": own} for gap, own in spread.rivals],
    }


def _read_intervals(kept: Record) -> Spread:
    return Spread(
        kept["method"],
        kept["notes"],
        kept["se"],
        kept["transformed_se"],
        kept.get("quantiles"),
        kept.get(_joint_key(kept["method"])),
        tuple((rival["loglik_gap"], rival["deviations"]) for rival in kept["rivals"]),
    )


def _joint_key(method: str) -> str:
    return "covariance_root" if method == INFORMATION else "replicates"
