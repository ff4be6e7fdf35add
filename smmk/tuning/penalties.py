"""Which penalty weights to try for a setting. Each path runs from large to small."""

from dataclasses import dataclass

from smmk.designs.spaces import Setting, Space
from smmk.sample import Sample
from smmk.training import weight_scale
from smmk.tuning.assessment import Candidate, best_of

_MAX_PATH = 12

Path = tuple[float, ...]


def _step(setting: Setting) -> float:
    return 2.0 if setting.penalty == "nuclear" else 4.0


@dataclass(frozen=True)
class Penalties:
    given: list[float] | None
    space: Space
    sample: Sample

    def _scale(self, setting: Setting) -> float:
        scale = self.space.penalty_scale(setting, self.sample.inputs)
        return scale * weight_scale(self.sample, setting)

    def around(self, setting: Setting, high: int, low: int, like: Candidate | None = None) -> Path:
        """From `high` to `low` steps off the data's scale, or off what suited a similar setting."""
        if self.given is not None:
            return tuple(sorted(self.given, reverse=True))
        # All large penalties give one direction, so a large choice says little and is capped.
        shift = min(like.lam / self._scale(like.setting), 4) if like else 1
        centre = self._scale(setting) * shift
        return tuple(float(centre * _step(setting) ** k) for k in range(high, low - 1, -1))

    def extension(self, path: list[Candidate], leader: Candidate, worst: float) -> Path:
        """More penalties past the edge of a path, if its best is there and could yet lead."""
        best = best_of(path)
        if self.given or len(path) >= _MAX_PATH or best not in (path[0], path[-1]):
            return ()
        step, upwards = _step(best.setting), best is path[0]
        if len(path) == 1:
            return (best.lam * step, best.lam / step) if best.is_close_to(leader) else ()
        if path[0].trial.mean == path[-1].trial.mean and len(path) < 8:
            return path[-1].lam / step, path[-1].lam / step**2  # all were shrunk to nothing
        gain = path[1 if upwards else -2].trial.mean - best.trial.mean
        # Once the training data are separated, smaller penalties bring only slow, slight gains.
        slight = max(5e-4, 1 / len(self.sample)) * max(abs(best.trial.mean), 0.3 * abs(worst))
        if gain <= slight or not best.is_close_to(leader, allowance=3 * gain):
            return ()
        costly = best.setting.directions in ("separate", "turning")
        factors = [step ** (k if upwards else -k) for k in ((1,) if costly else (1, 2))]
        return tuple(best.lam * factor for factor in sorted(factors, reverse=True))
