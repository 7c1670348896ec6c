"""Makes Ridge stand in for Triton."""

import importlib.abc
import importlib.machinery
import importlib.util
import os
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

from ridge.compat import modules, torch_cuda

# A process with this folder on its path gets Ridge for `import triton`.
_PATH = os.path.join(os.path.dirname(__file__), "compat", "path")


def _adapt_inductor(module: types.ModuleType) -> None:
    from ridge.compat.inductor import registration

    registration.register()


_AFTER_IMPORT: dict[str, Callable[[types.ModuleType], None]] = {
    "torch": torch_cuda.present_emulated_card,
    "torch._inductor.compile_fx": _adapt_inductor,
}


def _is_aliased() -> bool:
    return getattr(sys.modules.get("triton"), "JITFunction", None) is modules.JITFunction


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Makes the submodules of what Ridge lacks, and notices when PyTorch's modules arrive."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: Any = None
    ) -> importlib.machinery.ModuleSpec | None:
        if name in _AFTER_IMPORT and _is_aliased():
            others = (finder for finder in sys.meta_path if finder is not self)
            spec = next(filter(None, (f.find_spec(name, path, target) for f in others)), None)
            if spec and spec.loader:
                spec.loader = _NotifyingLoader(spec.loader)  # type: ignore[assignment]
            return spec
        is_absent = name.startswith("triton.") and _is_aliased() and modules.find_reason(name)
        return importlib.machinery.ModuleSpec(name, self, is_package=True) if is_absent else None

    def create_module(self, spec: importlib.machinery.ModuleSpec) -> types.ModuleType:
        return modules.make_module(spec.name)

    def exec_module(self, module: types.ModuleType) -> None:
        pass


class _NotifyingLoader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        _AFTER_IMPORT[module.__name__](module)


_FINDER = _Finder()


def alias_triton() -> None:
    """From here on, `import triton` gives Ridge. Modules that have imported Triton keep it."""
    if _is_aliased():
        return
    for name in [name for name in sys.modules if name.partition(".")[0] == "triton"]:
        del sys.modules[name]
    sys.modules.update(modules.make_all(sys.modules["ridge"]))
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    # `multiprocessing` and Inductor hand the path on to their workers. The program's own folder
    # stays first.
    if _PATH not in sys.path:
        sys.path.insert(1, _PATH)
    for name, adapt in _AFTER_IMPORT.items():
        if name in sys.modules:
            adapt(sys.modules[name])


def alias_in_subprocesses() -> None:
    """Any Python that this process starts with its environment gets the alias too."""
    others = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([_PATH, *filter(None, others)]))
