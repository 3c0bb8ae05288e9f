"""Take mixed data apart: `fit` groups, `regress` on hidden laws, `recover` sparse vectors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unmix.version import __version__ as __version__

if TYPE_CHECKING:
    from unmix.data.bins import Bins as Bins
    from unmix.errors import FitWarning as FitWarning
    from unmix.errors import InputError as InputError
    from unmix.examples import example_path as example_path
    from unmix.families.distributions.distribution import Distribution as Distribution
    from unmix.families.distributions.distribution import Parameter as Parameter
    from unmix.families.distributions.distribution import Support as Support
    from unmix.families.registry import register_distribution as register_distribution
    from unmix.mixtures.mixture import Mixture as Mixture
    from unmix.moments.accumulator import MomentAccumulator as MomentAccumulator
    from unmix.queries.command import CommandOracle as CommandOracle
    from unmix.queries.limits import QueryLimits as QueryLimits
    from unmix.queries.mazumdar_pal.two_means import choose_estimator as choose_estimator
    from unmix.queries.mazumdar_pal.two_means import means_by_em as means_by_em
    from unmix.queries.mazumdar_pal.two_means import means_by_moments as means_by_moments
    from unmix.queries.mazumdar_pal.two_means import means_by_quartiles as means_by_quartiles
    from unmix.queries.oracles import SimulatedOracle as SimulatedOracle
    from unmix.results.basis_pursuit import SparseSolution as SparseSolution
    from unmix.results.classes import LatentClassFit as LatentClassFit
    from unmix.results.many import ManyFits as ManyFits
    from unmix.results.mixture import GaussianFit as GaussianFit
    from unmix.results.mixture import MixtureFit as MixtureFit
    from unmix.results.recovery import Recovery as Recovery
    from unmix.results.regression import RegressionFit as RegressionFit
    from unmix.streaming.files import Files as Files
    from unmix.verbs.basis_pursuit import basis_pursuit as basis_pursuit
    from unmix.verbs.compare import compare as compare
    from unmix.verbs.component_test import test_components as test_components
    from unmix.verbs.experiment import Experiment as Experiment
    from unmix.verbs.fit import fit as fit
    from unmix.verbs.fit_many import fit_many as fit_many
    from unmix.verbs.from_density import from_density as from_density
    from unmix.verbs.from_moments import from_moments as from_moments
    from unmix.verbs.load import load as load
    from unmix.verbs.plan_recovery import plan_recovery as plan_recovery
    from unmix.verbs.plan_sample import plan_sample as plan_sample
    from unmix.verbs.recover import recover as recover
    from unmix.verbs.regress import regress as regress

# Names load on first use, so that `import unmix` pays for neither numba nor pandas.
_HOMES = {
    "Bins": "data.bins",
    "CommandOracle": "queries.command",
    "Distribution": "families.distributions.distribution",
    "Experiment": "verbs.experiment",
    "Files": "streaming.files",
    "FitWarning": "errors",
    "GaussianFit": "results.mixture",
    "InputError": "errors",
    "LatentClassFit": "results.classes",
    "ManyFits": "results.many",
    "Mixture": "mixtures.mixture",
    "MixtureFit": "results.mixture",
    "MomentAccumulator": "moments.accumulator",
    "Parameter": "families.distributions.distribution",
    "QueryLimits": "queries.limits",
    "Recovery": "results.recovery",
    "RegressionFit": "results.regression",
    "SimulatedOracle": "queries.oracles",
    "SparseSolution": "results.basis_pursuit",
    "Support": "families.distributions.distribution",
    "basis_pursuit": "verbs.basis_pursuit",
    "choose_estimator": "queries.mazumdar_pal.two_means",
    "compare": "verbs.compare",
    "example_path": "examples",
    "fit": "verbs.fit",
    "fit_many": "verbs.fit_many",
    "from_density": "verbs.from_density",
    "from_moments": "verbs.from_moments",
    "load": "verbs.load",
    "means_by_em": "queries.mazumdar_pal.two_means",
    "means_by_moments": "queries.mazumdar_pal.two_means",
    "means_by_quartiles": "queries.mazumdar_pal.two_means",
    "plan_recovery": "verbs.plan_recovery",
    "plan_sample": "verbs.plan_sample",
    "recover": "verbs.recover",
    "register_distribution": "families.registry",
    "regress": "verbs.regress",
    "test_components": "verbs.component_test",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'unmix' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"unmix.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted(__all__)
