"""Windows of neighbouring times, seen through random filters and pooled over segments."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from smmk.data.order import as_series
from smmk.data.structure import probe_of
from smmk.runtime.arrays import TINY, Array, compiled
from smmk.runtime.parallel import in_threads, stop_if_interrupted

_FILTERS = (200, 600)  # the fewest and the most; twice as many gained under 3% on real signals
_FILTERS_AN_ENTRY = 5
_FEWEST_FILTERS = 24  # however many segments share the budget
_CHANNELS = 3  # the most that one filter mixes
_ZERO_SUM = 0.75  # of the filters see only shape; the others see the level too
_PROBE = 200  # samples from which the constants are taken
_DRAWS = 15  # windows that show a filter's typical response
_SOFTNESS = 0.01  # of that response: the width of a threshold, so that rounding cannot flip it
_LEAST_RESPONSE = 1e-2  # stands for the typical one where most windows are flat
_FARTHEST = 1e12  # in a channel's units; squares of more would overflow single precision
_PEAK = 10  # typical responses, beyond which a peak counts by its logarithm
_LANES = 64  # samples that lie side by side in memory


@compiled
def _pool(
    series: Array, weights: Array, channels: Array, dilations: Array, thresholds: Array,
    bounds: Array, out: Array,
) -> None:  # fmt: skip
    """From (channels, times, lanes) series to `out`, (segments, 3, filters, lanes)."""
    _, length, lanes = series.shape
    width, zero, one = weights.shape[2], np.float32(0), np.float32(1)
    response, first = np.empty(lanes, np.float32), np.empty(lanes, np.float32)
    total = np.empty(lanes, np.float32)
    for f in range(len(weights)):
        for segment in range(len(bounds) - 1):
            above, squares, peak = out[segment, 0, f], out[segment, 1, f], out[segment, 2, f]
            for t in range(bounds[segment], bounds[segment + 1]):
                response[:] = -thresholds[f]
                for j in range(weights.shape[1]):
                    if channels[f, j] < 0:
                        break
                    for k in range(width):
                        time = min(max(t + (k - width // 2) * dilations[f], 0), length - 1)
                        weight, values = weights[f, j, k], series[channels[f, j], time]
                        for lane in range(lanes):
                            response[lane] += weight * values[lane]
                if t == bounds[segment]:
                    for lane in range(lanes):
                        first[lane], peak[lane], total[lane] = response[lane], response[lane], 0
                for lane in range(lanes):
                    value = response[lane]
                    above[lane] += min(max(value * np.float32(1 / _SOFTNESS), zero), one)
                    peak[lane] = max(peak[lane], value)
                    total[lane] += value - first[lane]
                    squares[lane] += (value - first[lane]) ** 2
            share = np.float32(1 / (bounds[segment + 1] - bounds[segment]))
            for lane in range(lanes):
                above[lane] *= share
                squares[lane] = max(squares[lane] * share - (total[lane] * share) ** 2, zero)


def segment_bounds(length: int, pooling: int | None) -> Array:
    count = min(pooling or length, length)
    return np.arange(count + 1) * length // count


@dataclass(frozen=True)
class Windows:
    """Filter f responds at time t with Σ_jk weights[f, j, k] · x[channels[f, j], t + k · dilation],
    less its threshold; k counts from the window's middle, and the series' ends are repeated."""

    along: str
    origin: Array  # (channels, 1), like `spread`
    spread: Array
    weights: Array  # (filters, mixed channels, width), in units of the typical response
    channels: Array  # (filters, mixed channels); -1 stands for none
    dilations: Array
    thresholds: Array
    bounds: Array  # of the segments

    @classmethod
    def learn(
        cls, X: Array, along: str, width: int, dilations: Sequence[int] | None, pooling: int | None
    ) -> Windows:
        series = np.ascontiguousarray(as_series(probe_of(X, _PROBE), along), float)
        n, count, length = series.shape
        origin, spread = _centre_and_spread(series, as_series(X, along))
        series, bounds = (series - origin) / spread, segment_bounds(length, pooling)
        filters = np.clip(_FILTERS_AN_ENTRY * count * length, *_FILTERS)
        filters = max(int(filters / np.sqrt(len(bounds) - 1)), _FEWEST_FILTERS)
        rng = np.random.default_rng(0)
        weights, channels = _random_filters(rng, filters, _by_roughness(series, spread), width)
        if dilations is None:  # evenly on a log scale, until a window spans the series
            widest = max((length - 1) / max(width - 1, 1), 1)
            steps = (widest ** rng.random(filters)).astype(np.intp)
        else:
            steps = np.resize(np.asarray(dilations, np.intp), filters)

        samples, times = (rng.integers(size, size=(_DRAWS, filters, 1, 1)) for size in (n, length))
        times = times + (np.arange(width) - width // 2) * steps[:, None, None]
        drawn = series[samples, channels[:, :, None], times.clip(0, length - 1)]
        responses = (drawn * weights).sum(axis=(2, 3))
        typical = np.median(np.abs(responses - np.median(responses, axis=0)), axis=0)
        typical = np.maximum(typical, _LEAST_RESPONSE)
        weights, thresholds = weights / typical[:, None, None], responses[0] / typical
        return cls(along, origin, spread, weights, channels, steps, thresholds, bounds)

    @property
    def size(self) -> int:
        return 3 * len(self.weights) * (len(self.bounds) - 1)

    def __call__(self, X: Array) -> Array:
        """(n, segments, 3 · filters): the share of time above the threshold, the log of the
        response's spread, and the inverse hyperbolic sine of its peak."""
        series, segments = as_series(X, self.along), len(self.bounds) - 1
        weights, thresholds = self.weights.astype(np.float32), self.thresholds.astype(np.float32)
        channels, steps, bounds = (
            np.array(part, np.intp) for part in (self.channels, self.dilations, self.bounds)
        )
        features = np.empty((len(X), segments, 3 * len(weights)), np.float32)

        def fill(begin: int) -> None:
            stop_if_interrupted()
            block = (series[begin : begin + _LANES] - self.origin) / self.spread
            block = block.clip(-_FARTHEST, _FARTHEST).transpose(1, 2, 0)
            out = np.zeros((segments, 3, len(weights), block.shape[2]), np.float32)
            _pool(block.astype(np.float32, "C"), weights, channels, steps, thresholds, bounds, out)
            out[:, 1] = np.log(np.sqrt(out[:, 1]) + _SOFTNESS)
            out[:, 2] = np.arcsinh(out[:, 2] / _PEAK)
            features[begin : begin + _LANES] = out.reshape(segments, -1, out.shape[3]).transpose(
                2, 0, 1
            )

        in_threads(fill, range(0, len(X), _LANES), worth_it=True)
        return features


def _centre_and_spread(series: Array, whole: Array) -> tuple[Array, Array]:
    """Of each channel. Absolute deviations keep a few wild samples from setting the scale."""
    values = series.swapaxes(0, 1).reshape(series.shape[1], -1)
    centre = np.median(values, axis=1, keepdims=True)
    deviations = np.abs(values - centre)
    spread = np.median(deviations, axis=1, keepdims=True)
    spread = np.where(spread > 0, spread, deviations.mean(axis=1, keepdims=True))
    for channel in np.flatnonzero(spread == 0):  # it may stir in a sample that the probe missed
        spread[channel] = np.abs(whole[:, channel] - centre[channel]).mean()
    return centre, np.where(spread > 0, spread, np.inf)


def _by_roughness(series: Array, spread: Array) -> Array:
    """The channels that vary, in an order that does not depend on the one they came in."""
    steps = np.abs(np.diff(series, axis=2)).mean(axis=(0, 2)) if series.shape[2] > 1 else 0
    sizes = np.abs(series).mean(axis=(0, 2))
    order = np.lexsort([sizes.round(9), (steps / (sizes + TINY)).round(9)])
    varies = np.isfinite(spread[order, 0])
    return order[varies] if varies.any() else order


def _random_filters(
    rng: np.random.Generator, count: int, channels: Array, width: int
) -> tuple[Array, Array]:
    most = min(_CHANNELS, len(channels))
    weights = rng.standard_normal((count, most, width))
    if width > 1:
        zero_sum = rng.random(count) < _ZERO_SUM
        weights[zero_sum] -= weights[zero_sum].mean(axis=2, keepdims=True)
    used = np.arange(most) < rng.integers(1, most + 1, (count, 1))
    chosen = channels[rng.random((count, len(channels))).argsort(axis=1)[:, :most]]
    return weights * used[:, :, None], np.where(used, chosen, -1)
