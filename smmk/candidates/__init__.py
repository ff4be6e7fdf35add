"""The kinds of model. docs/architecture.md shows how to add one."""

from smmk.candidates.base import Candidate
from smmk.candidates.common_factors import CommonFactors
from smmk.candidates.full_rank_kernel import FullRankKernel, SingleFullRankKernel
from smmk.candidates.likelihood import Likelihood, SingleLikelihood
from smmk.candidates.ordinal import Ordinal
from smmk.candidates.ranked import Ranked
from smmk.candidates.separate import Separate
from smmk.candidates.shared import Shared
from smmk.candidates.single import Single
from smmk.candidates.turning import Turning

# From the simplest to the most flexible, which is how ties are broken.
KINDS: list[type[Candidate]] = [
    Ordinal,
    CommonFactors,
    Likelihood,
    Ranked,
    FullRankKernel,
    Shared,
    SingleLikelihood,
    SingleFullRankKernel,
    Single,
    Turning,
    Separate,
]


def kind_named(name: str) -> type[Candidate]:
    return {kind.name: kind for kind in KINDS}[name]


def kinds_for(directions: list[str] | None) -> list[type[Candidate]]:
    """None stands for every kind that makes a ladder."""
    if directions is None:
        return [kind for kind in KINDS if kind.makes_ladder]
    return [kind for kind in KINDS if kind.directions in directions]
