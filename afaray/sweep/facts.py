"""What the results keep of a data set, so that a report needs no access to the data."""

import json
from pathlib import Path
from typing import Any

from afaray.sweep.data_entries import PlannedData


def dataset_row(data: PlannedData) -> dict[str, Any]:
    problem, image = data.dataset.problem, data.dataset.problem.image
    return {
        "dataset": data.label,
        "source": data.entry.name or Path(data.entry.path or "Python").name,
        "params": json.dumps(data.entry.params, sort_keys=True),
        "group": data.dataset.recipe.group,
        "metric": problem.metric,
        "actions": problem.actions,
        "prices": problem.prices.full.tolist(),
        "classes": problem.classes,
        "positive": None if problem.positive is None else problem.classes[problem.positive],
        "horizon": problem.horizon,
        "error_costs": None if problem.error_costs is None else problem.error_costs.tolist(),
        "image_shape": image and image.shape,
        "patch": image and image.patch,
        "cautions": data.dataset.warnings(),
        "digest": data.key,
        **data.dataset.facts(),
    }
