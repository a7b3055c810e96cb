"""The partial variational autoencoder (Ma et al. 2019; thesis 3.2.3), which conditions on any subset of a row."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from afaray.models.classifier import jitter, random_subsets, validation_states
from afaray.models.likelihood import ColumnLikelihood
from afaray.models.networks import mlp
from afaray.models.training import Curve, fit, scarcity, steps_for
from afaray.problem import Evidence, Problem, Rows

LATENT = 16
_WIDTH = 128
_BATCH_ROWS = 256
_ROWS_PER_PASS = 4096
_BASE_STEPS = 800
_MOST_STEPS = 8000
_LEARNING_RATE = 5e-3
_WEIGHT_DECAY = 0.6
_BETA_RISE = 0.25
_INPUT_NOISE = 0.2
_INPUT_PENALTY = 1e-3
_OUTPUT_PENALTY = 2e-3


@dataclass(frozen=True, eq=False)
class Noise:
    """The randomness behind some draws from the model. All but `labels` is standard normal."""

    labels: Tensor
    """[draws], uniform."""
    latents: Tensor
    """[draws, LATENT]"""
    columns: Tensor
    """[draws, columns]"""


class PartialVae(nn.Module):
    """Rows come from a label, a standard normal latent and a decoder that reads both.

    The encoder embeds each value that is seen, by a piecewise linear map of its own column, and sums the embeddings,
    so it depends on no order. The classifier head and the latent's posterior read that sum.

    Deviations from the thesis: the class is a second latent variable (Kingma et al. 2014), which the head infers from
    the encoder's sum, not from the Gaussian latent. So drawn rows come with their class, and draws given few values
    are a mixture over the classes. The sum is computed as one linear layer. Beta rises to 1 early in training, and the
    decoder learns its deviations. A target that is a number takes the class's place, in standard units: the head
    gives its mean and deviation, and it is drawn in the shape of `Target`.
    """

    log_prior: Tensor
    filled_share: Tensor
    """[columns]: how often a cell that can be bought holds a value."""

    def __init__(self, problem: Problem) -> None:
        super().__init__()
        self.likelihood = ColumnLikelihood(problem)
        self.n_columns, self.task = len(problem.columns), problem.task
        action_of_score = self.likelihood.encoder.action_of_score
        self.action_of_input = torch.cat([action_of_score, action_of_score, problem.unmasker.action_of_column])
        self.embedding = nn.Linear(len(self.action_of_input), _WIDTH)
        self.head = mlp(_WIDTH, [_WIDTH], self.task.n_outputs)
        self.posterior = mlp(_WIDTH + self.task.n_encoded, [_WIDTH], 2 * LATENT)
        self.decoder = mlp(LATENT + self.task.n_encoded, [_WIDTH, _WIDTH], self.likelihood.n_outputs)
        self.register_buffer("log_prior", torch.zeros(self.task.n_outputs))
        self.register_buffer("filled_share", torch.ones(self.n_columns))

    def inputs(self, values: Tensor) -> Tensor:
        """[..., inputs] of the embedding, from `values` [..., columns]. Those of a NaN are all 0."""
        return self._inputs(self.likelihood.encoder.scores(values), ~values.isnan())

    def classify(self, embedded: Tensor) -> Tensor:
        """Logits from the sum of the embeddings."""
        return self.head(embedded.relu()) + self.log_prior

    def probabilities(self, evidence: Evidence) -> Tensor:
        return self.task.outputs(self.classify(self.embedding(self.inputs(evidence.values))))

    def sample_given(self, values: Tensor, noise: Noise) -> Tensor:
        """[rows, draws, columns] in the source's units, given `values` [rows, columns] that are NaN where unseen.

        Every row uses the same `noise`. Seen columns are drawn anew like the others.
        """
        embedded = self.embedding(self.inputs(values))
        encoded = self.task.encoded(self.task.draw(self.classify(embedded), noise.labels))
        means, log_deviations = self._latent(embedded[:, None].expand(-1, len(noise.labels), -1), encoded)
        outputs = self._decode(means + log_deviations.exp() * noise.latents, encoded)
        return self.likelihood.draw(outputs, noise.columns)

    @torch.no_grad()
    def sample_rows(self, n: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """New complete rows: values [n, columns] in the source's units, and labels [n]."""
        labels = self.task.draw(self.log_prior, torch.rand(n, generator=generator))
        values = []
        for part in labels.split(_ROWS_PER_PASS):
            outputs = self._decode(torch.randn(len(part), LATENT, generator=generator), self.task.encoded(part))
            values.append(self.likelihood.draw(outputs, torch.randn(len(part), self.n_columns, generator=generator)))
        return torch.cat(values), labels

    def losses(
        self, values: Tensor, labels: Tensor, generator: torch.Generator, input_noise: float = 0.0, beta: float = 1.0
    ) -> tuple[Tensor, Tensor]:
        """The mean negative ELBO of the `values` that are not NaN given their label, and the head's loss."""
        encoder = self.likelihood.encoder
        scores, seen = encoder.scores(values), ~values.isnan()
        noisy = jitter(scores, input_noise, generator) * seen[:, encoder.column_of_score] if input_noise else scores
        embedded = self.embedding(self._inputs(noisy, seen))
        encoded = self.task.encoded(labels)
        means, log_deviations = self._latent(embedded, encoded)
        deviations = log_deviations.exp()
        latents = means + deviations * torch.randn(means.shape, generator=generator)
        divergence = ((means.square() + deviations.square() - 1) / 2 - log_deviations).sum(1)
        reconstruction = self.likelihood.loss(self._decode(latents, encoded), values, scores)
        return (reconstruction + beta * divergence).mean(), self.task.training_loss(self.classify(embedded), labels)

    def _inputs(self, scores: Tensor, seen: Tensor) -> Tensor:
        return torch.cat([scores, scores.abs(), seen.float()], -1)

    def _latent(self, embedded: Tensor, encoded: Tensor) -> tuple[Tensor, Tensor]:
        means, log_deviations = self.posterior(torch.cat([embedded.relu(), encoded], -1)).chunk(2, -1)
        return means, log_deviations.clamp(max=2.0)

    def _decode(self, latents: Tensor, encoded: Tensor) -> Tensor:
        # Scaled up so that a label moves the decoder as far as the whole latent does.
        return self.decoder(torch.cat([latents, math.sqrt(LATENT) * encoded], -1))


def train_partial_vae(
    problem: Problem, train: Rows, validation: Rows, generator: torch.Generator, steps: int | None = None
) -> tuple[PartialVae, Curve]:
    """Fit the model to random subsets of each row's available values. Returns it with its validation losses."""
    unmasker = problem.unmasker
    steps = steps or steps_for(len(train), _BASE_STEPS, _MOST_STEPS)
    model = PartialVae(problem)
    values = unmasker.reveal(train.values, train.available)
    model.likelihood.fit(values)
    model.log_prior.copy_(model.task.prior(train.labels))
    model.filled_share.copy_((~values.isnan()).sum(0) / unmasker.columns(train.available).sum(0).clamp(min=1))
    sample, subsets = validation_states(validation, generator)
    validation_values = unmasker.reveal(sample.values, subsets)
    validation_seed = int(torch.randint(2**62, (), generator=generator))
    need = scarcity(len(train))
    input_noise = _INPUT_NOISE * math.sqrt(need)
    # The ELBO grows with the number of columns, and would drown the head's loss in the embedding that they share.
    weight = 1 / math.sqrt(model.n_columns)
    first_weights, last_weights = model.embedding.weight, model.decoder[-1].get_parameter("weight")

    def batch_loss(step: int) -> Tensor:
        rows = torch.randint(len(train), (_BATCH_ROWS,), generator=generator)
        shown = unmasker.reveal(values[rows], random_subsets(train.available[rows], generator))
        # With the whole divergence from the start, the decoder learns to ignore the latent and never recovers.
        beta = min(1.0, step / (_BETA_RISE * steps))
        elbo, head_loss = model.losses(shown, train.labels[rows], generator, input_noise, beta)
        # Group lassos let the model treat a column of noise as unrelated to everything else.
        penalty = _INPUT_PENALTY * first_weights.norm(dim=0).sum() + _OUTPUT_PENALTY * last_weights.norm(dim=1).sum()
        return weight * elbo + head_loss + need * penalty

    def validation_loss() -> float:
        # The same latent noise at every check, so that luck does not choose the weights.
        noise = torch.Generator().manual_seed(validation_seed)
        elbo, head_loss = model.losses(validation_values, sample.labels, noise)
        return float(weight * elbo + head_loss)

    curve = fit(
        model,
        batch_loss,
        validation_loss,
        steps=steps,
        learning_rate=_LEARNING_RATE,
        weight_decay=_WEIGHT_DECAY * need,
    )
    return model, curve
