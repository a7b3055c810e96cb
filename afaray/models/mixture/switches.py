"""Finds switches: columns whose values change what other columns say about the class.

EM from a random start does not find them among noise, so the cells into which they cut the rows are its starts.
"""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from afaray.models.mixture.columns import Columns
from afaray.problem import Problem, Rows

MOST_CELLS = 48
_MOST_DEPTH = 6
_MOST_FEATURES = 400
_MOST_FEATURES_FOR_ROOTS = 150
_ROWS_PER_NODE = 2000
_ROWS_FOR_COMBINATIONS = 600
_ROWS_TO_CLUSTER = 400
_FEWEST_ROWS_PER_CLASS = 12
_OUTRIGHT = 3
_MOST_ROOTS = 16
# Multiplications that one kind of switch may take at the root.
_WORK = 2.5e9
_CELLS_PER_PASS = 1024


def partitions(problem: Problem, columns: Columns, train: Rows) -> Iterator[Tensor]:
    """Ways to cut the rows into cells: [rows], numbered from 0, and -1 where a row lacks a switch's value.

    First come the best many-valued switches, each alone; then a tree of switches, one level deeper each time; then
    a tree under the many-valued switch whose cells hold the best further switches.
    """
    search = _Search(problem, columns, train)
    everything = torch.arange(len(train))
    roots = search.many_valued
    if len(roots):
        merits = search.merits(roots[:, :_ROWS_PER_NODE], everything[:_ROWS_PER_NODE])
        roots = roots[merits.argsort(descending=True, stable=True)]
    yield from roots[:_OUTRIGHT]
    yield from _tree(search, [everything], len(train))
    promises = [sum(map(search.promise, _members(everything, root))) for root in roots[:_MOST_ROOTS]]
    if any(promises):
        yield from _tree(search, _members(everything, roots[promises.index(max(promises))]), len(train))


def _members(rows: Tensor, cells: Tensor) -> list[Tensor]:
    return [rows[cells == cell] for cell in cells[cells >= 0].unique()]


def _tree(search: "_Search", growing: list[Tensor], n_rows: int) -> Iterator[Tensor]:
    settled: list[Tensor] = []
    for _ in range(_MOST_DEPTH):
        nodes, growing = growing, []
        for place, rows in enumerate(nodes):
            parts = search.parts(rows)
            if len(parts) > 1 and len(settled) + len(growing) + len(nodes[place + 1 :]) + len(parts) <= MOST_CELLS:
                growing += parts
            else:
                settled.append(rows)
        if not growing:
            return
        cells = torch.full((n_rows,), -1)
        for number, rows in enumerate(settled + growing):
            cells[rows] = number
        yield cells


class _Search:
    def __init__(self, problem: Problem, columns: Columns, train: Rows) -> None:
        self._labels, self._n_classes = train.labels, problem.n_classes
        features, present = columns.features(train.values), columns.present(train.values)
        self.many_valued = _many_valued(problem, columns, features, present)
        # The first level of a column of one or two says nothing more.
        variable = columns.variable_of_level
        spare = (variable.diff(prepend=torch.tensor([-1])) > 0) & (variable.bincount()[variable] <= 2)
        kept = torch.cat([torch.ones(len(columns.numeric), dtype=torch.bool), ~spare])
        self._features, self._present = features[:, kept], present[:, kept]
        self._is_number = torch.arange(int(kept.sum())) < len(columns.numeric)
        if len(self._is_number) > _MOST_FEATURES:
            everything = torch.arange(len(train))
            alone = self._associations(torch.zeros_like(everything)[None], self._by_class(everything))[0][0]
            kept = alone.argsort(descending=True, stable=True)[:_MOST_FEATURES]
            self._features, self._present = self._features[:, kept], self._present[:, kept]
            self._is_number = self._is_number[kept]

    def parts(self, rows: Tensor) -> list[Tensor]:
        """`rows` cut by their best switch, or nothing if no switch stands out from chance."""
        if not self._can_cut(rows):
            return []
        best, cells = 0.0, torch.full_like(rows, -1)
        for simple, combinations, n_rows in self._kinds(rows):
            sample = simple[:, :n_rows]
            batches = combinations.split(max(1, _CELLS_PER_PASS // (int(simple.max()) + 1) ** combinations.shape[1]))
            by_class = self._by_class(rows[:n_rows])
            merits = torch.cat([self._merits(_combined(sample, batch), by_class) for batch in batches])
            if (surplus := self._surplus(merits) / sample.shape[1]) > best:
                best, cells = surplus, _combined(simple, combinations[merits.argmax()][None])[0]
        return _members(rows, cells)

    def promise(self, rows: Tensor) -> float:
        """By how much the best two-valued switch of `rows` stands out from chance."""
        rows = rows[:_ROWS_FOR_COMBINATIONS]
        if not self._can_cut(rows) or len(self._is_number) > _MOST_FEATURES_FOR_ROOTS:
            return 0.0
        return max(0.0, self._surplus(self._merits(self._cut_at(rows, 0.5), self._by_class(rows))))

    def _can_cut(self, rows: Tensor) -> bool:
        return len(rows) >= _FEWEST_ROWS_PER_CLASS * self._n_classes and len(self._is_number) > 0

    def _surplus(self, merits: Tensor) -> float:
        # Under chance each feature adds 0.25 to a merit, give or take 0.56.
        n_features = len(self._is_number)
        return float(merits.max()) - 0.25 * n_features - 1.7 * math.sqrt(n_features) - math.log(len(merits))

    def merits(self, switches: Tensor, rows: Tensor) -> Tensor:
        """[switches]: the evidence, in nats, that features say more about the class within each one's cells."""
        by_class = self._by_class(rows)
        return torch.cat([self._merits(part, by_class) for part in switches.split(_CELLS_PER_PASS // MOST_CELLS)])

    def _kinds(self, rows: Tensor) -> Iterator[tuple[Tensor, Tensor, int]]:
        """Simple switches [switches, rows], the combinations of them to try, and on how many rows."""

        def affordable(n_cells: int, n_rows: int) -> bool:
            work = n_cells * len(self._is_number) * (min(len(rows), n_rows) + 40 * self._n_classes)
            return work <= _WORK * len(rows) / len(self._labels)

        halves = singles = self._cut_at(rows, 0.5)
        if self._is_number.any() and affordable(14 * int(self._is_number.sum()), _ROWS_PER_NODE):
            others = (self._cut_at(rows, eighths / 8)[self._is_number] for eighths in (1, 2, 3, 5, 6, 7))
            singles = torch.cat([halves, *others])
        for simple in (self.many_valued[:, rows], singles):
            if (simple > 0).any():
                yield simple, torch.arange(len(simple))[:, None], _ROWS_PER_NODE
        halves = halves[(halves == 0).any(1) & (halves == 1).any(1)]
        for size in (2, 3, 4):
            if len(halves) > size and affordable(math.comb(len(halves), size) << size, _ROWS_FOR_COMBINATIONS):
                yield halves, torch.combinations(torch.arange(len(halves)), size), _ROWS_FOR_COMBINATIONS

    def _cut_at(self, rows: Tensor, share: float) -> Tensor:
        """[features, rows]: each feature as a two-valued switch, with this `share` of a number's values in cell 0."""
        features, present = self._features[rows].T, self._present[rows].T > 0
        numbers = features[self._is_number].where(present[self._is_number], torch.nan)
        cuts = torch.full((len(features), 1), 0.5)
        if len(numbers):
            cuts[self._is_number] = numbers[:, :_ROWS_PER_NODE].nanquantile(share, 1, keepdim=True)
        return (features > cuts).long().where(present, -1)

    def _by_class(self, rows: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each class its places among `rows`, and their standardised features beside their presence."""
        features, present = self._features[rows], self._present[rows]
        counts = present.sum(0).clamp(min=1)
        centred = (features - features.sum(0) / counts) * present
        scaled = centred / (centred.square().sum(0) / counts).sqrt().clamp(min=1e-3)
        both, labels = torch.cat([scaled, present], 1), self._labels[rows]
        return [(labels == label, both[labels == label]) for label in labels.unique()]

    def _merits(self, switches: Tensor, by_class: list[tuple[Tensor, Tensor]]) -> Tensor:
        squares, freedom = self._associations(torch.cat([torch.zeros_like(switches[:1]), switches]), by_class)
        freedom = (freedom[1:] - freedom[0]).clamp(min=1)
        ratio = ((squares[1:] - squares[0]) / freedom).clamp(min=1)
        # The log-likelihood ratio of an inflated chi-square against a plain one.
        return (freedom * (ratio - 1 - ratio.log())).sum(1) / 2

    @staticmethod
    def _associations(switches: Tensor, by_class: list[tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """[switches, features]: sums of squares between the classes within cells, and their degrees of freedom."""
        cells = torch.arange(int(switches.max()) + 1, dtype=torch.int8)[:, None]
        overall = squares = freedom = torch.zeros(())
        for places, both in by_class:
            sums = (switches[:, None, places].char() == cells).float() @ both
            totals, counts = sums.chunk(2, -1)
            overall = overall + sums
            squares, freedom = squares + totals.square() / counts.clamp(min=1), freedom + counts.clamp(max=1)
        totals, counts = overall.chunk(2, -1)
        return (squares - totals.square() / counts.clamp(min=1)).sum(1), (freedom - counts.clamp(max=1)).sum(1)


def _combined(simple: Tensor, combinations: Tensor) -> Tensor:
    """[combinations, rows]: the cells of several two-valued switches at once, or of any one switch."""
    cells = simple[combinations[:, 0]]
    for others in combinations.T[1:]:
        cells = (2 * cells + simple[others]).where(simple[others] >= 0, -1)
    return cells


def _many_valued(problem: Problem, columns: Columns, features: Tensor, present: Tensor) -> Tensor:
    """[switches, rows]: the levels of each column that has several, and the clusters of each group of columns."""
    switches, column_of = [], columns.column_of_feature
    for column in columns.column_of_level.unique():
        codes = features[:, column_of == column]
        if 2 < codes.shape[1] <= MOST_CELLS:
            switches.append(codes.argmax(1).where(codes.any(1), -1))
    owners = problem.unmasker.action_of_column
    for action in (owners.bincount()[: problem.n_actions] > 1).nonzero()[:, 0]:
        own = owners[column_of] == action
        whole = present[:, own].all(1)
        if whole.sum() > MOST_CELLS:
            switches.append(_clusters(features[:, own], whole).where(whole, -1))
    return torch.stack(switches) if switches else torch.zeros(0, len(features), dtype=torch.int64)


def _clusters(points: Tensor, usable: Tensor) -> Tensor:
    """[rows]: Ward's clusters, as many as leave the widest gap between one merge and the next."""
    from scipy.cluster import hierarchy

    sample = points[usable][:_ROWS_TO_CLUSTER]
    merges = hierarchy.ward(sample.numpy())
    heights = torch.tensor(merges[::-1, 2][:MOST_CELLS].copy()) + 1e-6
    count = int((heights[:-1] / heights[1:]).argmax()) + 2
    members = torch.tensor(hierarchy.fcluster(merges, count, "maxclust"))
    centres = torch.stack([sample[members == cluster].mean(0) for cluster in members.unique()])
    return torch.cdist(points, centres).argmin(1)
