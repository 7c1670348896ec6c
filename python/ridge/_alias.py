"""Makes Ridge stand in for Triton."""

import importlib.machinery
import sys
import types

TRITON_VERSION = "3.6.0"

# Triton's modules whose contents are elsewhere in Ridge. The others have the same path.
_MOVED = {
    "backends": "compiler",
    "backends.compiler": "compiler",
    "compiler.compiler": "compiler",
    "compiler.errors": "errors",
    "runtime.errors": "errors",
}


def _in_package(module: str, package: str) -> bool:
    return module.partition(".")[0] == package


def alias_triton() -> None:
    """From here on, `import triton` gives Ridge. Modules that have imported Triton keep it."""
    ridge = sys.modules["ridge"]
    if getattr(sys.modules.get("triton"), "JITFunction", None) is ridge.JITFunction:
        return

    # A module of its own, since libraries read its version, and some replace its attributes.
    triton = types.ModuleType("triton", ridge.__doc__)
    vars(triton).update({name: getattr(ridge, name) for name in ridge.__all__})
    vars(triton).update(
        __version__=TRITON_VERSION,
        __spec__=importlib.machinery.ModuleSpec("triton", None, is_package=True),
        __path__=[],
        __file__=ridge.__file__,
        backends=ridge.compiler,
        errors=ridge.errors,
        TritonError=ridge.Error,
    )

    aliases = {"triton": triton}
    for name, module in list(sys.modules.items()):
        if _in_package(name, "triton"):
            del sys.modules[name]
        elif name.startswith("ridge.") and "._" not in name:
            aliases["triton" + name.removeprefix("ridge")] = module
    for path, home in _MOVED.items():
        aliases[f"triton.{path}"] = sys.modules[f"ridge.{home}"]
        parent, _, leaf = f"triton.{path}".rpartition(".")
        setattr(aliases[parent], leaf, aliases[f"triton.{path}"])
    sys.modules.update(aliases)
