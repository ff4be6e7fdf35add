"""The tables of a fit as a statsmodels Summary, in which users' names stay text."""

import html
from collections.abc import Callable
from copy import copy

import pandas as pd
from statsmodels.iolib import summary2

from smmk.reporting.tables import Report, text

# statsmodels escapes # $ % & > _ | itself. The braces keep [ and * away from a row's \\.
_LATEX = str.maketrans(
    {"\\": r"\textbackslash{}", "{": r"\{", "}": r"\}", "[": "{[}", "*": "{*}", "<": r"\textless{}"}
    | {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
)


class Summary(summary2.Summary):
    def __repr__(self) -> str:
        return self.as_text()

    def _escaped(self, escape: Callable[[str], str]) -> Summary:
        safe = copy(self)
        safe.tables = [t.map(escape).rename(columns=lambda c: escape(str(c))) for t in self.tables]
        return safe

    def as_html(self) -> str:
        return summary2.Summary.as_html(self._escaped(html.escape))

    def as_latex(self, label: str = "") -> str:
        return summary2.Summary.as_latex(self._escaped(lambda cell: cell.translate(_LATEX)), label)

    def add_table(self, table: pd.DataFrame) -> None:
        if len(table):
            cells = table.astype(object).map(
                lambda v: "" if pd.isna(v) else " ".join(text(v).split())
            )
            self.add_df(cells, index=False, align="l")


def summarise(name: str, report: Report) -> Summary:
    summary = Summary()
    summary.add_title(name)
    summary.add_dict({f"{key}:": value for key, value in report.facts().items()})
    for table in report.tables():
        summary.add_table(table)
    for note in report.notes():
        summary.add_text(note)
    return summary
