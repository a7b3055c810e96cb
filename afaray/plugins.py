"""Finds a user's class, hashes its source, and imports it from that source on any worker."""

import ast
import hashlib
import importlib
import importlib.util
import inspect
import linecache
import sys
import sysconfig
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from afaray.errors import InputError, unknown
from afaray.methods.contract import Method
from afaray.methods.registry import ENTRY_POINT_GROUP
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


@dataclass(frozen=True, eq=False)
class PlugIn:
    module: str
    attribute: str
    sources: dict[str, Source]
    """Its module and every local one that it imports, directly or not."""

    @cached_property
    def digest(self) -> str:
        texts = sorted((name, source.text) for name, source in self.sources.items())
        return hashlib.sha256(repr((self.module, self.attribute, texts)).encode()).hexdigest()

    def load(self) -> Any:
        FINDER.serve(self.sources)
        return getattr(importlib.import_module(self.module), self.attribute)


def installed_plug_ins() -> dict[str, str]:
    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=ENTRY_POINT_GROUP)}


def find_plug_in(reference: str, folder: Path) -> PlugIn:
    """Read and import the method `file.py:Class` (relative to `folder`) or `module:Class`."""
    plug_in = _read(reference, folder)
    _check_method(plug_in)
    return plug_in


def find_object(reference: str, folder: Path) -> PlugIn:
    """The same for anything else. An installed library is on every worker, so its source is not shipped."""
    where, _, attribute = reference.rpartition(":")
    root = None if where.endswith(".py") else _found_root(where.partition(".")[0])
    plug_in = PlugIn(where, attribute, {}) if root and _installed(root) else _read(reference, folder)
    if not hasattr(module := _imported(plug_in), attribute):
        raise InputError(unknown("class", attribute, [name for name, _ in inspect.getmembers(module, inspect.isclass)]))
    return plug_in


def _read(reference: str, folder: Path) -> PlugIn:
    where, _, attribute = reference.rpartition(":")
    if where.endswith(".py"):
        file = (folder / Path(where).expanduser()).resolve()
        if not file.is_file():
            nearby = sorted(other.name for other in file.parent.glob("*.py"))
            raise InputError(f"{file} does not exist: {unknown('file', file.name, nearby)}")
        root, module = file.parent, file.stem
        while (root / "__init__.py").is_file():
            root, module = root.parent, f"{root.name}.{module}"
        if "." in file.stem or _taken(module.partition(".")[0], root):
            raise InputError(f"{file} cannot be imported as {module!r}: that name is taken or not valid. Rename it.")
    else:
        root, module = _root_of(where, folder), where
    _imported(PlugIn(module, attribute, _gather(root, module)))
    # Importing it may have put more local folders on the path.
    return PlugIn(module, attribute, _gather(root, module))


@contextmanager
def borrowing_modules() -> Iterator[None]:
    """Afterwards the caller's own imports of a plug-in's modules are as they were, and follow the files again."""
    if FINDER.importing:
        raise InputError('it starts a sweep as it is imported. Put that under `if __name__ == "__main__":`.')
    try:
        yield
    finally:
        FINDER.serve({})


def _installed(root: Path) -> bool:
    places = (Path(sysconfig.get_path(name)).resolve() for name in ("stdlib", "purelib", "platlib"))
    return root.name in ("site-packages", "dist-packages") or root in places


def _file_of(root: Path, module: str) -> Path | None:
    base = root.joinpath(*module.split("."))
    return next((file for file in (base / "__init__.py", base.parent / f"{base.name}.py") if file.is_file()), None)


def _found_root(top: str) -> Path | None:
    """The folder from which Python itself would import the top-level module `top`."""
    FINDER.serve({})
    try:
        spec = importlib.util.find_spec(top)
    except (ImportError, ValueError):
        return None
    if spec is None:
        return None
    places = list(spec.submodule_search_locations or [spec.origin or "built-in"])
    return Path(places[0]).resolve().parent


def _taken(top: str, root: Path) -> bool:
    """Whether `top` names afaray or a library, which a user's file must not hide."""
    found = _found_root(top)
    return top == "afaray" or top in sys.stdlib_module_names or (found not in (None, root) and _installed(found))


def _local_root(top: str, beside: Path) -> Path | None:
    """The folder that holds the user's own module `top`: the plug-in's, or one on the path. None for a library."""
    if _taken(top, beside):
        return None
    if not _installed(beside) and (_file_of(beside, top) or (beside / top).is_dir()):
        return beside
    found = _found_root(top)
    return found if found and not _installed(found) else None


def _root_of(module: str, folder: Path) -> Path:
    top = module.partition(".")[0]
    if all(part.isidentifier() for part in module.split(".")) and top != "afaray":
        for root in (_found_root(top), folder.resolve()):
            if root and _file_of(root, module):
                return root
    raise InputError(f"there is no module {module!r}. Install it, put it beside the spec, or give 'file.py:Class'.")


def _gather(root: Path, first: str) -> dict[str, Source]:
    """Follow import statements, those inside functions too, through every module that is not an installed library."""
    sources: dict[str, Source] = {}
    roots: dict[str, Path | None] = {first.partition(".")[0]: root}
    waiting = [first]
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        home = roots[top] = roots[top] if top in roots else _local_root(top, root)
        if name in sources or home is None or (file := _file_of(home, name)) is None:
            continue
        try:
            source = Source(str(file), importlib.util.decode_source(file.read_bytes()), file.name == "__init__.py")
            tree = ast.parse(source.text, source.path)
        except SyntaxError as error:
            raise InputError(f"{file}, line {error.lineno}: the plug-in cannot be imported: {error.msg}.") from None
        except (OSError, ValueError) as error:
            raise InputError(f"{file}: the plug-in cannot be read: {error}.") from None
        sources[name] = source
        waiting += _imports(tree, name if source.is_package else name.rpartition(".")[0])
        parent = name
        while parent := parent.rpartition(".")[0]:
            waiting.append(parent)
            if _file_of(home, parent) is None:  # a folder without __init__.py
                sources[parent] = Source(str(home.joinpath(*parent.split("."), "__init__.py")), "", True)
    return sources


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            try:
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            except ImportError:
                continue  # importing the plug-in reports it, with its line
            yield module
            yield from (f"{module}.{alias.name}" for alias in node.names)


def _imported(plug_in: PlugIn) -> ModuleType:
    FINDER.serve(plug_in.sources)
    try:
        return importlib.import_module(plug_in.module)
    except (Exception, SystemExit) as error:
        paths = {source.path for source in plug_in.sources.values()}
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in paths]
        where = f"{frames[-1].filename}, line {frames[-1].lineno}" if frames else plug_in.module
        raise InputError(f"{where}: the plug-in cannot be imported: {type(error).__name__}: {error}") from None


def _check_method(plug_in: PlugIn) -> None:
    module = _imported(plug_in)
    methods = {
        name: value for name, value in vars(module).items() if inspect.isclass(value) and issubclass(value, Method)
    }
    if plug_in.attribute not in methods:
        if hasattr(module, plug_in.attribute):
            raise InputError(f"{plug_in.attribute} is not a method. Make it a subclass of afaray.Method.")
        raise InputError(unknown("class", plug_in.attribute, [name for name in methods if methods[name] is not Method]))
    settings: object = methods[plug_in.attribute].Settings
    if not (isinstance(settings, type) and issubclass(settings, Method.Settings)):
        raise InputError(f"{plug_in.attribute}.Settings has to be a subclass of afaray.Method.Settings.")
    if missing := sorted(methods[plug_in.attribute].__abstractmethods__):
        raise InputError(f"{plug_in.attribute} has to define {missing[0]}(self, context).")
