"""Bundled real data, and generators with a known truth."""

from smmk.datasets.bundled import (
    load_covid_serology,
    load_japanese_vowels,
    load_landsat,
    load_liver,
    load_senate,
)
from smmk.datasets.synthetic import (
    make_low_rank,
    make_nonlinear,
    make_probability_matrix,
    make_turning,
)

__all__ = [
    "load_covid_serology",
    "load_japanese_vowels",
    "load_landsat",
    "load_liver",
    "load_senate",
    "make_low_rank",
    "make_nonlinear",
    "make_probability_matrix",
    "make_turning",
]
