"""A multilayer perceptron on whole rows, as a static policy."""

import torch
from torch import Tensor

from afaray.methods.contexts import TrainingContext
from afaray.methods.shared.neural import DEFAULT_GRID, PAPER_GRID, NetworkSettings, attributions, fit_classifier
from afaray.methods.shared.static import Baseline, BaselineModel, Predictor
from afaray.methods.state import State
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded, mlp
from afaray.problem import Problem


class MlpModel(BaselineModel):
    name = "mlp_model"
    version = 2

    class Settings(NetworkSettings):
        pass

    settings: Settings

    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        network = self._network(context.problem, encoder)
        fit_classifier(context, encoder, network, self.settings)
        return network.state_dict(), attributions(context, encoder, network)

    def predictor(self, problem: Problem, encoder: Encoder, model: State) -> Predictor:
        network = loaded(self._network(problem, encoder), model)
        return lambda scores: network(scores).softmax(1)

    def _network(self, problem: Problem, encoder: Encoder) -> torch.nn.Module:
        return mlp(encoder.n_scores, self.settings.hidden, problem.n_classes, self.settings.dropout)


class Mlp(Baseline):
    """Classifies with a plain network, and buys by how much an action moves its answer, for the price.

    The paper gives it no ranking. Ours is gradient times input: the size of an action's part in the true class's logit
    above the mean logit, averaged over training rows and squared.
    """

    name = "mlp"
    model = MlpModel
    grids = {"default": DEFAULT_GRID, "paper": PAPER_GRID}

    class Settings(Baseline.Settings, NetworkSettings):
        pass
