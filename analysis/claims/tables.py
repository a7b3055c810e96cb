"""Every table of docs/results.md, under the name that marks its place there."""

import re

from afaray.report.sweep import Sweep
from afaray.results.reading import Results
from analysis.claims import f_act, questions, thesis
from analysis.claims.scores import Scores
from analysis.claims.verdicts import verdict_table

_PLACE = re.compile(r"(?<=<!-- begin: )(.+?) -->\n.*?(?=<!-- end -->)", re.DOTALL)
_CHANGED_FOR_CUBE_NM = """\
JAFA was changed for CUBE-NM: on the paper's encoding alone it missed the context, so its Q network also reads the
masked input. ODIN's exploration was set on that data too. So their results here are no test of the papers' methods."""
_CHOSEN_ON_TEST_ROWS = """\
F-Act's defaults were chosen on validation rows of Madelon and Isolet, under other seeds. Seeds split the same table, so
those rows overlap the test rows reported here. That may flatter F-Act against the untuned baselines."""


def tables(results: Results) -> dict[str, str]:
    sweep, scores = Sweep(results), Scores(results)
    return {
        "Cells": sweep.partial or f"All {sweep.n_cells:,} cells are finished.",
        "Thesis 5.1": verdict_table(thesis.standard_setting(scores)),
        "Thesis 5.1.1": verdict_table(thesis.context(scores), _CHANGED_FOR_CUBE_NM),
        "Thesis 5.2": verdict_table(thesis.missing_data(scores)),
        "F-Act": verdict_table(f_act.claims(scores), _CHOSEN_ON_TEST_ROWS),
        "F-Act against the imputers": f_act.imputers(scores),
        "Scores at the middle budget": questions.standing(scores),
        "Who buys the context": questions.first_purchases(scores),
        "The collapse, by method": questions.collapse(scores),
        "What is left of the collapse": questions.collapse_left(scores),
        "AACO's mitigations": questions.mitigations(scores),
        "Static against adaptive": verdict_table(questions.static_against_adaptive(scores)),
    }


def filled(page: str, found: dict[str, str]) -> str:
    """`page` with each table between its `<!-- begin: NAME -->` and the next `<!-- end -->`."""
    return _PLACE.sub(lambda place: f"{place[1]} -->\n\n{found[place[1]]}\n\n", page)
