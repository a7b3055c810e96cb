"""Runs a sweep on the cluster whose head this is. It takes the arguments of `afaray run`, the spec first.

    ray submit CONFIG cluster/submit.py -- SPEC [--out DIR] ...
    ray job submit --working-dir . -- python cluster/submit.py SPEC [--out DIR] ...

A relative --out starts from the head's home folder, as does the default: Ray deletes a job's working folder.
"""

import os
import sys
from pathlib import Path

MOUNTED_PROJECT = Path.home() / "project"  # as in the configs' file_mounts


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0].startswith("-"):
        sys.exit(__doc__)
    spec, *options = arguments
    project = next((folder for folder in (Path.cwd(), MOUNTED_PROJECT) if (folder / spec).is_file()), None)
    if project is None:
        sys.exit(
            f"Error: {spec} is in neither {Path.cwd()} nor {MOUNTED_PROJECT} on the head. Send it: ray rsync-up CONFIG"
        )
    # If the project holds afaray's source, that is what runs, here and on the workers.
    sys.path.insert(0, str(project))
    os.chdir(Path.home())
    from afaray.cli import main as afaray

    sys.argv = ["afaray", "run", str(project / spec), "--address", os.environ.get("RAY_ADDRESS", "auto"), *options]
    afaray()


if __name__ == "__main__":
    main(sys.argv[1:])
