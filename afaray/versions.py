"""The versions that a sweep's numbers depend on. A node answers from here without importing torch."""

import hashlib
import platform
from functools import cache
from importlib.metadata import distributions
from pathlib import Path

PACKAGE_FOLDER = Path(__file__).parent
_PACKAGES = ("afaray", "torch", "ray", "numpy", "pandas", "pyarrow", "scikit-learn", "scipy", "lightgbm")


def installed_versions() -> dict[str, str]:
    found = {name: next((each.version for each in distributions(name=name)), "none") for name in _PACKAGES}
    return {"python": platform.python_version()} | found


@cache
def shared_versions() -> dict[str, str]:
    """What all nodes must agree on. Builds of a release may differ, as those of torch do with and without a GPU."""
    code = hashlib.sha256()
    for file in sorted(PACKAGE_FOLDER.rglob("*.py")):
        code.update(file.read_bytes())
    releases = {name: version.partition("+")[0] for name, version in installed_versions().items()}
    return releases | {"python": releases["python"].rpartition(".")[0], "afaray": f"code {code.hexdigest()[:8]}"}


def describe_mismatch(of_driver: dict[str, str]) -> str:
    """Empty if this process has the driver's versions."""
    differences = [
        f"{name} {version} where the driver has {of_driver.get(name)}"
        for name, version in shared_versions().items()
        if version != of_driver.get(name)
    ]
    if not differences:
        return ""
    return f"The node {platform.node()} has {'; '.join(differences)}. Install the same versions on every node."
