"""A classifier's output as evidence: by Bayes' rule, L(θ) ∝ score(θ) / training prior(θ)."""

from typing import Literal

import numpy as np

from fusion_core.arrays import Bools, Floats
from fusion_core.errors import InputError
from fusion_core.models.base import DEFAULT_CAP, Likelihood, as_distribution, check_length


class Scores(Likelihood, frozen=True, kw_only=True, tag="scores"):
    """An observation holds a score for each hypothesis. `prior` is uniform unless given."""

    input: Literal["probabilities", "logits"] = "probabilities"
    prior: tuple[float, ...] | None = None
    cap: float | None = DEFAULT_CAP

    def check(self, hypotheses: int) -> None:
        if self.prior is not None:
            check_length("prior", self.prior, hypotheses)
            if as_distribution("prior", self.prior).min() == 0:
                raise InputError("prior holds a 0, and scores cannot be divided by it")

    def columns(self, hypotheses: int) -> int:
        return hypotheses

    def rejects(self, observations: Floats) -> tuple[Bools, str]:
        wrong = ((observations < 0) | (observations > 1.001)) & (self.input == "probabilities")
        mend = 'for logits, the model needs input = "logits", or an agent without one --logits'
        return wrong, f"a probability from 0 to 1 ({mend})"

    def log_likelihood(self, observations: Floats) -> Floats:
        scores = observations if self.input == "logits" else np.log(observations)
        if self.prior is not None:
            scores = scores - np.log(self.prior)
        # Scores mean something only beside each other, so one empty cell voids the row.
        return np.where(np.isnan(scores).any(axis=1, keepdims=True), 0.0, scores)
