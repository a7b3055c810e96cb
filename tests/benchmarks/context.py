"""Who buys noisy CUBE-NM's context: the exact myopic policy, and the myopic methods when the context is a decoy."""

from dataclasses import replace

import torch
from torch.special import entr

from afaray.data.cube import BACKGROUND, BLOCK, N_CLASSES, CubeNm, block_means
from afaray.methods.dime import Dime
from afaray.methods.eddi import Eddi
from afaray.methods.fitting import fit_method
from afaray.methods.gdfs import Gdfs
from afaray.methods.shared.myopic import GreedyPolicy
from afaray.problem import Budget, play, stream
from tests.problems import built_in, training_data

SEEDS, BUDGET, CONTEXT = range(5), Budget(7), 0
NOISE, N_CONTEXTS = CubeNm().noise, CubeNm().contexts
# [classes, contexts, block columns]
MEANS = BACKGROUND + torch.einsum(
    "yj,cb->ycbj", torch.tensor(block_means() - BACKGROUND), torch.eye(N_CONTEXTS).double()
)
MEANS = MEANS.reshape(N_CLASSES, N_CONTEXTS, N_CONTEXTS * BLOCK)
GRID = torch.linspace(-5 * NOISE, 1 + 5 * NOISE, 41, dtype=torch.float64)


def posterior(values):
    """[rows, classes, contexts] under the generator's own model, from `values` that are NaN where unbought."""
    code, blocks = values[:, :N_CONTEXTS].double(), values[:, N_CONTEXTS:].double()
    misfit = ((blocks[:, None, None] - MEANS) / NOISE).square().nansum(-1)
    misfit += ((code[:, None] - torch.eye(N_CONTEXTS)) / (NOISE / 3)).square().nansum(-1)[:, None]
    return (-misfit / 2).flatten(1).softmax(1).view_as(misfit)


def mutual_information(joint):
    """Of the last two axes."""
    return entr(joint.sum(-1)).sum(-1) + entr(joint.sum(-2)).sum(-1) - entr(joint).sum((-1, -2))


def exact_information(values):
    """[rows, actions] in nats. The context's code counts as noiseless: its means lie 14 deviations apart."""
    belief = posterior(values)
    chances = (-((GRID - MEANS[..., None]) / NOISE).square() / 2).softmax(-1)
    of_columns = mutual_information(torch.einsum("ryc,ycjg->rjyg", belief, chances))
    return torch.cat([mutual_information(belief)[:, None], of_columns], 1)


def with_decoy(rows, seed):
    """Each row gets another's context, which then says nothing of its blocks."""
    others = torch.randperm(len(rows), generator=stream(seed, "decoy"))
    return replace(rows, values=torch.cat([rows.values[others, :N_CONTEXTS], rows.values[:, N_CONTEXTS:]], 1))


def line(what, actions_by_seed):
    def shares(steps):
        return ", ".join(f"{100 * (each[:, :steps] == CONTEXT).any(1).float().mean():.0f}" for each in actions_by_seed)

    return (
        f"{what}: per cent of rows that buy the context",
        "",
        f"first {shares(1)}; by step 3 {shares(3)}; at all {shares(None)}",
    )


def measure():
    dataset = built_in("cube_nm")
    problem = dataset.problem
    exact = GreedyPolicy(problem, lambda observation: exact_information(observation.values))
    played = [play(exact, problem, dataset.split(seed).test, BUDGET, seed).actions for seed in SEEDS]
    at_first = exact_information(torch.full((1, len(problem.columns)), torch.nan))
    lines = [("nats in the best first purchase", "", f"{at_first.max():.4f}"), line("the exact myopic policy", played)]
    for method in Eddi(), Gdfs(), Dime():
        played = []
        for seed in SEEDS:
            real = training_data(dataset, seed)
            rows = replace(real, train=with_decoy(real.train, seed), validation=with_decoy(real.validation, seed))
            played.append(
                fit_method(method, rows, BUDGET).play(with_decoy(dataset.split(seed).test, seed), BUDGET).actions
            )
        lines.append(line(f"{method.name} with a decoy", played))
    return lines


GOALS = {"context": measure}
