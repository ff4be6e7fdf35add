"""Writes api.md from the docstrings, as Markdown that reads well on any git host."""

import inspect
import re
from pathlib import Path

import smmk
from smmk import datasets, plots
from smmk.inference import results
from smmk.matrix.intervals import EntryIntervals

PAGE = Path(__file__).with_name("api.md")
ESTIMATORS = [smmk.LevelSetClassifier, smmk.MatrixClassifier, smmk.LevelSetRegressor]
ESTIMATORS += [smmk.ProbabilityMatrix]
RESULTS = [results.Intervals, results.PermutationTest, results.Bootstrap]
RESULTS += [results.CrossValidation, EntryIntervals]
LISTS = ("Parameters", "Attributes", "Returns")


def sections(thing):
    """The parts of a NumPy-style docstring by heading. The opening has the heading ""."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing), flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], map(str.strip, parts[::2]), strict=True))


def bullets(section):
    found = []
    for entry in re.split(r"\n(?=\S)", section):
        head, _, text = entry.partition("\n")
        names, _, kind = head.partition(" : ")
        line = ", ".join(f"`{name}`" for name in names.split(", ")) + (f" ({kind})" if kind else "")
        found.append(f"- {line}: {' '.join(text.split())}" if text else f"- {line}")
    return found


def body(thing, leave_out=()):
    for heading, text in sections(thing).items():
        if heading in LISTS:
            if own := [line for line in bullets(text) if line not in leave_out]:
                yield from (f"*{heading}*", "\n".join(own))
        else:
            yield f"```pycon\n{text}\n```" if heading == "Examples" else text


def function(name, thing):
    bare = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(thing).parameters.values()
        if parameter.name != "self"
    ]
    yield f"### `{name}`"
    yield f"```python\n{thing.__name__}{inspect.Signature(bare)}\n```"
    yield from body(thing)


def methods(cls):
    return {
        name: method
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if re.fullmatch(r"(?!set_)[a-z]\w*", name) and method.__module__.startswith("smmk")
    }


def shared(items_of):
    """What two or more estimators have, each with a note of which, unless it is all."""
    owners = {}
    for cls in ESTIMATORS:
        for item in items_of(cls):
            owners.setdefault(item, []).append(cls)
    notes = {}
    for item, own in owners.items():
        others = " or ".join(f"`{cls.__name__}`" for cls in ESTIMATORS if cls not in own)
        if len(own) > 1:
            notes[item] = f"Not for {others}." if others else ""
    return notes


def estimators():
    common = {
        heading: shared(lambda cls, heading=heading: bullets(sections(cls)[heading]))
        for heading in ("Parameters", "Attributes")
    }
    common_methods = shared(lambda cls: methods(cls).values())
    for cls in ESTIMATORS:
        yield f"## {cls.__name__}"
        yield from body(cls, common["Parameters"] | common["Attributes"])
        for name, method in methods(cls).items():
            if method not in common_methods:
                yield from function(f"{cls.__name__}.{name}", method)
    for heading, notes in common.items():
        yield f"## Shared {heading.lower()}"
        yield "\n".join(f"{line} {note}".strip() for line, note in notes.items())
    yield "## Shared methods"
    for method, note in common_methods.items():
        yield from function(method.__name__, method)
        yield note


def blocks():
    yield "# API reference"
    yield "<!-- Written by `make api`, from the docstrings. -->"
    yield (
        "The four estimators share most of their [parameters](#shared-parameters),\n"
        "[attributes](#shared-attributes) and [methods](#shared-methods), and have scikit-learn's\n"
        "`get_params` and `set_params`. The R functions have help pages of their own."
    )
    yield from estimators()
    for cls in (smmk.MatrixKernel, smmk.MatrixScaler, *RESULTS):
        yield f"## {cls.__name__}"
        yield from body(cls)
        if "to_frame" in vars(cls):
            yield from function(f"{cls.__name__}.to_frame", cls.to_frame)
    for heading, module, names in [
        ("Functions", smmk, ["cross_validate", "load"]),
        ("Plots", plots, [name for name in vars(plots) if name.startswith("plot_")]),
        ("Data", datasets, datasets.__all__),
    ]:
        yield f"## {heading}"
        for name in names:
            yield from function(f"{module.__name__}.{name}", getattr(module, name))


def page():
    return "\n\n".join(filter(None, blocks())) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
