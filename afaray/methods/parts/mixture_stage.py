"""The mixture models as a stage, which `lookahead` and completion share."""

from afaray.methods.contexts import State, TrainingContext
from afaray.methods.contract import Pretraining
from afaray.models.mixture_search import fit_mixtures


class MixtureStage(Pretraining):
    """Keeps two of the candidates: the one that predicts the class best, and the one that draws rows best."""

    name = "mixture"
    purpose = "mixture"

    def train(self, context: TrainingContext) -> State:
        found = fit_mixtures(context.problem, context.train, context.validation, context.generator)
        by_size = sorted(found, key=lambda one: (one.mixture.weights.numel(), -one.class_loss))
        losses = {one.mixture.weights.numel(): one.class_loss for one in by_size}
        context.notes.curves["validation_loss_by_components"] = list(losses.items())
        return {
            "predictive": min(found, key=lambda one: one.predictive_loss).mixture.state(),
            "generative": min(found, key=lambda one: one.generative_loss).mixture.state(),
        }
