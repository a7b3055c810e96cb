"""Logistic regression with an elastic net (Tibshirani 1996; Zou and Hastie 2005), as a static policy."""

import warnings

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from afaray.methods.contexts import TrainingContext
from afaray.methods.contract import Pretraining
from afaray.methods.shared.static import Baseline, BaselineModel, Predictor, library_seed, over_all_classes
from afaray.methods.state import State
from afaray.models.decoding import sum_by_action
from afaray.models.encoding import Encoder
from afaray.problem import Problem


class _Settings(Pretraining.Settings):
    C: float = Field(1.0, gt=0)
    """The inverse of the penalty's strength."""
    l1_ratio: float = Field(0.5, ge=0, le=1)
    """The share of the penalty that is L1: 1 is the lasso, 0 is ridge."""
    epochs: int = Field(50, ge=1)
    """The most passes of the solver, SAGA, over the training rows."""


class LassoModel(BaselineModel):
    name = "lasso_model"
    version = 2

    class Settings(_Settings):
        pass

    settings: Settings

    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        settings, classes = self.settings, context.train.labels.unique()
        weights, biases = torch.zeros(len(classes), encoder.n_scores), torch.zeros(len(classes))
        if len(classes) > 1:
            model = LogisticRegression(
                C=settings.C,
                l1_ratio=settings.l1_ratio,
                solver="saga",
                max_iter=settings.epochs,
                random_state=library_seed(context),
            )
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", ConvergenceWarning)  # `epochs` is a limit that users set
                model.fit(encoder.scores(context.train.values).numpy(), context.train.labels.numpy())
            # Of two classes only the second gets coefficients.
            weights[-len(model.coef_) :] = torch.as_tensor(model.coef_)
            biases[-len(model.coef_) :] = torch.as_tensor(model.intercept_)
        importances = sum_by_action(encoder, weights.square().sum(0))
        return {"classes": classes, "weights": weights, "biases": biases}, importances

    def predictor(self, problem: Problem, encoder: Encoder, model: State) -> Predictor:
        def predict(scores: Tensor) -> Tensor:
            logits = functional.linear(scores, model["weights"], model["biases"])
            return over_all_classes(problem, model["classes"], logits.softmax(1))

        return predict


class Lasso(Baseline):
    """Buys by the size of an action's coefficients in an elastic-net logistic regression, for its price.

    The size is the sum of squares over the classes and the action's standardised columns.
    """

    name = "lasso"
    citation = """
@article{tibshirani1996regression,
  title = {Regression Shrinkage and Selection via the Lasso},
  author = {Tibshirani, Robert},
  journal = {Journal of the Royal Statistical Society, Series B},
  year = {1996},
}
@article{zou2005regularization,
  title = {Regularization and Variable Selection via the Elastic Net},
  author = {Zou, Hui and Hastie, Trevor},
  journal = {Journal of the Royal Statistical Society, Series B},
  year = {2005},
}
"""
    model = LassoModel
    grids = {
        "default": {"C": [0.1, 1.0, 10.0]},
        "paper": {"C": [10.0, 100.0, 1000.0], "l1_ratio": [0.0, 0.25, 0.5, 0.75, 1.0]},
    }

    class Settings(Baseline.Settings, _Settings):
        pass
