"""What the summary of a fit to one matrix says."""

from collections.abc import Iterator

import pandas as pd

from smmk.matrix.ladder.fit import LadderState
from smmk.matrix.posterior.fit import PosteriorState
from smmk.matrix.state import MatrixState
from smmk.reporting.tables import ModelReport, Report


def _overview(state: MatrixState, shape: str) -> dict[str, str]:
    facts = {"Matrix": shape, "Observed entries": f"{state.n_samples:,}"}
    for side, own in zip(("Row", "Column"), state.side_covariates, strict=True):
        if names := own.code.names:
            facts[f"{side} covariates"] = ", ".join(names) if len(names) <= 2 else str(len(names))
    return facts


class LadderReport(ModelReport):
    state: LadderState

    def facts(self) -> dict[str, str]:
        return _overview(self.state, self.shape) | super().facts()


class PosteriorReport(Report):
    state: PosteriorState

    def facts(self) -> dict[str, str]:
        state, (validation,) = self.state, self.state.validations
        return {
            **_overview(state, self.shape),
            **state.response.facts(),
            "Model": f"posterior, rank up to {state.max_rank}",
            "Draws": f"{len(state.posterior.links)}, R-hat {state.r_hat:.2f}",
            "Leave-one-out log loss": f"{validation.loss:.4g} ({validation.error:.2g})",
        }

    def parts(self) -> pd.DataFrame:
        line = {"share": 1.0, "model": self.facts()["Model"], "rank": self.state.max_rank}
        return pd.DataFrame([line])

    def notes(self) -> Iterator[str]:
        yield "The leave-one-out loss is estimated from the draws, without refitting."
