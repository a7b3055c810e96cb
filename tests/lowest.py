"""Prints pip constraints that hold each dependency to the lowest version that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

if __name__ == "__main__":
    project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
    for requirements in (project["dependencies"], *project["optional-dependencies"].values()):
        for requirement in requirements:
            if bound := re.match(r"([\w.-]+)(?:\[.*\])?>=([\d.]+)", requirement):
                print(f"{bound[1]}=={bound[2]}")
