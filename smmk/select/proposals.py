"""What the search tries: at the start, next to a good result, and once at the end."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import ClassVar

from smmk.fit.engines import Alternating, Batched, Engine, one_score_engine
from smmk.fit.forms import FORMS, PLAIN, Form
from smmk.fit.penalties import FROBENIUS, PENALTIES, Penalty
from smmk.fit.score_statistics import ScoreStatistics
from smmk.fit.setting import Setting
from smmk.fit.turning import Turning
from smmk.fit.workload import Workload
from smmk.kernels.matrix_kernel import MatrixKernel
from smmk.select import neighbours
from smmk.select.candidates import ENGINES, Candidate, Result, best_of
from smmk.select.constants import SAMPLES_A_PARAMETER
from smmk.select.grid import Grid
from smmk.solvers.losses import ADAPTIVE, HINGE, LOGISTIC, Loss


@dataclass(frozen=True)
class Proposal:
    """A candidate, and the penalties to try: from `high` to `low` steps off a middling one, or
    off the one that suited a `like` result."""

    candidate: Candidate
    high: int = 2
    low: int = -1
    like: Result | None = None


@dataclass(frozen=True, eq=False)
class Proposer:
    """For a sample of matrices."""

    work: Workload
    grid: Grid
    # With kernel="auto", the kernels that passed the screen, and whether low ranks may pay.
    shortlist: dict[MatrixKernel | None, bool] = field(default_factory=dict)

    margin_loss: ClassVar[Loss] = HINGE

    @property
    def directions(self) -> list[str]:
        return self.grid.directions or ["shared"]

    def first(self) -> Iterator[Proposal]:
        """The user's lists, crossed in full with a start for each "auto"."""
        grid = self.grid
        for directions, kernel, support, penalty, effects in product(
            self.directions,
            grid.kernel or self.shortlist,
            grid.support or neighbours.first_supports(self.work.space),
            self.penalties(),
            grid.effects or [True, False],
        ):
            losses = [LOGISTIC, self.margin_loss] if directions == "separate" else [LOGISTIC]
            for loss, form in product(grid.loss or losses, self._forms):
                setting = Setting(1, loss, kernel, penalty, support, effects, form)
                for rank in self.first_ranks(setting):
                    yield from self.propose(replace(setting, rank=rank), directions)

    def next_to(self, result: Result, bests: list[Result]) -> Iterator[Proposal]:
        """`bests` has each candidate's best result."""
        own = [best for best in bests if best.candidate.kind == result.candidate.kind]
        for setting in neighbours.of(result, own, self.grid, self.work.space):
            yield from self.propose(setting, result.candidate.directions, 1, -1, result)

    def last(self, bests: list[Result]) -> Iterator[Proposal]:
        """Other losses, on the best structure."""
        if self.grid.loss is not None:
            return
        like = best_with_ridge(bests)
        setting, space = replace(like.setting, form=PLAIN), self.work.space
        if "single" in self.directions:
            yield from self.propose(replace(setting, loss=self.margin_loss), "single", 2, -1, like)
        size = setting.rank * (sum(setting.support or space.shape) - setting.rank)
        can_learn_link = not setting.kernel and space.n >= SAMPLES_A_PARAMETER * size
        if "shared" in self.directions and can_learn_link and best_of(bests).is_bent:
            yield from self.propose(replace(setting, loss=ADAPTIVE), "shared", 0, -1, like)

    def propose(
        self, setting: Setting, directions: str, high: int = 2, low: int = -1,
        like: Result | None = None,
    ) -> Iterator[Proposal]:  # fmt: skip
        """The proposal for this structure, or none if its parts do not go together."""
        candidate = Candidate(setting, directions, self.engine(setting, directions))
        if self.is_valid(candidate):
            yield Proposal(candidate, high, low, like)

    def engine(self, setting: Setting, directions: str) -> type[Engine]:
        if directions in ENGINES:
            return ENGINES[directions]
        if directions == "single" and self.grid.loss is not None:
            return Alternating  # a loss that is named gets the published algorithm
        return one_score_engine(setting, self.work)

    def is_valid(self, candidate: Candidate) -> bool:
        setting, penalty, space = candidate.setting, candidate.setting.penalty, self.work.space
        uses = {
            "kernels": setting.kernel,
            "support": setting.support,
            "turning": candidate.engine is Turning,
        }
        used = [use for use, is_used in uses.items() if is_used]
        is_shared = candidate.directions == "shared"
        return (
            len(used) <= 1
            and set(used) <= set(penalty.extends_to)
            and setting.rank <= neighbours.full_rank(setting, space)
            and penalty.allows(setting.rank, space.shape, space.symmetric)
            and (is_shared or not setting.loss.learns_link)
            and (setting.form == PLAIN or (is_shared and candidate.engine is Batched))
            and setting.form.allows(penalty, setting.loss)
            and not self.yields_to_symmetric(setting)
        )

    def yields_to_symmetric(self, setting: Setting) -> bool:
        """In a network, B is averaged with its transpose, which can double its rank."""
        grid, space = self.grid, self.work.space
        if grid.penalty or setting.kernel or setting.support:
            return False
        if not space.symmetric or setting.penalty.keeps_symmetry:
            return False
        return setting.penalty == FROBENIUS or bool(grid.rank and setting.rank < min(space.shape))

    def penalties(self) -> list[Penalty]:
        space = self.work.space
        statistics = ScoreStatistics(self.work.sample, space.shape, space.symmetric)
        worthwhile = (own for own in PENALTIES.values() if own.is_worth_trying(statistics))
        return [penalty.settled(statistics) for penalty in self.grid.penalty or worthwhile]

    def first_ranks(self, setting: Setting) -> list[int]:
        space = self.work.space
        full = neighbours.full_rank(setting, space)
        if self.grid.rank is not None:
            # Among several kernels, each uses as much of a given rank as its sides have.
            return [min(rank, space.full_rank(setting.kernel)) for rank in self.grid.rank]
        if setting.support is not None:
            return [1]
        if setting.kernel is not None:
            return [1, full] if self.shortlist.get(setting.kernel, True) else [full]
        return setting.form.first_ranks(setting.penalty.first_ranks(full))

    @cached_property
    def _forms(self) -> list[Form]:
        sample = self.work.sample
        return [PLAIN, *(FORMS[name] for name in sample.response.forms(sample))]


def best_with_ridge(bests: list[Result]) -> Result:
    """The structure on which to try other losses, which seldom gain from a soft rank."""
    return min(bests, key=lambda best: (best.setting.penalty.on_factors, best.loss))
