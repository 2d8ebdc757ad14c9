"""Step functions of simulated time, integrated in bounded memory."""

from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

_MAX_SAMPLES = 800


class Series(NamedTuple):
    """The mean of each named level between consecutive `times`, and over all of them."""

    times: list[float]
    interval_means: dict[str, list[float]]
    means: dict[str, float]


class LevelIntegrator:
    """Integrates `levels`, which the caller changes after each `advance`.

    It samples the integrals at a fixed interval, which doubles whenever the samples are too many.
    """

    def __init__(self, levels: Mapping[str, float], start_time: float, span: float) -> None:
        self._levels = levels
        self._time = start_time
        self._interval = max(1, 2 * span / _MAX_SAMPLES)
        self._integrals = dict.fromkeys(levels, 0.0)
        self._samples = [(start_time, dict(self._integrals))]
        self._next_sample_time = start_time + self._interval

    def advance(self, time: float) -> None:
        while self._next_sample_time < time:
            self._integrate_levels(self._next_sample_time)
            self._samples.append((self._time, dict(self._integrals)))
            if len(self._samples) > _MAX_SAMPLES:
                self._samples, self._interval = self._samples[::2], 2 * self._interval
            self._next_sample_time = self._samples[-1][0] + self._interval
        self._integrate_levels(time)

    def build_series(self) -> Series:
        samples = self._samples
        if self._time > samples[-1][0]:
            samples = [*samples, (self._time, self._integrals)]
        interval_means = {
            name: [
                (after[name] - before[name]) / (end - start)
                for (start, before), (end, after) in pairwise(samples)
            ]
            for name in self._levels
        }
        duration = self._time - samples[0][0] or 1
        means = {name: integral / duration for name, integral in self._integrals.items()}
        return Series([time for time, _ in samples], interval_means, means)

    def _integrate_levels(self, time: float) -> None:
        duration, self._time, integrals = time - self._time, time, self._integrals
        for name, level in self._levels.items():
            integrals[name] += level * duration
