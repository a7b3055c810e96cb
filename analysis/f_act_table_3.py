"""Table 3 of the F-Act paper: its core features alone, against a tuned number of interventions."""

from afaray.report import Study, Table, intervention_table
from analysis.command import run


def f_act_table_3(study: Study) -> Table:
    return intervention_table(study)


if __name__ == "__main__":
    run(f_act_table_3, classifier="own", metric="f1_weighted")
