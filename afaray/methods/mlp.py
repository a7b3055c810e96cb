"""A multilayer perceptron on whole rows, as a static policy."""

import torch
from torch import Tensor

from afaray.methods.contexts import State, TrainingContext
from afaray.methods.shared.neural import DEFAULT_GRID, PAPER_GRID, NetworkSettings, fit_classifier
from afaray.methods.shared.static import Baseline, BaselineModel, Predictor
from afaray.models.decoding import sum_by_action
from afaray.models.encoding import Encoder
from afaray.models.networks import loaded, mlp
from afaray.models.self_supervision import VALIDATION_ROWS
from afaray.problem import Problem


class MlpModel(BaselineModel):
    name = "mlp_model"

    class Settings(NetworkSettings):
        pass

    settings: Settings

    def fit(self, context: TrainingContext, encoder: Encoder) -> tuple[State, Tensor]:
        network = self._network(context.problem, encoder)
        fit_classifier(context, encoder, network, self.settings)
        rows = torch.randperm(len(context.train), generator=context.generator)[:VALIDATION_ROWS]
        scores = encoder.scores(context.train.values[rows]).requires_grad_()
        logits = network(scores)
        margins = logits.gather(1, context.train.labels[rows, None])[:, 0] - logits.mean(1)
        (slopes,) = torch.autograd.grad(margins.sum(), scores)
        return network.state_dict(), sum_by_action(encoder, slopes * scores.detach()).abs().mean(0)

    def predictor(self, problem: Problem, encoder: Encoder, model: State) -> Predictor:
        network = loaded(self._network(problem, encoder), model)
        return lambda scores: network(scores).softmax(1)

    def _network(self, problem: Problem, encoder: Encoder) -> torch.nn.Module:
        return mlp(encoder.n_scores, self.settings.hidden, problem.n_classes, self.settings.dropout)


class Mlp(Baseline):
    """Classifies with a plain network, and buys by how much an action moves its answer, for the price.

    The paper gives it no ranking. Ours is gradient times input: the size of an action's part in the true class's logit
    above the mean logit, averaged over training rows.
    """

    name = "mlp"
    model = MlpModel
    grids = {"default": DEFAULT_GRID, "paper": PAPER_GRID}

    class Settings(Baseline.Settings, NetworkSettings):
        pass
