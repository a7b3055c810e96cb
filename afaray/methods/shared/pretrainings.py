"""The generative models that several methods need as stages."""

from pydantic import Field

from afaray.errors import ProtocolError
from afaray.methods.contexts import PolicyContext, TrainingContext
from afaray.methods.contract import Pretraining
from afaray.methods.state import State
from afaray.models.mixture.search import fit_mixtures
from afaray.models.networks import loaded
from afaray.models.partial_vae import PartialVae, train_partial_vae

_BINS = 6
_MOST_COLUMNS_TO_BIN = 256


class MixtureStage(Pretraining):
    """Keeps two of the candidates: the one that predicts the class best, and the one that draws rows best."""

    name = "mixture"
    purpose = "mixture"

    def train(self, context: TrainingContext) -> State:
        training_data = context.problem, context.train, context.validation, context.generator
        families = {"gaussian": fit_mixtures(*training_data)}
        if 0 < len(families["gaussian"][0].mixture.columns.numeric) <= _MOST_COLUMNS_TO_BIN:
            families["binned"] = fit_mixtures(*training_data, bins=_BINS)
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


class PartialVaeStage(Pretraining):
    name = "partial_vae"
    purpose = "partial_vae"

    class Settings(Pretraining.Settings):
        steps: int | None = Field(None, ge=1)
        """Gradient steps. By default 800 for up to 600 training rows, growing with their root to at most 8,000."""

    settings: Settings

    def train(self, context: TrainingContext) -> State:
        model, curve = train_partial_vae(
            context.problem, context.train, context.validation, context.generator, self.settings.steps
        )
        context.notes.curves["validation_loss"] = curve
        return model.state_dict()


def partial_vae(context: TrainingContext | PolicyContext) -> PartialVae:
    """The model that `PartialVaeStage` trained, frozen."""
    if PartialVaeStage.name not in context.pretrained:
        raise ProtocolError("it used the partial VAE, which its needs() does not list")
    return loaded(PartialVae(context.problem), context.pretrained[PartialVaeStage.name])
