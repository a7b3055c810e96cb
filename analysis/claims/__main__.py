from afaray import load
from afaray.cli.common import Folder
from analysis.claims.tables import tables
from analysis.command import main


def claims(folder: Folder) -> None:
    """Print the tables of docs/results.md from the results of sweeps/laptop.yaml, or from docs/laptop."""
    print("\n\n".join(f"## {name}\n\n{table}" for name, table in tables(load(folder)).items()))


if __name__ == "__main__":
    main(claims)
