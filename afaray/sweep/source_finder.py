"""Imports a plug-in's modules from source that is held in memory."""

import linecache
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

from afaray.problem.streams import isolated


@dataclass(frozen=True)
class Source:
    path: str
    text: str
    is_package: bool


class _Finder(MetaPathFinder, Loader):
    """Imports the modules of one plug-in at a time from memory. Two plug-ins may each have their own `helpers`."""

    def __init__(self) -> None:
        self.importing = False
        self._sources: dict[str, Source] = {}
        self._displaced: dict[str, ModuleType] = {}

    def serve(self, sources: dict[str, Source]) -> None:
        if sources == self._sources:
            return
        for name in self._sources:
            sys.modules.pop(name, None)
        sys.modules.update(self._displaced)
        self._displaced = {name: sys.modules.pop(name) for name in sources if name in sys.modules}
        self._sources = sources
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        source = self._sources[name]
        spec = ModuleSpec(name, self, origin=source.path)
        spec.submodule_search_locations = [str(Path(source.path).parent)] if source.is_package else None
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        source = self._sources[module.__name__]
        # Tracebacks and the debugger then show the lines on any machine.
        linecache.cache[source.path] = (len(source.text), None, source.text.splitlines(True), source.path)
        was_importing, self.importing = self.importing, True
        try:
            with isolated(0, "import"):
                exec(compile(source.text, source.path, "exec", dont_inherit=True), module.__dict__)
        finally:
            self.importing = was_importing


FINDER = _Finder()
