"""The release, apart from the package's index so that any module may import it."""

__version__ = "0.2.0"
