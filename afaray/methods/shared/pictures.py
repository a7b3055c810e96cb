"""Lets a method that reads rows only through a masked classifier's encoder train on photographs."""

from dataclasses import replace

from afaray.methods.contexts import TrainingContext
from afaray.models.images.patch_book import numbered


def with_numbered_patches(context: TrainingContext) -> TrainingContext:
    """`context` with one column for each patch of a photograph. What is trained on it reads real pixels later."""
    problem, train, validation = numbered(context.problem, context.train, context.validation)
    if problem is context.problem:
        return context
    return replace(context, problem=problem, train=train, validation=validation)
