"""Linear laws with Gaussian or Student t noise."""
