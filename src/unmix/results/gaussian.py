"""The result of `unmix.fit`."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from unmix.data.arguments import check_choice, check_probability
from unmix.data.bins import Bins
from unmix.data.observations import Observations, Recording
from unmix.data.points import as_points
from unmix.data.rowwise import rowwise
from unmix.distributions.mixture import Mixture
from unmix.errors import InputError
from unmix.families.gaussian.density import Density
from unmix.fitting.gaussian.request import Held
from unmix.fitting.gaussian.screening import are_far
from unmix.inference.gaussian.cutoffs import tabulate_cutoffs
from unmix.inference.gaussian.modes import find_modes
from unmix.inference.gaussian.simulate import sketch_of, stand_ins
from unmix.inference.gaussian.subjects import gaussian_quantities, gaussian_subject
from unmix.inference.quantities import Quantities
from unmix.inference.simulation import Sketch
from unmix.inference.spread import AUTO, REPLICATES
from unmix.inference.subject import Subject
from unmix.moments.estimate import ESTIMATED
from unmix.moments.methods import Method
from unmix.numerics.arrays import Floats, Ints, Seed
from unmix.results import records
from unmix.results.columns import Columns
from unmix.results.deferred import deferred
from unmix.results.goodness_of_fit import GoodnessOfFit
from unmix.results.selection import Score, selection_table
from unmix.results.summaries import summarise_gaussians
from unmix.results.uncertainty import Keepsake, Uncertain, table_of
from unmix.storage.schema import Record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Alternative:
    """Another maximum of the same model. `agreement` is the adjusted Rand index with the best."""

    mixture: Mixture
    loglik: float = deferred()
    agreement: float = math.nan

    weights = property(lambda self: self.mixture.weights)
    means = property(lambda self: self.mixture.means)
    covariances = property(lambda self: self.mixture.covariances)


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class GaussianFit(Uncertain):
    """A fitted Gaussian mixture, with its components in order of their first mean.

    Attributes
    ----------
    weights, means, covariances : arrays of shapes (k,), (k, d) and (k, d, d)
    mixture : Mixture
        The same, as a distribution.
    covariance : str
        The covariance structure.
    loglik, bic : float
        The log-likelihood is a sum over the rows that were modelled. A lower BIC is better.
    n_samples : float
        Those rows' number, or total weight.
    n_parameters : int
    status : str
        "converged", "not converged", or "boundary" if no admissible maximum was found.
    notes : tuple of str
        Every decision that was made for you.
    set_aside : array of int
        The rows, counted from 0, that were not modelled.
    pile_ups : tuple of float
        Values that were set aside for being held far too often.
    selection : DataFrame
        BIC and ICL of every model that was tried.
    alternatives : tuple of Alternative
        Rival maxima, best first.
    degrees_of_freedom : float
        Infinite, unless ``outliers="heavy"``; `covariances` are then Student t scale matrices.
    background_weight : float
        With ``outliers="background"``, the uniform component's share. `weights` divide the rest.
    """

    mixture: Mixture
    covariance: str
    loglik: float = deferred()
    n_samples: float
    n_parameters: int
    status: str
    columns: Columns
    method: str = "likelihood"
    estimator: Method | None = None  # of a moment method: runs it again on other data
    notes: tuple[str, ...] = ()
    set_aside: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    pile_ups: tuple[float, ...] = ()
    scores: tuple[Score, ...] = ()
    alternatives: tuple[Alternative, ...] = ()
    recording: Recording = field(default_factory=Recording)
    held: Held | None = None
    outliers: str = "aside"
    degrees_of_freedom: float = math.inf
    background_weight: float = 0.0
    background_log_density: float = -math.inf
    trace: tuple[float, ...] = ()
    data: Observations | None = field(default=None, metadata={"saved": False})
    data_is_sample: bool = False  # a weighted one, of rows that were never all in memory
    _keepsake: Keepsake = field(default_factory=Keepsake)

    derived = ("weights", "means", "covariances", "n_components", "bic")

    @property
    def weights(self) -> Floats:
        return self.mixture.weights

    @property
    def means(self) -> Floats:
        return self.mixture.means

    @property
    def covariances(self) -> Floats:
        return self.mixture.covariances

    @property
    def n_components(self) -> int:
        return self.mixture.n_components

    @property
    def bic(self) -> float:
        return self.n_parameters * math.log(self.n_samples) - 2 * self.loglik

    @property
    def selection(self) -> "pd.DataFrame":
        return selection_table(self.scores, "covariance")

    @cached_property
    def density(self) -> Density:
        """The fitted law of the used columns, with its tails and its background."""
        weights = self.weights * (1 - self.background_weight)
        tail, background = self.degrees_of_freedom, self.background_log_density
        return Density(weights, self.means, self.covariances, tail, background)

    @rowwise
    def predict(self, x: Any, *, flag_outliers: bool = False) -> Ints:
        """Return each row's most probable component, using the values that it has.

        A row that the fit would set aside still gets its most probable component. With
        ``flag_outliers=True`` it gets -1, as does a row most likely from a uniform background.
        """
        points, density = self.columns.select(x), self.density
        labels = density.labels(points)
        if flag_outliers:
            far = are_far(density, points)
            labels[far | np.isin(points[:, 0], self.pile_ups) | np.isnan(points).all(axis=1)] = -1
        return labels

    @rowwise
    def predict_proba(self, x: Any) -> Floats:
        """Return each row's probability of each component, of shape (n, k)."""
        return self.density.memberships(self.columns.select(x))

    @rowwise
    def score_samples(self, x: Any) -> Floats:
        """Return each row's log-density."""
        return self.density.log_density(self.columns.select(x))

    def score(self, x: Any) -> float:
        """Return the rows' mean log-density."""
        return float(self.score_samples(x).mean())

    def impute(self, x: Any) -> Floats:
        """Return x with each missing value replaced by its mean, given the rest of its row."""
        points, given = self.columns.select(x), as_points(x, "x")
        filled = self.density.impute(points)
        if given.values.size == filled.size and given.names in (None, self.columns.labels):
            return filled.reshape(np.shape(x))
        by_name = given.names and self.columns.names
        places = [*map(given.names.index, self.columns.labels)] if by_name else self.columns.used  # type: ignore[union-attr]
        whole = given.values.copy()
        whole[:, places] = filled
        return whole

    def sample(self, n_samples: int = 1, rng: Seed = 0, *, return_labels: bool = False) -> Any:
        """Draw from the components, as `Mixture.sample` does."""
        if self.degrees_of_freedom == math.inf:
            return self.mixture.sample(n_samples, rng, return_labels=return_labels)
        generator = np.random.default_rng(rng)
        points, labels = self.mixture.sample(n_samples, generator, return_labels=True)
        centres = self.means[labels].reshape(points.shape)
        shrink = generator.chisquare(self.degrees_of_freedom, n_samples) / self.degrees_of_freedom
        points = centres + ((points - centres).T / np.sqrt(shrink)).T
        return (points, labels) if return_labels else points

    def plot(
        self, kind: str = "fit", *, ax: "Axes | None" = None, columns: Any = None, data: Any = None
    ) -> Any:
        """Draw the "fit" over its data, or the BIC curves of the "selection". Return the axes.

        One column is drawn over a histogram, two with ellipses that hold 95% of each component,
        and more as an array of axes, one for each pair. `columns` chooses them by name or number;
        `data` gives rows to draw, which a loaded fit lacks.
        """
        from unmix.plots.gaussian import plot_gaussian
        from unmix.plots.selection import plot_selection

        if check_choice("kind", kind, ("fit", "selection")) == "selection":
            return plot_selection(self.scores, (self.n_components, self.bic), ax)
        return plot_gaussian(self, ax, columns, data)

    def cutoffs(
        self,
        level: float = 0.95,
        *,
        method: str = AUTO,
        n_replicates: int = REPLICATES,
        rng: Seed = 0,
    ) -> "pd.DataFrame":
        """Return the value that best divides each two neighbouring components of one column.

        The arguments are those of `intervals`. The columns are below and above (the components),
        cutoff, se, lower, upper, and misclassification: the expected share of all values that
        belong to one of the two but lie on the other's side.
        """
        if not self._needs_joint_spread:
            raise InputError(
                f"Cut-offs are for one column, but this fit has {self.mixture.n_features}. "
                "Use predict() to group rows, or fit the column alone."
            )
        level = check_probability("level", level)
        spread = self._spread(method, n_replicates, rng, None)
        columns, notes = tabulate_cutoffs(self._quantities(), spread, level)
        return table_of(columns, spread, level, notes)

    def goodness_of_fit(self, bins: Bins | None = None) -> GoodnessOfFit:
        """Test a fit to bins against their counts. A loaded fit needs to be given them again."""
        return GoodnessOfFit.of(self, bins)

    def modes(self) -> Floats:
        """Return the density's peaks in order, of shape (m,) for one column and else (m, d).

        In one column these are all its peaks; in more, those that lie uphill of a mean.
        """
        modes = find_modes(self.density)
        return modes[:, 0] if self.mixture.n_features == 1 else modes

    @property
    def _caveats(self) -> tuple[str, ...]:
        doubt = (
            f"The estimate's status is {self.status!r}, so the intervals show how the method "
            "varies, and may miss the truth. The default method's allow for that."
        )
        return () if self.estimator is None or self.status == ESTIMATED else (doubt,)

    @property
    def _needs_joint_spread(self) -> bool:
        return self.mixture.n_features == 1

    def _quantities(self) -> Quantities:
        return gaussian_quantities(self)

    def _subject(self) -> Subject:
        if self.data:
            self.data.check_unchanged()
        return gaussian_subject(self, self.data or stand_ins(self, self._keepsake.sketch))

    def _sketch(self) -> Sketch:
        assert self.data is not None
        return sketch_of(self.data)

    def summary(self) -> str:
        return summarise_gaussians(self)

    def _to_record(self) -> Record:
        def model(mixture: Mixture) -> Record:
            return records.write_model(
                mixture.weights,
                {"means": mixture.means, "covariances": mixture.covariances},
                self.degrees_of_freedom,
                (self.background_weight, self.background_log_density),
            )

        options, fixed = {"covariance": self.covariance}, self.held and vars(self.held)
        moments = self.estimator and {
            key: getattr(self.estimator, key) for key in ("n_components", "variance", "form")
        }
        record = records.write_fit(self, model(self.mixture), lambda rival: model(rival.mixture))
        record["family"] = {"name": "gaussian", "options": options, "fixed": fixed}
        record["inputs"] = {"values": records.write_input(self.columns)}
        record["method"] = {"name": self.method, "moments": moments, "trace": self.trace}
        record["rows"].update(
            outliers=self.outliers, pile_ups=self.pile_ups, recording=vars(self.recording)
        )
        return record

    @classmethod
    def _from_record(cls, record: Record) -> Self:
        def mixture(model: Record) -> Mixture:
            parameters = model["parameters"]
            return Mixture(
                model["mixing"]["weights"], parameters["means"], parameters["covariances"]
            )

        family, rows = record["family"], record["rows"]
        method = record.get("method", {"name": "likelihood"})
        freedom, background_weight, background_log_density = records.read_tails(record)
        fit = cls(
            **records.read_fit(record),
            mixture=mixture(record),
            covariance=family["options"]["covariance"],
            held=Held(**family["fixed"]) if "fixed" in family else None,
            degrees_of_freedom=freedom,
            background_weight=background_weight,
            background_log_density=background_log_density,
            columns=records.read_input(record["inputs"]["values"]),
            method=method["name"],
            estimator=Method(method["name"], **method["moments"]) if "moments" in method else None,
            trace=method.get("trace", ()),
            outliers=rows["outliers"],
            pile_ups=rows.get("pile_ups", ()),
            recording=Recording(**rows.get("recording", {})),
            alternatives=tuple(
                Alternative(mixture(rival), rival["loglik"], rival["agreement"])
                for rival in record["rivals"]
            ),
        )
        records.check_sizes(fit, (len(fit.columns.used), fit.mixture.n_features))
        return fit

    def _variables(self) -> tuple[tuple[str, ...], None]:
        """The columns to read from files, if they have names; and that there is no formula."""
        return self.columns.labels if self.columns.names else (), None
