"""How well the mixture and the partial VAE fill blocked training values. Neither is told the class."""

import torch

from afaray.data.splits import rows_for_training
from afaray.methods.fitting import TrainingData, train_stage
from afaray.methods.shared.pretrainings import MixtureStage, PartialVaeStage
from afaray.methods.stages import View
from afaray.models.mixture.model import Mixture
from afaray.models.networks import loaded
from afaray.models.partial_vae import LATENT, Noise, PartialVae
from afaray.problem import stream
from afaray.problem.missingness import Missingness
from afaray.shards import Shards
from afaray.sweep.stages.views import masked_split
from tests.benchmarks.planning import RATES
from tests.problems import built_in

SEED, DRAWS = 0, 50


def by_mixture(problem, state, values, generator):
    mixture = Mixture.from_state(state["generative"])
    components = mixture.belief(values).multinomial(DRAWS, replacement=True, generator=generator).flatten()
    quantiles, filled = torch.rand(2, len(components), values.shape[1], generator=generator)
    return mixture.draw(components, quantiles, filled).view(len(values), DRAWS, -1)


def by_vae(problem, state, values, generator):
    normal = (torch.randn(DRAWS, width, generator=generator) for width in (LATENT, values.shape[1]))
    noise = Noise(torch.rand(DRAWS, generator=generator), *normal)
    return loaded(PartialVae(problem), state).sample_given(values, noise)


def filling():
    for name, rate in RATES.items():
        dataset = built_in(name)
        problem, truth = dataset.problem, dataset.split(SEED).train.values
        split = masked_split(dataset, View("", SEED, Missingness("mcar", rate))).split
        data = TrainingData(problem, *rows_for_training(problem, split, SEED), SEED)
        blocked = data.train.values.isnan()
        for stage, fill in ((MixtureStage(), by_mixture), (PartialVaeStage(), by_vae)):
            state = train_stage(stage, data, None, {}, Shards())[0]
            errors = fill(problem, state, data.train.values, stream(SEED, "filling")).mean(1) - truth
            yield f"{name} at {rate} MCAR: RMSE of {stage.name}", "-", f"{errors[blocked].square().mean().sqrt():.3f}"


GOALS = {"filling": filling}
