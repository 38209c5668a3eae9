"""A metric or a score, and the scale on which its differences are relative.

A value on that scale is a level. Every finite value has one within 1,500 of zero, so sums of levels never overflow.
"""

import sys
from math import copysign, exp, isnan, log
from typing import NamedTuple

import numpy as np

from counterhouse.changes.robust import counted, median
from counterhouse.common.arrays import Floats

# Added before taking logarithms, so that a share that doubles from next to nothing is no large change.
_OFFSETS = {"percent": 1.0, "%": 1.0, "1/kiloinstruction": 0.1}
_LARGEST_LOG = log(sys.float_info.max)
_NEGLIGIBLE = 0.02  # of the size of a change


class Measure(NamedTuple):
    name: str
    unit: str | None
    better: str | None
    is_score: bool
    offset: float = 0
    floor: float = 0  # the level of the rare value that has no logarithm
    divisor: float = 0  # where many values have none, their usual size: the scale is linear up to it

    def fitted_to(self, values: Floats) -> "Measure":
        """Chooses logarithms, unless a zero or a negative is more than a rare failed run."""
        offset = _OFFSETS.get(self.unit or "", 0)
        if 20 * np.count_nonzero(values <= -offset) <= counted(values):
            least = np.min(values, where=values > -offset, initial=np.inf) + offset
            return self._replace(offset=offset, floor=log(least) - log(10))
        return self._replace(divisor=float(np.nan_to_num(median(np.abs(values[values != 0])), nan=1)))

    def scaled(self, values: Floats) -> Floats:
        if self.divisor:
            linear, beyond = np.minimum(np.abs(values), self.divisor), np.maximum(np.abs(values), self.divisor)
            return np.sign(values) * (linear / self.divisor + (np.log(beyond) - log(self.divisor)))
        has_no_log = values <= -self.offset
        return np.where(has_no_log, self.floor, np.log(np.where(has_no_log, 1, values + self.offset)))

    def unscaled(self, levels: tuple[float, float], medians: Floats) -> tuple[float, float]:
        """The values before and after a change, from its levels and the `medians` of the values on each side.

        A median that agrees with its level is used as it is, because the scale blurs zeros and tiny values.
        """
        tolerance = _NEGLIGIBLE * abs(levels[1] - levels[0])
        before, after = (
            value if not isnan(value) and abs(seen - level) <= tolerance else self._value_at(level)
            for level, value, seen in zip(levels, medians.tolist(), self.scaled(medians).tolist(), strict=True)
        )
        return float(f"{before:.6g}"), float(f"{after:.6g}")

    def outcome(self, size: float) -> str:
        return "changed" if not self.better else "better" if (size > 0) == (self.better == "higher") else "worse"

    def _value_at(self, level: float) -> float:
        if not self.divisor:
            return exp(min(level, _LARGEST_LOG)) - self.offset
        if abs(level) <= 1:
            return level * self.divisor
        return copysign(exp(min(abs(level) - 1 + log(self.divisor), _LARGEST_LOG)), level)
