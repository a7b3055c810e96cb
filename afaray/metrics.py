"""Scores from labels and probabilities, for many steps at once."""

import numpy as np

SCORES = (
    "accuracy",
    "f1_macro",
    "f1_weighted",
    "auroc",
    "average_precision",
    "sensitivity",
    "specificity",
    "log_loss",
    "error_cost",
)
LOWER_IS_BETTER = ("log_loss", "error_cost")
SMALLEST_PROBABILITY = 1e-15
_RATINGS_PER_PASS = 1 << 20


def scores(
    labels: np.ndarray,
    probabilities: np.ndarray,
    predictions: np.ndarray,
    positive: int | None = None,
    error_costs: np.ndarray | None = None,
) -> dict[str, np.ndarray]:
    """Each of SCORES as [steps] float64, NaN where it does not apply.

    `labels` is [rows], `probabilities` [rows, steps, classes] and `predictions` [rows, steps].
    """
    n_rows, n_steps, n_classes = probabilities.shape
    places = (np.arange(n_steps) * n_classes + labels[:, None]) * n_classes + predictions
    confusion = np.bincount(places.ravel(), minlength=n_steps * n_classes**2).reshape(n_steps, n_classes, n_classes)
    of_truth = probabilities[np.arange(n_rows), :, labels].astype(np.float64)
    result = dict.fromkeys(SCORES, np.full(n_steps, np.nan)) | from_confusion(confusion, positive, error_costs)
    result["log_loss"] = -np.log(np.maximum(of_truth, SMALLEST_PROBABILITY)).mean(0)

    rankable = [label for label, count in enumerate(confusion[0].sum(1)) if 0 < count < n_rows]
    if n_classes == 2 and rankable:
        rankable = [1 if positive is None else positive]  # the other class's curve is its mirror image
    areas: dict[int, tuple[np.ndarray, np.ndarray]] = {}
    per_pass = max(1, _RATINGS_PER_PASS // (n_rows * n_steps))
    for some in (rankable[start : start + per_pass] for start in range(0, len(rankable), per_pass)):
        members = np.repeat(labels == np.array(some)[:, None], n_steps, axis=0)
        both = _areas(members, probabilities.T[some].reshape(-1, n_rows))
        areas |= zip(some, zip(*(area.reshape(-1, n_steps) for area in both), strict=True), strict=True)
    if areas:
        result["auroc"] = np.mean([auroc for auroc, _ in areas.values()], axis=0)
    if positive is not None and positive in areas:
        result["average_precision"] = areas[positive][1]
    return result


def from_confusion(
    confusion: np.ndarray, positive: int | None = None, error_costs: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The scores [lines] that need only counts [lines, true class, predicted class]; NaN where they do not apply."""
    hits, actual, predicted = confusion.diagonal(axis1=1, axis2=2), confusion.sum(2), confusion.sum(1)
    n_rows, f1 = actual.sum(1), 2 * hits / np.maximum(actual + predicted, 1)
    result = dict.fromkeys(("error_cost", "sensitivity", "specificity"), np.full(len(confusion), np.nan))
    with np.errstate(invalid="ignore"):
        result["accuracy"] = hits.sum(1) / n_rows
        result["f1_macro"] = f1.sum(1) / (actual + predicted > 0).sum(1)
        result["f1_weighted"] = (f1 * actual).sum(1) / n_rows
        if error_costs is not None:
            result["error_cost"] = (confusion * error_costs).sum((1, 2)) / n_rows
        if positive is not None:
            negatives = n_rows - actual[:, positive]
            result["sensitivity"] = hits[:, positive] / actual[:, positive]
            result["specificity"] = (negatives - predicted[:, positive] + hits[:, positive]) / negatives
    return result


def _areas(is_positive: np.ndarray, ratings: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The areas under the ROC and the precision-recall curve for each line. Both arguments are [lines, rows]."""
    n_rows, n_positive = is_positive.shape[1], is_positive.sum(1)
    order = np.argsort(-ratings, axis=1)
    ranked, hits = np.take_along_axis(ratings, order, 1), np.take_along_axis(is_positive, order, 1)
    # Tied rows share a threshold: each is judged by the first and last place of its tie.
    changes = ranked[:, 1:] != ranked[:, :-1]
    edge, places = np.ones((len(ratings), 1), bool), np.arange(n_rows)
    first = np.maximum.accumulate(np.where(np.hstack([edge, changes]), places, 0), axis=1)
    last = np.minimum.accumulate(np.where(np.hstack([changes, edge]), places, n_rows)[:, ::-1], axis=1)[:, ::-1]
    rank_sum = ((n_rows - (first + last) / 2) * hits).sum(1)
    auroc = (rank_sum - n_positive * (n_positive + 1) / 2) / (n_positive * (n_rows - n_positive))
    precision = np.take_along_axis(hits.cumsum(1), last, 1) / (last + 1)
    return auroc, (precision * hits).sum(1) / n_positive
