"""A module for each loader, which only its own host imports.

For each kind of `Work` that it can do, it has a function of that name, which takes the work and settings and
returns endless batches. `write(work, folder, **settings)` makes its own format, and `versions()` names
its libraries.
"""

from importlib.metadata import version


def versions_of(*distributions: str) -> dict[str, str]:
    return {name: version(name) for name in distributions}
