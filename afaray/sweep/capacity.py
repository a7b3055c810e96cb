"""How many cells of each size a cluster holds now, and whether it ever can hold one."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from afaray.errors import InputError
from afaray.sweep.cells import Cell
from afaray.sweep.nodes import Growth
from afaray.sweep.resources import Resources, describe_amounts

Node = Mapping[str, float]


class Capacity:
    """`most_cpus` is the user's limit on the CPUs of all cells that run at once."""

    def __init__(
        self, cells: Iterable[Cell], growth: Growth, most_cpus: int | None, say: Callable[[str], None]
    ) -> None:
        self.most_cpus = most_cpus or math.inf
        self.slots: dict[Resources, int] = {}
        self.cpus = 1
        self._askers = {cell.resources: cell.coordinates["method"] for cell in cells}
        self._growth, self._say = growth, say
        self._once_met: set[Resources] = set()

    def update(self, nodes: Sequence[Node]) -> None:
        self.cpus = max(1, int(min(self.most_cpus, sum(node.get("CPU", 0) for node in nodes))))
        for resources, method in self._askers.items():
            slots = sum(map(resources.times_in, nodes))
            request = f"{method} asks for {describe_amounts(resources.for_ray())} a cell"
            if resources.cpus > self.most_cpus:
                raise InputError(f"{request}, but --cpus is {self.most_cpus}. Raise it, or lower 'resources'.")
            if slots:
                self._once_met.add(resources)
            elif resources not in self._once_met and not self._may_come(resources, nodes):
                raise InputError(
                    f"{request}, and no node has that. {self._describe(nodes)} Lower 'resources', or add such a node."
                )
            elif self.slots.get(resources) != 0:
                self._say(f"{request}. Waiting for a node that has that.")
            self.slots[resources] = slots

    def _may_come(self, resources: Resources, nodes: Sequence[Node]) -> bool:
        for known in self._growth.node_types:
            if "CPU" in known and resources.times_in({"memory": math.inf, **known}):
                return True
            if "CPU" not in known and len(nodes) < self._growth.most_nodes:
                return True
        return False

    def _describe(self, nodes: Sequence[Node]) -> str:
        counts = Counter(map(describe_amounts, nodes))
        text = f"Nodes: {'; '.join(f'{count} with {amounts}' for amounts, count in counts.items())}."
        addable = "; ".join(describe_amounts(known) for known in self._growth.node_types if known.get("CPU"))
        return f"{text} The autoscaler can add: {addable}." if addable else text
