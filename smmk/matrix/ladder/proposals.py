"""What the search tries on the entries of one matrix."""

from collections.abc import Iterator
from dataclasses import replace

from smmk.fit.engines import Alternating, Engine, LevelByLevel
from smmk.fit.penalties import FROBENIUS, PENALTIES, Penalty
from smmk.fit.setting import Setting
from smmk.select.candidates import Candidate, Result
from smmk.select.proposals import Proposal, Proposer, best_with_ridge
from smmk.solvers.losses import SQUARED_HINGE


class EntryProposer(Proposer):
    margin_loss = SQUARED_HINGE  # on entries, the hinge itself costs ten times as much

    def last(self, bests: list[Result]) -> Iterator[Proposal]:
        """Separate directions follow a truth of high rank."""
        yield from super().last(bests)
        like = best_with_ridge(bests)
        if self.grid.loss is None and "shared" in self.directions:
            setting = replace(like.setting, loss=self.margin_loss)
            yield from self.propose(setting, "shared", 2, 0, like)
        for loss in [] if self.grid.directions else self.grid.loss or [self.margin_loss]:
            yield from self.propose(replace(like.setting, loss=loss), "separate", 1, 1, like)

    def engine(self, setting: Setting, directions: str) -> type[Engine]:
        return LevelByLevel if directions == "separate" else Alternating

    def is_valid(self, candidate: Candidate) -> bool:
        extends = "entries" in candidate.setting.penalty.extends_to
        return extends and candidate.directions != "turning" and super().is_valid(candidate)

    def yields_to_symmetric(self, setting: Setting) -> bool:
        return False

    def penalties(self) -> list[Penalty]:
        nuclear = [PENALTIES["nuclear"]] if min(self.work.space.shape) > 1 else []
        return self.grid.penalty or [FROBENIUS, *nuclear]

    def first_ranks(self, setting: Setting) -> list[int]:
        """At full rank, entries say nothing about each other."""
        return self.grid.rank or super().first_ranks(setting)[:2]
