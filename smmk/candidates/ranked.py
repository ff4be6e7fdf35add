"""A direction for a long-tailed response, from its ranks. The link still estimates the mean."""

from dataclasses import replace

import numpy as np
import pandas as pd

from smmk.candidates.likelihood import Likelihood
from smmk.candidates.workload import Workload
from smmk.inputs.sample import Sample

_LONG_TAIL = 4  # the range over that between the deciles; a normal sample of 10,000 has 3


class Ranked(Likelihood):
    name = "ranked"
    shown = True

    def is_valid(self, work: Workload) -> bool:
        if work.sample.categorical or self.setting.loss != "logistic":
            return False
        low, high = np.quantile(work.sample.targets, [0.1, 0.9])
        return super().is_valid(work) and _LONG_TAIL * (high - low) < 1

    def sample(self, work: Workload) -> Sample:
        ranks = pd.DataFrame(work.sample.targets).rank().to_numpy()
        return replace(work.sample, targets=(ranks - 0.5) / len(ranks))
