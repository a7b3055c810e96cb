"""The partial VAE as a stage, which EDDI and model-based ODIN share."""

from pydantic import Field

from afaray.errors import ProtocolError
from afaray.methods.contexts import PolicyContext, State, TrainingContext
from afaray.methods.contract import Pretraining
from afaray.models.networks import loaded
from afaray.models.partial_vae import PartialVae, train_partial_vae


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
