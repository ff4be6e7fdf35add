"""The fit of a score and a tilt, for level sets that turn as the level rises."""

from dataclasses import replace

import numpy as np

from smmk.data.structure import probe_of
from smmk.fit.base_model import BaseModel, Path
from smmk.fit.engines import Engine, LevelByLevel, one_score_engine
from smmk.fit.functions import LinearFunction
from smmk.fit.setting import Setting
from smmk.fit.workload import FoldCache
from smmk.link.turning import LEAST_WIDTH, TILTS
from smmk.response.sample import Sample
from smmk.runtime.arrays import TINY, Array, pieces
from smmk.solvers.losses import LOGISTIC

_LEVER = 1.5  # the score's pull on the tilt levels off at about one standard deviation
_PROBE = 256  # samples that show the size of X
_TILT = Setting(1, LOGISTIC)


def _lever(score: Array) -> Array:
    """To first order, the tilt acts on the logit in proportion to -s."""
    return -np.tanh(_LEVER * score / (score.std() + TINY))


class Turning(LevelByLevel):
    """Each penalty has a fit of its own, with two scores."""

    name = "turning"
    task = Engine.task

    def fit_output(self, fold: FoldCache, sample: Sample, path: Path) -> BaseModel:
        """The shared score, then the tilt that it calls for, then the score again."""
        work, X, ones = fold.work, sample.inputs, sample.covariates[:, :1]
        mean = X.mean(axis=0, dtype=float)
        scaled: Array = np.empty(X.shape, work.solving.dtype)
        unit = (
            float(np.abs(probe_of(X, _PROBE) - mean).max()) or 1.0
        )  # keeps single precision in range
        middling = work.space.middling_weight(_TILT, work.space.variance(X, None))

        def fit_on(scaling: Array, covariates: Array, setting: Setting, lam: float) -> BaseModel:
            """A fit to scaling · (X - mean), as a function of X."""
            for rows in pieces(len(X), X[0].size):
                scaled[rows] = (X[rows] - mean) * (scaling[rows, :, None] / unit)
            own = replace(work, sample=replace(sample, inputs=scaled, covariates=covariates))
            engine = one_score_engine(setting, own)(setting, "shared")
            weight = lam / unit**setting.penalty.degree
            (model,) = engine.refit(FoldCache(own, None, fold.levels), (weight,))
            assert isinstance(model.function, LinearFunction)
            coef = model.function.coef / unit
            return replace(model, function=LinearFunction(coef, -np.tensordot(coef, mean)))

        shared = fit_on(ones, sample.covariates, self.setting, path[-1])
        score = shared.scores(X, sample.covariates)
        lever = _lever(score)
        tilt_lam = (
            2 * middling * Engine(_TILT, "shared").total_weight(sample)
        )  # it is weaker than a score
        tilted = fit_on(lever, np.hstack([ones, score, lever]), _TILT, tilt_lam).function
        tilt = tilted(X) + tilted.offset
        width = np.maximum(1 + np.mean(TILTS) * tilt / (tilt.std() + TINY), 2 * LEAST_WIDTH)
        model = fit_on(
            1 / width, np.hstack([ones, sample.covariates / width]), self.setting, path[-1]
        )
        assert isinstance(model.function, LinearFunction) and isinstance(tilted, LinearFunction)
        coef = np.concatenate([model.function.coef, tilted.coef])
        free = np.hstack([model.free[1:], np.zeros_like(model.free[1:])])
        function = LinearFunction(coef, -np.tensordot(coef, mean))
        return replace(
            model,
            directions=self.directions,
            engine=self.name,
            path=path[-1:],
            function=function,
            free=free,
        )
