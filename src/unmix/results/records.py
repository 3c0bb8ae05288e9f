"""The parts that all fits share, to and from the terms of `unmix.storage.schema`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from unmix.data.columns import Columns
from unmix.data.formulas.recipe import Factor, Recipe
from unmix.data.membership import Membership
from unmix.data.observations import Recording
from unmix.data.relations import Relation
from unmix.families.family import Family, Request
from unmix.families.fitted import FittedModel
from unmix.fitting.scores import Score
from unmix.fitting.solution import Alternative
from unmix.inference.uncertainty import INFORMATION, Uncertainty
from unmix.limits import MAX_PREDICTORS, MAX_TABLE_COLUMNS
from unmix.mixing.fitted import Mixing
from unmix.mixtures.parameters import check_weights
from unmix.moments.methods import Method
from unmix.results.fit import Fit
from unmix.storage.plain import saved_fields
from unmix.storage.schema import Record


def write_fit(fit: Fit, options: Record, inputs: Record) -> Record:
    """Return a fit's record, given its family's options and how it reads new rows."""
    moments = fit.estimator and {
        key: own for key, own in vars(fit.estimator).items() if key != "name"
    }
    kept = fit._kept_uncertainty
    return _write_model(fit.model) | {
        "family": {
            "name": fit.request.family.name,
            "options": options,
            "fixed": dict(fit.request.fixed) or None,
        },
        "inclusion": fit.inclusion,
        "inputs": inputs,
        "separations": fit.separations,
        "rows": {
            "n_samples": fit.n_samples,
            "outliers": fit.outliers,
            "set_aside": fit.set_aside,
            "pile_ups": fit.pile_ups,
            "recording": vars(fit.recording),
            "streamed": fit.data_is_sample,
        },
        "method": {"name": fit.method, "moments": moments, "trace": fit.trace},
        "scores": {
            "loglik": fit.loglik,
            "n_parameters": fit.n_parameters,
            "support_penalty": fit.support_penalty,
        },
        "status": fit.status,
        "notes": fit.notes,
        "selection": [_write_score(score) for score in fit.full_scores],
        "rivals": [
            _write_model(rival.model) | {"loglik": rival.loglik, "agreement": rival.agreement}
            for rival in fit.alternatives
        ],
        "uncertainty": {"intervals": kept and _write_intervals(kept), "sketch": fit._sketch},
    }


def read_fit(record: Record, family: Family) -> dict[str, Any]:
    """Return the fields that every fit has, by name."""
    rows, uncertainty, model = record["rows"], record["uncertainty"], _read_model(record, family)
    method, kept = record.get("method", {"name": "likelihood"}), uncertainty.get("intervals")
    request = Request(
        family,
        (model.n_components,),
        rows["outliers"],
        record["family"].get("fixed", {}),
        unused_covariates=record["inputs"].get("gate", {}).get("left_out", ()),
        owners=model.mixing.owners,
    )
    return record["scores"] | {
        "request": request,
        "model": model,
        "inclusion": record.get("inclusion"),
        "n_samples": rows["n_samples"],
        "set_aside": rows["set_aside"],
        "pile_ups": rows.get("pile_ups", ()),
        "recording": Recording(**rows.get("recording", {})),
        "data_is_sample": rows.get("streamed", False),
        "method": method["name"],
        "estimator": Method(method["name"], **method["moments"]) if "moments" in method else None,
        "trace": method.get("trace", ()),
        "status": record["status"],
        "notes": record["notes"],
        "scores": tuple(Score(**{"family": family.name} | own) for own in record["selection"]),
        "alternatives": tuple(
            Alternative(_read_model(rival, family), rival["loglik"], rival["agreement"])
            for rival in record["rivals"]
        ),
        "_kept_uncertainty": None if kept is None else _read_intervals(kept),
        "_kept_separations": record.get("separations"),
        "_sketch": uncertainty["sketch"],
    }


def check_sizes(fit: Fit, *pairs: tuple[Any, Any]) -> None:
    """Refuse a loaded fit if a pair of sizes differ, or its intervals are of other parameters."""
    if kept := fit._kept_uncertainty:
        pairs += ((len(kept.se), len(fit._quantities.names)),)
    if any(one != other for one, other in pairs):
        raise ValueError("the parts of the fit differ in size")


def _write_score(score: Score) -> Record:
    return {field.name: getattr(score, field.name) for field in saved_fields(score)}


def _write_model(model: FittedModel) -> Record:
    mixing, gate = model.mixing, model.mixing.gate
    saved: Record = {"weights": mixing.weights, "owners": mixing.owners or None}
    if mixing.has_background:
        saved["background"] = {
            "weight": mixing.background_weight,
            "log_density": mixing.background_log_density,
        }
    if gate is not None:
        saved["gate"] = {"intercept": gate[:, -1], "coef": gate[:, :-1]}
    parameters: Record = model.arrays()
    if model.degrees_of_freedom < math.inf:
        parameters["degrees_of_freedom"] = model.degrees_of_freedom
    return {"mixing": saved, "parameters": parameters}


def _read_model(record: Record, family: Family) -> FittedModel:
    saved, parameters = record["mixing"], record["parameters"]
    gate = None
    if "gate" in saved:
        gate = np.column_stack([saved["gate"]["coef"], saved["gate"]["intercept"]])
    background = saved.get("background", {"weight": 0.0, "log_density": -math.inf})
    weights = check_weights(saved["weights"])
    if len(owners := saved.get("owners", ())) not in (0, len(weights)):
        raise ValueError("the labels do not match the components")
    mixing = Mixing(weights, gate, background["weight"], background["log_density"], owners)
    model = family.fitted(mixing, parameters)
    if "degrees_of_freedom" in model.arrays():  # as a distribution's own parameter
        return model
    return replace(model, degrees_of_freedom=float(parameters.get("degrees_of_freedom", math.inf)))


def write_input(part: Columns | Recipe, left_out: tuple[int, ...] = ()) -> Record:
    """Return how some columns are taken from new rows."""
    record: Record = {"left_out": left_out or None}
    if isinstance(part, Columns):
        return record | {
            "columns": vars(part)
            | {"relations": [*map(vars, part.relations)] or None, "levels": part.levels or None}
        }
    terms = part.terms and [
        {"multiple": multiple, "factors": map(vars, factors)} for multiple, factors in part.terms
    ]
    return record | {"formula": {"names": part.names, "variables": part.variables, "terms": terms}}


def read_input(record: Record) -> Any:
    """Return the `Columns` or the `Recipe`."""
    if columns := record.get("columns"):
        if columns["count"] > max(MAX_PREDICTORS, MAX_TABLE_COLUMNS):
            raise ValueError("no fit has so many columns")
        relations = tuple(Relation(**own) for own in columns.get("relations", ()))
        for own in relations:
            sizes = {len(own.terms), len(own.centre), len(own.slopes), len(own.slope_tolerances)}
            if len(sizes) > 1 or not all(
                0 <= c < columns["count"] for c in (own.column, *own.terms)
            ):
                raise ValueError("a relation does not match the fit's columns")
        names, error_names = columns.get("names"), columns.get("error_names")
        levels = columns.get("levels", ())
        return Columns(columns["count"], names, columns["used"], relations, error_names, levels)
    formula = record["formula"]
    terms = formula.get("terms") and tuple(
        (term["multiple"], tuple(Factor(**factor) for factor in term["factors"]))
        for term in formula["terms"]
    )
    return Recipe(formula["names"], formula["variables"], terms)


def write_membership(membership: Membership, unused_covariates: tuple[int, ...]) -> Record:
    """Return the inputs that say how a mixture reads its gate, and what its labels are."""
    gate = membership.gate and write_input(membership.gate, unused_covariates)
    return {"gate": gate, "labels": membership.labels or None}


def read_membership(inputs: Record, mixing: Mixing) -> Membership:
    gate = read_input(inputs["gate"]) if "gate" in inputs else None
    membership = Membership(gate, inputs.get("labels", ()))
    n_covariates = 0 if mixing.gate is None else mixing.gate.shape[1] - 1
    n_labels = max(mixing.owners, default=-1) + 1
    if (len(membership.gate_names), len(membership.labels)) != (n_covariates, n_labels):
        raise ValueError("the gate or the labels do not match the weights")
    return membership


def _write_intervals(uncertainty: Uncertainty) -> Record:
    return {
        "method": uncertainty.method,
        "notes": uncertainty.notes,
        "se": uncertainty.se,
        "transformed_se": uncertainty.errors,
        "quantiles": uncertainty.quantiles,
        _joint_key(uncertainty.method): uncertainty.joint,
        "rivals": [{"loglik_gap": gap, "deviations": own} for gap, own in uncertainty.rivals],
    }


def _read_intervals(kept: Record) -> Uncertainty:
    return Uncertainty(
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
