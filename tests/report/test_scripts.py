"""Names in any script stay legible in LaTeX and in figures."""

import os
import shutil
import subprocess
import warnings

import pandas as pd
import pytest
from matplotlib import font_manager
from matplotlib.text import Text
from pylatexenc.latexencode import get_builtin_uni2latex_dict

from afaray import report
from afaray.report import fonts
from afaray.report.latex import escaped
from tests.report.folders import Made

CHINESE = "血糖"
NAMES = ["TNF-α ≥ 5 μg", CHINESE, "Глюкоза", "Wątroba", "e\N{COMBINING ACUTE ACCENT}", "🩸", r"[*\input{x}%", "--"]  # noqa: RUF001


@pytest.fixture
def study(tmp_path):
    return Made(("ol", "dime"), seeds=2, n_test=1).study(
        tmp_path, highlight="dime", names={"ol": CHINESE, "dime": NAMES[0]}
    )


@pytest.fixture
def installed(monkeypatch):
    """Sets the font files that the machine has."""
    fonts._best_font.cache_clear()
    yield lambda files: monkeypatch.setattr(fonts, "_installed", lambda: files)
    fonts._best_font.cache_clear()


def test_symbols_become_commands_and_other_scripts_are_kept_beside_their_spelling():
    assert escaped(NAMES[0]) == r"TNF-\ensuremath{\alpha} \ensuremath{\geq} 5 \ensuremath{\mu}g"
    assert escaped(CHINESE) == r"\ifdefined\Umathcode\symbol{34880}\symbol{31958}\else{}XueTang\fi{}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs: texlive-latex-recommended")
def test_tables_compile_with_booktabs_alone_whatever_the_names(study, tmp_path):
    every = [*NAMES, *map(chr, range(128)), *map(chr, get_builtin_uni2latex_dict())]
    tables = [report.score_table(study)]
    for start in range(0, len(every), 40):
        names = every[start : start + 40]
        rows = [[name, f"x{name}y"] for name in names]
        tables.append(report.Table("".join(names), names[:2], rows, pd.DataFrame(), bold={(1, 0), (2, 1)}))
    body = "\\clearpage\n".join(table.latex() for table in tables)
    document = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "all.tex").write_text(document, encoding="ascii")
    command = ["pdflatex", "-halt-on-error", "-interaction=batchmode", "-draftmode", "all.tex"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"TEXMFVAR": str(tmp_path)}, capture_output=True)
    log = (tmp_path / "all.log").read_text(errors="replace")
    assert done.returncode == 0 and "Missing character" not in log, log[-1500:]


@pytest.mark.parametrize("draw", [report.frontier, report.differences], ids=["in a legend", "on an axis"])
def test_without_a_font_pictures_spell_a_name_out_and_say_so_and_svg_keeps_it(study, installed, draw):
    installed([])
    chart, drawn = draw(study), set()
    chart.figure.canvas.mpl_connect(
        "draw_event", lambda _: drawn.update(map(Text.get_text, chart.figure.findobj(Text)))
    )
    with pytest.warns(UserWarning, match="No installed font") as said:
        chart.render("png")
    assert "XueTang" in drawn and len(said) == 1
    with warnings.catch_warnings(action="error"):
        svg = chart.render("svg").decode()
    assert CHINESE in svg and "XueTang" not in svg


def test_an_installed_font_that_has_the_characters_is_found_whatever_its_name(study, installed):
    # Matplotlib brings this font, which has the circled letters that its main font lacks.
    installed([font_manager.findfont("STIXGeneral")])
    chart = report.frontier(study.but(names={"ol": "\N{CIRCLED LATIN CAPITAL LETTER A}"}))
    with warnings.catch_warnings(action="error"):
        assert b"STIXGeneral" in chart.render("pdf")
