"""A random forest (Breiman 2001), as a static policy."""

import torch
from pydantic import Field
from torch import Tensor

from afaray.methods.contexts import TrainingContext
from afaray.methods.contract import Pretraining
from afaray.methods.shared.static import Baseline, BaselineModel, Predictor, library_seed, over_all_classes
from afaray.methods.state import State
from afaray.models.decoding import sum_by_action
from afaray.models.encoding import Encoder
from afaray.models.trees import Trees
from afaray.problem import Problem

_MOST_LEAVES = 4096
_ROWS_PER_PASS = 512
_EVEN_SHARE = 1e-3
"""The part of the vote that is spread evenly: one class with no votes must not rule a mean log loss."""


class _Settings(Pretraining.Settings):
    trees: int = Field(100, ge=1)
    """The size of the forest."""
    max_depth: int | None = Field(None, ge=1)
    """By default a tree grows until its leaves are pure, or number 4,096."""
    min_samples_leaf: int = Field(1, ge=1)
    """The fewest training rows in a leaf."""


class ForestModel(BaselineModel):
    name = "random_forest_model"

    class Settings(_Settings):
        pass

    settings: Settings

    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        from sklearn.ensemble import RandomForestClassifier

        settings, train = self.settings, context.train
        forest = RandomForestClassifier(
            settings.trees,
            max_depth=settings.max_depth,
            min_samples_leaf=settings.min_samples_leaf,
            max_leaf_nodes=_MOST_LEAVES if len(train) > _MOST_LEAVES else None,
            random_state=library_seed(context),
        ).fit(encoder.scores(train.values).numpy(), train.labels.numpy())
        importances = sum_by_action(encoder, torch.as_tensor(forest.feature_importances_))
        return {"classes": train.labels.unique(), "trees": vars(Trees.of(forest))}, importances

    def predictor(self, problem: Problem, encoder: Encoder, model: State) -> Predictor:
        trees = Trees(**model["trees"])

        def predict(scores: Tensor) -> Tensor:
            votes = torch.cat([torch.as_tensor(trees.predict(rows.numpy())) for rows in scores.split(_ROWS_PER_PASS)])
            return (
                over_all_classes(problem, model["classes"], votes) * (1 - _EVEN_SHARE) + _EVEN_SHARE / problem.n_classes
            )

        return predict


class RandomForest(Baseline):
    """Buys by the fall in Gini impurity that an action's splits bring in a random forest, for its price."""

    name = "random_forest"
    citation = """
@article{breiman2001random,
  title = {Random Forests},
  author = {Breiman, Leo},
  journal = {Machine Learning},
  year = {2001},
}
"""
    model = ForestModel
    grids = {"default": {"min_samples_leaf": [1, 4, 16]}, "paper": {"max_depth": [3, 5, 7]}}

    class Settings(Baseline.Settings, _Settings):
        pass
