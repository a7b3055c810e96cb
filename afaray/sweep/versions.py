"""The versions that a sweep's numbers depend on."""

import platform
from importlib.metadata import distributions

_PACKAGES = ("afaray", "torch", "ray", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy")


def installed_versions() -> dict[str, str]:
    found = {name: next((each.version for each in distributions(name=name)), "none") for name in _PACKAGES}
    return {"python": platform.python_version()} | found
