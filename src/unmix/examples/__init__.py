"""Example data.

``faithful``: eruptions of the Old Faithful geyser, in minutes. Azzalini and Bowman (1990) and
Härdle (1991), as distributed in R's ``datasets`` package.

``penguins``: the island, four measurements and sex of 344 penguins of three species. Gorman,
Williams and Fraser (2014), as distributed in the R package ``palmerpenguins`` (CC0).

``rivers``: the lengths in miles of 141 major rivers of North America. US Geological Survey, as
distributed in R's ``datasets`` package.

``tone``: a musician's tuning of stretched octaves. Cohen (1980), as distributed in the R package
``mixtools``.
"""

from pathlib import Path

from unmix.errors import InputError


def example_path(name: str) -> Path:
    """Return the path of an example CSV file: "faithful", "penguins", "rivers" or "tone"."""
    files = {path.stem: path for path in Path(__file__).parent.glob("*.csv")}
    if name not in files:
        raise InputError(f"There is no example {name!r}. Choose from: {', '.join(sorted(files))}.")
    return files[name]
