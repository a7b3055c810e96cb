"""Gradient-boosted trees (Chen and Guestrin 2016), as a static policy."""

from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import TrainingContext
from afaray.methods.contract import Pretraining
from afaray.methods.shared.static import Baseline, BaselineModel, Predictor, library_seed
from afaray.methods.state import State
from afaray.models.decoding import sum_by_action
from afaray.models.encoding import Encoder
from afaray.problem import Problem

_PATIENCE = 10


class _Settings(Pretraining.Settings):
    eta: float = Field(0.2, gt=0, le=1)
    """The learning rate."""
    max_depth: int = Field(6, ge=1)
    """Of each tree."""
    colsample_bytree: float = Field(1.0, gt=0, le=1)
    """The share of the columns that each tree may split on."""
    rounds: int = Field(100, ge=1)
    """The most boosting rounds. Training ends after 10 that do not lower the validation loss, and keeps the best."""
    bins: int = Field(64, ge=2)
    """The most thresholds that are tried in a column."""


class BoostedModel(BaselineModel):
    name = "xgboost_model"

    class Settings(_Settings):
        pass

    settings: Settings

    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        import xgboost

        settings, n_classes = self.settings, context.problem.n_classes
        train, validation = (
            xgboost.DMatrix(encoder.scores(rows.values).numpy(), rows.labels.numpy(), nthread=1)
            for rows in (context.train, context.validation)
        )
        task = {"objective": "multi:softprob", "num_class": n_classes}
        parameters = {
            **(task if n_classes > 2 else {"objective": "binary:logistic"}),
            "eta": settings.eta,
            "max_depth": settings.max_depth,
            "colsample_bytree": settings.colsample_bytree,
            "max_bin": settings.bins,
            "nthread": 1,
            "seed": library_seed(context),
        }
        history: dict[str, Any] = {}
        booster = xgboost.train(
            parameters,
            train,
            settings.rounds,
            evals=[(validation, "validation")],
            evals_result=history,
            verbose_eval=False,
            callbacks=[xgboost.callback.EarlyStopping(rounds=_PATIENCE, save_best=True)],
        )
        (losses,) = history["validation"].values()
        context.notes.curves["validation_loss"] = list(enumerate(losses, 1))
        gains = booster.get_score(importance_type="total_gain")
        importances = torch.tensor([gains.get(f"f{score}", 0.0) for score in range(encoder.n_scores)])
        # XGBoost's own format, which is data and holds no code.
        return {"booster": np.frombuffer(booster.save_raw("ubj"), np.uint8)}, sum_by_action(encoder, importances)

    def predictor(self, problem: Problem, encoder: Encoder, model: State) -> Predictor:
        import xgboost

        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(model["booster"]))

        def predict(scores: Tensor) -> Tensor:
            chances = torch.as_tensor(booster.inplace_predict(scores.numpy()))
            return chances if problem.n_classes > 2 else torch.stack([1 - chances, chances], 1)

        return predict


class Xgboost(Baseline):
    """Buys by the total gain of an action's splits in XGBoost's trees, for its price. Needs the `xgboost` extra."""

    name = "xgboost"
    citation = """
@inproceedings{chen2016xgboost,
  title = {{XGBoost}: A Scalable Tree Boosting System},
  author = {Chen, Tianqi and Guestrin, Carlos},
  booktitle = {International Conference on Knowledge Discovery and Data Mining},
  year = {2016},
}
"""
    model = BoostedModel
    grids = {
        "default": {"colsample_bytree": [0.2, 1.0]},
        "paper": {"eta": [0.1, 0.3, 0.5], "max_depth": [3, 6, 9]},
    }

    class Settings(Baseline.Settings, _Settings):
        pass

    def refusal(self, problem: Problem) -> str | None:
        if find_spec("xgboost") is None:
            return "it needs XGBoost. Install it with: pip install 'afaray[xgboost]'"
        return super().refusal(problem)
