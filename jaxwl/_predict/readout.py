"""A trained readout: from rows to values or probabilities, and back to what each feature contributed."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from jaxtyping import Float, Int
from scipy.special import softmax

from jaxwl._core.errors import InputError
from jaxwl._predict.lift import lift, secant_slopes

_QUADRATURE_POINTS = 64  # enough for ten digits along a path of 40 in log-odds


@dataclass(frozen=True, eq=False)
class Readout:
    """outputs = lift((rows − mean) / scale) · coefficients + intercept.

    For `classes`, the outputs are each target's logits, side by side. Otherwise they are values.
    """

    mean: Float[np.ndarray, " features"]
    scale: Float[np.ndarray, " features"]
    coefficients: Float[np.ndarray, "lifted outputs"]
    intercept: Float[np.ndarray, " outputs"]
    strength: Float[np.ndarray, " targets"]
    converged: bool
    classes: np.ndarray | None = None
    landmarks: Float[np.ndarray, "lifted features"] | None = None  # without them, the lift is the identity
    doubt: Float[np.ndarray, " targets"] | float = 0.0  # the share of probability that is spread evenly
    limits: Float[np.ndarray, "2 outputs"] | None = None  # values are clipped to these,
    unit: Float[np.ndarray, " outputs"] | float = 1.0  # and then multiplied by this
    prior: Float[np.ndarray, " outputs"] | None = None  # the outputs that predict the mean target

    def arrays(self) -> dict[str, np.ndarray]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: np.asarray(value) for name, value in values.items() if value is not None}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], features: int) -> "Readout":
        """What `arrays` gave, checked against the length of a row."""
        values: dict[str, Any] = {name: x if x.ndim else x.item() for name, x in arrays.items()}
        readout = cls(**values)
        try:
            if not all(np.isfinite(x).all() for name, x in arrays.items() if name != "classes"):
                raise ValueError("a number is not finite")
            if np.shape(readout.mean) != (features,) or not np.greater(readout.scale, 0).all():
                raise ValueError("its scaling does not fit the rows")
            if readout.predictions(readout.mean[None])[0].shape != readout.baseline().shape:
                raise ValueError("its prior does not fit its outputs")
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"the readout is damaged ({error})") from error
        return readout

    @property
    def target_count(self) -> int:
        return len(self.intercept) // (1 if self.classes is None else len(self.classes))

    def predictions(
        self, rows: np.ndarray, lifted: np.ndarray | None = None
    ) -> Float[np.ndarray, "n targets *classes"]:
        """Each target's value, or the probabilities of its classes. `lifted` spares it lifting the rows."""
        return self._finished(self._outputs(rows, lifted))

    def baseline(self) -> Float[np.ndarray, "targets ..."]:
        """The prediction that knows nothing of the graph."""
        return self._finished(self._prior())[0]

    def _prior(self) -> Float[np.ndarray, "1 outputs"]:
        return self._outputs(self.mean[None]) if self.prior is None else self.prior[None]

    def slopes(
        self, rows: np.ndarray, target: int, codes: Int[np.ndarray, " n"]
    ) -> Float[np.ndarray, "n features"]:
        """For each row a vector g, such that g·(row − mean) is what the row adds to the baseline, over `unit`.

        The prediction is that for `target`: its value, or the probability of the row's class in `codes`.
        """
        start, end = self._prior(), self._outputs(rows)
        if self.classes is None:
            columns = slice(target, target + 1)
            change, kept = ((each(end) - each(start))[:, columns] for each in (np.asarray, self._clipped))
            rates = np.divide(kept, change, out=np.ones_like(change), where=change != 0)
        else:
            columns = slice(target * len(self.classes), (target + 1) * len(self.classes))
            doubt = np.broadcast_to(self.doubt, self.target_count)[target]
            rates = (1 - doubt) * _mean_softmax_gradient(start[:, columns], end[:, columns], codes)
        factors = (rates @ self.coefficients[:, columns].T).astype(np.float32)
        if self.landmarks is not None:
            factors = secant_slopes((rows - self.mean) / self.scale, self.landmarks, factors)
        return factors / self.scale

    def _outputs(self, rows: np.ndarray, lifted: np.ndarray | None = None) -> Float[np.ndarray, "n outputs"]:
        if lifted is None:
            scaled = (rows - self.mean) / self.scale
            lifted = scaled if self.landmarks is None else lift(scaled, self.landmarks)
        return lifted @ self.coefficients + self.intercept

    def _clipped(self, outputs: np.ndarray) -> np.ndarray:
        return outputs if self.limits is None else outputs.clip(*self.limits)

    def _finished(self, outputs: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return self._clipped(outputs) * self.unit
        logits = outputs.reshape(len(outputs), self.target_count, len(self.classes))
        doubt = np.reshape(self.doubt, (-1, 1))
        return (1 - doubt) * softmax(logits, axis=2) + doubt / len(self.classes)


def _mean_softmax_gradient(start: np.ndarray, end: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """The gradient of the probability of `codes`, averaged along the line between two sets of logits."""
    own, total = codes[:, None] == np.arange(end.shape[1]), np.zeros_like(end)
    for point, weight in zip(*np.polynomial.legendre.leggauss(_QUADRATURE_POINTS), strict=True):
        chances = softmax(start + (point + 1) / 2 * (end - start), axis=1)
        total += weight / 2 * chances[own][:, None] * (own - chances)
    return total
