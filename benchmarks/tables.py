"""Writes tables into docs/benchmarks.md. As a script: `tables.py name < table`."""

import sys
from numbers import Integral, Real
from pathlib import Path

import pandas as pd

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"


def _cell(value):
    if isinstance(value, tuple):
        return " × ".join(map(_cell, value))
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        if 1 <= value < 1.1:  # a ratio that is nearly even needs another digit
            return f"{value:.3f}"
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}" if value else "0"
    return str(value).replace("_", " ")


def markdown(rows):
    cells = pd.DataFrame(
        [{_cell(name): _cell(value) for name, value in row.items()} for row in rows]
    )
    return cells.fillna("").to_markdown(index=False, disable_numparse=True)


def write(name, table):
    """Replaces what stands between the comments <!-- name --> and <!-- end -->."""
    opening = f"<!-- {name} -->"
    before, rest = PAGE.read_text("utf-8").split(opening)
    after = rest[rest.index("<!-- end -->") :]
    PAGE.write_text(f"{before}{opening}\n\n{table.strip()}\n\n{after}", "utf-8")


if __name__ == "__main__":
    write(sys.argv[1], sys.stdin.read())
