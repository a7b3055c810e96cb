"""A tree in the table's own words, as plain data. docs/flow-charts.md describes every key."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from afaray.data.dataset import Dataset
from afaray.data.reading import dates
from afaray.data.reading.columns import OTHER
from afaray.data.reading.dialect import TableFormat
from afaray.deploy.names import target_facts
from afaray.methods.tree.nodes import LEAF, Follower, Nodes
from afaray.metrics import REFER, REFER_NAME
from afaray.problem import Budget, Classifier, Problem, Rows, Trajectories
from afaray.problem.decisions import Decision
from afaray.problem.episode import chunks
from afaray.results.wording import with_ends

VERSION = 1
_DAY = 86_400
Record = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Counted:
    """The finished episodes that a chart counts at its ends."""

    name: Literal["test", "validation"]
    rows: Rows
    played: Trajectories


def flow_chart(
    classifier: Classifier | None,
    decision: Decision,
    problem: Problem,
    budget: Budget,
    dataset: Dataset,
    counted: Counted,
) -> Record | None:
    """None unless `classifier` is a tree's."""
    if not isinstance(classifier, Follower):
        return None
    writer = _Writer(problem, dataset.table_format, classifier.nodes, decision, counted)
    writer.add(0, (), 1, frozenset())
    limit, nodes = problem.limit(budget), writer.records
    ordered = {order["test"] for node in nodes for order in node["orders"]}
    asked = {node["question"]["column"] for node in nodes if node["question"]}
    return {
        "format": "afaray flow chart",
        "version": VERSION,
        "target": target_facts(problem, dataset.table_format),
        "classes": list(problem.classes),
        "positive": problem.positive_class,
        "budget": limit if limit < problem.prices.total else None,
        "currency": dataset.currency,
        "rules": problem.rules.by_name(problem.actions),
        "empty": dataset.options.empty,
        "tests": {name: _test(problem, place) for place, name in enumerate(problem.actions) if name in ordered},
        "columns": {
            name: _column(problem, dataset.table_format, place)
            for place, name in enumerate(problem.columns)
            if name in asked
        },
        "counted_on": counted.name,
        "total": writer.tally(slice(None)),
        "nodes": nodes,
    }


class _Writer:
    def __init__(
        self, problem: Problem, table_format: TableFormat, nodes: Nodes, decision: Decision, counted: Counted
    ) -> None:
        self._problem, self._format, self._nodes = problem, table_format, nodes
        self._decisions, self._labels = decision.of(problem, nodes.probabilities), counted.rows.labels
        self._intervals = None if problem.target is None else decision.interval(problem, nodes.probabilities)
        self._values = counted.rows.values
        rows, played, last = counted.rows, counted.played, torch.tensor([counted.played.actions.shape[1]])
        seen = (
            problem.unmasker.reveal(rows.values[some], played.take(some).bought(rows.given[some], last)[:, 0])
            for some in chunks(len(rows))
        )
        self._ends, self._costs = (
            torch.cat([nodes.ends(nodes.following(each)) for each in seen]),
            played.total_costs[:, -1],
        )
        self.records: list[Record] = []

    def add(self, node: int, held: tuple[int, ...], round_now: int, in_hand: frozenset[int]) -> int:
        """Writes `node` and all below it, and returns its id. `in_hand` are the columns that must have a value here."""
        problem, nodes = self._problem, self._nodes
        orders = nodes.orders_at(node)
        path = torch.tensor([held + orders], dtype=torch.int64)
        prices = problem.prices.along(torch.zeros(1, problem.n_actions, dtype=torch.bool), path)[
            0, len(held) :
        ].tolist()
        record: Record = {
            "id": len(self.records),
            "orders": [
                {"test": problem.actions[order], "price": price} for order, price in zip(orders, prices, strict=True)
            ],
            "round": round_now if orders and problem.rules.has_rounds else None,
            "waits": bool(nodes.waits[node]),
            **dict.fromkeys(["question", "yes", "no", "no_result"]),
            **self._verdict(node),
            "ended": self.tally(self._ends == node),
        }
        self.records.append(record)
        if nodes.columns[node] != LEAF:
            column, (*ways, no_result) = int(nodes.columns[node]), nodes.children[node].tolist()
            record["question"], flipped = self._question(node, column)
            for name, child in zip(("yes", "no"), ways[::-1] if flipped else ways, strict=True):
                certain = in_hand if child == no_result else in_hand | {column}
                record[name] = self.add(child, held + orders, round_now + record["waits"], certain)
            if column not in in_hand:
                record["no_result"] = "end" if no_result == node else "yes" if no_result == ways[flipped] else "no"
        return record["id"]

    def tally(self, here: Tensor | slice) -> Record:
        labels, ends = self._labels[here], self._ends[here]
        counts = {"cases": len(labels), "mean_cost": float(self._costs[here].mean()) if len(labels) else None}
        if self._intervals is None:
            return counts | self._mistakes(labels, self._decisions[ends])
        lower, upper = self._intervals[ends].T
        return counts | {
            "mae": float((self._decisions[ends] - labels).double().abs().mean()) if len(labels) else None,
            "outside": int(((labels < lower) | (labels > upper)).sum()),
        }

    def _verdict(self, node: int) -> Record:
        if self._intervals is None:
            classes, chances = self._problem.classes, map(_short, self._nodes.probabilities[node].tolist())
            prediction = (*classes, REFER_NAME)[self._decisions[node]]
            return {"prediction": prediction, "probabilities": dict(zip(classes, chances, strict=True))}
        number, *ends = map(_short, [float(self._decisions[node]), *self._intervals[node].tolist()])
        return {"prediction": number, "interval": ends, "written": with_ends(number, *ends)}

    def _mistakes(self, labels: Tensor, decided: Tensor) -> Record:
        classes, positive = self._problem.classes, self._problem.positive
        wrong = (decided != labels) & (decided != REFER)
        return {
            "by_class": dict(zip(classes, labels.bincount(minlength=len(classes)).tolist(), strict=True)),
            "errors": int(wrong.sum()),
            "misses": None if positive is None else int((wrong & (labels == positive)).sum()),
            "false_alarms": None if positive is None else int((wrong & (decided == positive)).sum()),
        }

    def _question(self, node: int, column: int) -> tuple[Record, bool]:
        """And whether it is put the other way round, to list fewer categories."""
        name, levels = self._problem.columns[column], self._problem.categories[column]
        if not levels:
            return _about_a_number(
                name, float(self._nodes.thresholds[node]), self._format, self._values[:, column]
            ), False
        members = self._nodes.members[node].tolist()
        sides = [
            [level for level, is_in in zip(levels, members, strict=False) if is_in == side] for side in (True, False)
        ]
        flipped = OTHER in sides[0] or (len(sides[1]) < len(sides[0]) and OTHER not in sides[1])
        return {"column": name, "comparison": "in", "value": sides[flipped], "written": None}, flipped


def _about_a_number(name: str, cut: float, table_format: TableFormat, results: Tensor) -> Record:
    origin = table_format.origins.get(name, 0.0)
    exact = Decimal(repr(_short(cut))) + Decimal(repr(origin))
    value, written = float(exact), format(exact.normalize(), "f")
    if name in table_format.dates:
        # Where results have a time of day, "up to this date" would be read as holding all of that day.
        has_clock = exact % 1 or (table_format.as_written(name, results) % 1 > 0).any()
        written = dates.shown(value) + f" {_clock(exact % 1 * _DAY + _DAY * (exact % 1 < 0))}" * bool(has_clock)
    elif name in table_format.times:
        written = _clock(exact)
    elif unit := table_format.units.get(name):
        written += f" {unit}"
    # Taking off the origin can round the threshold itself to the other side.
    comparison = "<=" if np.float32(value - origin) <= cut else "<"
    return {"column": name, "comparison": comparison, "value": value, "written": written}


def _clock(seconds: Decimal) -> str:
    minutes, rest = divmod(abs(seconds), 60)
    clock = f"{'-' * (seconds < 0)}{int(minutes // 60):02}:{int(minutes % 60):02}"
    return f"{clock}:{'0' * (rest < 10)}{rest.normalize():f}" if rest else clock


def _short(number: float) -> float:
    """The shortest decimal that float32 reads as `number`."""
    return float(np.format_float_scientific(np.float32(number)))


def _test(problem: Problem, action: int) -> Record:
    prices, columns = problem.prices, (problem.unmasker.action_of_column == action).nonzero()[:, 0].tolist()
    record = {"columns": [problem.columns[column] for column in columns], "price": float(prices.full[action])}
    if prices.discounted is None or prices.discount_groups is None or not prices.discount_groups[:, action].any():
        return record | {"discount": None}
    mates = prices.discount_groups[prices.discount_groups[:, action]].any(0).nonzero()[:, 0].tolist()
    after = [problem.actions[mate] for mate in mates if mate != action]
    return record | {"discount": {"price": float(prices.discounted[action]), "after": after}}


def _column(problem: Problem, table_format: TableFormat, column: int) -> Record:
    name, levels, owner = problem.columns[column], problem.categories[column], problem.unmasker.action_of_column[column]
    kinds = {"date": table_format.dates, "time": table_format.times}
    return {
        "test": (*problem.actions, None)[owner],
        "kind": "category" if levels else next((kind for kind, names in kinds.items() if name in names), "number"),
        "unit": table_format.units.get(name),
        "categories": levels and list(levels),
        "empty_marks": table_format.marks.get(name, []),
    }
