"""Table 1 of the F-Act paper: each method's score on each data set, and its average rank."""

from afaray.report import Study, Table, full_data_table
from analysis.command import run


def f_act_table_1(study: Study) -> Table:
    return full_data_table(study)


if __name__ == "__main__":
    run(f_act_table_1, classifier="own", metric="f1_weighted")
