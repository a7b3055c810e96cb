"""The mixture models as a stage, which `lookahead` and completion share."""

from afaray.methods.contexts import State, TrainingContext
from afaray.methods.contract import Pretraining
from afaray.models.mixture_search import fit_mixtures

_BINS = 6
_MOST_COLUMNS_TO_BIN = 256


class MixtureStage(Pretraining):
    """Keeps two of the candidates: the one that predicts the class best, and the one that draws rows best."""

    name = "mixture"
    purpose = "mixture"

    def train(self, context: TrainingContext) -> State:
        material = context.problem, context.train, context.validation, context.generator
        families = {"gaussian": fit_mixtures(*material)}
        if 0 < len(families["gaussian"][0].mixture.columns.numeric) <= _MOST_COLUMNS_TO_BIN:
            families["binned"] = fit_mixtures(*material, bins=_BINS)
        for name, found in families.items():
            worst_first = sorted(found, key=lambda one: -one.class_loss)
            losses = {one.mixture.weights.numel(): one.class_loss for one in worst_first}
            context.notes.curves[f"{name}_loss_by_components"] = sorted(losses.items())
        # Densities of numbers and of bins do not compare, so between the families the class alone decides.
        finalists = [min(found, key=lambda one: one.predictive_loss) for found in families.values()]
        return {
            "predictive": min(finalists, key=lambda one: one.class_loss).mixture.state(),
            "generative": min(families["gaussian"], key=lambda one: one.generative_loss).mixture.state(),
        }
