"""Put rows and a Gaussian mixture in the form that the engine takes."""

from unmix.families.family import Request
from unmix.families.gaussian.family import Gaussian
from unmix.families.gaussian.fitted import FittedGaussians
from unmix.fitting.standard import Standard


def gaussian_standard(data, outliers="aside"):
    return Standard.of(data, Request(Gaussian(variants=("full",)), None, outliers))


def theta_of(standard, model, mixture):
    return standard.to_theta(model, FittedGaussians.of(mixture))
