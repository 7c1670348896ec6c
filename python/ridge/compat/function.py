"""What libraries read of a @jit function, and the hooks around its compilation."""

import ast
import dataclasses
import functools
import inspect
import json
import re
import textwrap
import time
import types
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ridge import _core
from ridge._scope import ScopedFunction
from ridge.compat import cache, card, knobs
from ridge.compat.source import ASTSource, spell_spec
from ridge.errors import Unsupported
from ridge.language._constexpr import constexpr
from ridge.language._types import dtype

# For `preload`, where a function is another's constexpr.
_functions: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()


@dataclasses.dataclass
class KernelParam:
    num: int
    name: str
    annotation: str
    default: Any
    is_constexpr: bool
    do_not_specialize: bool
    do_not_specialize_on_alignment: bool

    @property
    def has_default(self) -> bool:
        return self.default is not inspect.Parameter.empty

    @property
    def is_const(self) -> bool:
        return not self.is_constexpr and "const" in self.annotation

    @property
    def annotation_type(self) -> str:
        return self.annotation if re.fullmatch(r"(i|u|fp|bf)\d\w*", self.annotation) else ""


@dataclasses.dataclass
class JitFunctionInfo:
    module: str
    name: str
    jit_function: Any


def get_full_name(fn: Any) -> str:
    return f"{fn.__module__}.{fn.__qualname__}"


def compute_cache_key(known: dict[Any, str], specialization: Any, options: Any) -> str:
    return repr(([(kind, getattr(v, "cache_key", v)) for kind, v in specialization], options))


def _encode(value: Any) -> Any:
    if isinstance(value, constexpr):
        return value.value
    if isinstance(value, dtype):
        return {"dtype": value.name}
    if isinstance(value, JITCallable):
        return {"jit_function": get_full_name(value)}
    return {"opaque": repr(value)}


def _decode(value: Any) -> Any:
    match value:
        case list():
            return tuple(map(_decode, value))
        case {"dtype": name}:
            return dtype(name)
        case {"jit_function": name} if name in _functions:
            return _functions[name]
        case {"jit_function": name} | {"opaque": name}:
            raise RuntimeError(f"cannot preload a kernel that takes {name}")
    return value


def _join_tuple(name: str, parts: dict[str, Any]) -> Any:
    """The argument that a launch passed as the parameters `name__0`, `name__1__0` and so on."""
    if name in parts:
        return parts[name]
    found = (re.match(rf"{name}__(\d+)", each) for each in parts)
    count = max((int(each[1]) + 1 for each in found if each), default=0)
    return tuple(_join_tuple(f"{name}__{i}", parts) for i in range(count))


def serialize_specialization_data(
    name: str, signature: Any, constants: Any, attrs: Any, options: Any, key: str, target: Any
) -> str:
    data = {"name": name, "signature": signature, "options": vars(options), "key": key}
    data |= {"constant_keys": list(constants), "constant_vals": list(constants.values())}
    data |= {"attrs_keys": list(attrs), "attrs_vals": list(attrs.values()), "target": vars(target)}
    return json.dumps(data, default=_encode)


class _Kernels(Mapping[str, Any]):
    """A function's compiled kernels, by the keys that hooks are told."""

    def __init__(self, function: Any) -> None:
        self._function = function

    def _list(self) -> dict[str, Any]:
        owners = self._function, *self._function._wrappers.values()
        return {key.hex(): kernel for each in owners for key, kernel in each._kernels.items()}

    def __getitem__(self, key: str) -> Any:
        return self._list()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._list())

    def __len__(self) -> int:
        return len(self._list())

    def clear(self) -> None:
        self._function._kernels.clear()
        self._function._wrappers.clear()


class _DeviceCaches(dict[int, Any]):
    """One table holds a function's kernels for all devices."""

    def __init__(self, function: Any) -> None:
        super().__init__()
        self._function = function

    def __missing__(self, device: int) -> Any:
        self[device] = _Kernels(self._function), {}, card.get_target(), None, self._specialise
        return self[device]

    def clear(self) -> None:
        _Kernels(self._function).clear()

    def _specialise(self, *args: Any, **kwargs: Any) -> Any:
        function = self._function
        owner, call, args, kwargs = function._resolve(1, *function._mock_arrays(args, kwargs))
        named = owner._name(args, kwargs)
        values = {name: named.pop(name) for name in owner.arg_names}
        specs = zip(call.specs, values.values(), strict=True)
        return values, [spell_spec(s) if s else ("constexpr", v) for s, v in specs], named


class JITCallable(ScopedFunction):
    """A jit function or a constexpr function. Inductor tells the two apart by their classes."""

    __name__: str
    __qualname__: str

    def __init__(self, fn: Callable[..., Any]) -> None:
        if not inspect.isfunction(fn):
            raise TypeError(
                f"@jit takes a function, not {fn!r}; it must be the innermost decorator"
            )
        functools.update_wrapper(self, fn, updated=())  # type: ignore[arg-type]
        super().__init__(fn)
        self.module = fn.__module__
        self.__globals__ = fn.__globals__
        self.hash = None
        # Ridge compiles anew when a global changes, so there are none that must stay as they are.
        self.used_global_vals: dict[Any, Any] = {}
        _functions[get_full_name(fn)] = self

    @property
    def cache_key(self) -> str:
        """A digest of the source, and of the globals and callees that it names."""
        return self._constant.fingerprint()

    def _find_definition(self) -> int:
        """How many lines of decorators come first."""
        found = re.search(r"^[ \t]*def\s", self._source, re.MULTILINE)
        return self._source.count("\n", 0, found.start() if found else 0)

    @property
    def src(self) -> str:
        """The source from `def` on."""
        return textwrap.dedent("".join(self._source.splitlines(True)[self._find_definition() :]))

    @property
    def raw_src(self) -> list[str]:
        return self._source.splitlines(True)

    @property
    def starting_line_number(self) -> int:
        return self._line

    def parse(self) -> ast.Module:
        return ast.parse(self.src)

    def __reduce__(self) -> Any:
        """Pickles and copies by name, as a plain function does."""
        return self.__qualname__

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.module}:{self.__qualname__})"


class TritonFunction(JITCallable):
    """A base of `JITFunction`."""

    # Of the class that derives from this one.
    arg_names: list[str]
    do_not_specialize: set[str]
    do_not_specialize_on_alignment: set[str]
    warmup: Callable[..., Any]
    _resolve: Callable[..., Any]
    _replace_source: Callable[[str, int], None]

    def _keep_options(
        self, version: Any, debug: Any, noinline: Any, repr: Any, launch_metadata: Any
    ) -> None:
        self.version, self.debug, self.noinline = version, debug, noinline
        self._repr, self.launch_metadata = repr, launch_metadata
        self.pre_run_hooks: list[Callable[..., Any]] = []

    def _unsafe_update_src(self, new_src: str) -> None:
        self._replace_source(new_src, self._line + self._find_definition())

    def is_gluon(self) -> bool:
        return False

    def repr(self, specialization: Any) -> str:
        return get_full_name(self) if self._repr is None else self._repr(specialization)

    @functools.cached_property
    def params(self) -> list[KernelParam]:
        """Libraries read these as they are imported, so this does not parse the kernel."""
        params = []
        for i, (name, parameter) in enumerate(self.signature.parameters.items()):
            given = "" if parameter.annotation is parameter.empty else parameter.annotation
            text = str(getattr(given, "signature", getattr(given, "__name__", given)))
            text = "constexpr" if "constexpr" in f"{text} {given}" else text
            plain = name in self.do_not_specialize, name in self.do_not_specialize_on_alignment
            params.append(
                KernelParam(i, name, text, parameter.default, text == "constexpr", *plain)
            )
        return params

    @property
    def device_caches(self) -> dict[int, Any]:
        return _DeviceCaches(self)

    def add_pre_run_hook(self, hook: Callable[..., Any]) -> None:
        """`hook` is called with the arguments of each launch."""
        self.pre_run_hooks.append(hook)

    def _has_launch_hooks(self) -> bool:
        hooks = knobs.runtime
        return bool(self.pre_run_hooks or hooks.launch_enter_hook or hooks.launch_exit_hook)

    def preload(self, specialization_data: str) -> Any:
        """Compiles what `jit_cache_hook` was told of, in this process or another."""
        data = json.loads(specialization_data)
        if data["name"] != get_full_name(self):
            raise RuntimeError(
                f"Specialization data is for {data['name']}, not {get_full_name(self)}"
            )
        if data["target"] != vars(card.get_target()):
            raise RuntimeError(
                f"Specialization data is for {data['target']}, not {card.get_target()}"
            )
        constants = dict(
            zip(*map(_decode, (data["constant_keys"], data["constant_vals"])), strict=True)
        )
        attrs = dict(zip(_decode(data["attrs_keys"]), data["attrs_vals"], strict=True))
        names = list(data["signature"])
        flat = types.SimpleNamespace(__name__=self.__name__, arg_names=names, _defaults={})
        args = ASTSource(flat, data["signature"], constants, attrs).make_stand_ins()
        if names != self.arg_names:
            parts = dict(zip(names, args, strict=True))
            args = tuple(_join_tuple(name, parts) for name in self.arg_names)
            # Only the kernel that joins the parts tells a plain tuple from the other kinds.
            if self._resolve(1, args, data["options"])[0]._source != data.get("joiner"):
                raise Unsupported(
                    "preload takes no launch with named tuples, *args or descriptors; call warmup"
                )
        return self.warmup(*args, **data["options"])


def _describe_compilation(
    source: ASTSource, call: _core.Call, options: dict[str, Any], is_warmup: bool
) -> dict[str, Any]:
    """The arguments of `jit_cache_hook` and `jit_post_compile_hook`."""
    function, key = source.fn, call.key.hex()
    fields = source.signature, source.constants, source.attrs, types.SimpleNamespace(**options)
    data = serialize_specialization_data(get_full_name(function), *fields, key, card.get_target())
    if function._whole:
        data = json.dumps(json.loads(data) | {"joiner": function._source})
    settings = {"num_warps": call.num_warps, "num_stages": call.num_stages}
    settings["num_ctas"] = options.get("num_ctas") or 1
    settings["enable_fp_fusion"] = call.fuses
    settings["launch_cooperative_grid"] = options.get("launch_cooperative_grid", False)
    details: dict[str, Any] = {
        "key": key,
        "signature": source.signature,
        "constants": source.constants,
    }
    details |= {"configs": [source.attrs], "device": card.get_ordinal(), "is_warmup": is_warmup}
    details |= {
        "extern_libs": tuple(dict(options.get("extern_libs") or ()).items()),
        "specialization_data": data,
    }
    listed = ", ".join(f"{name}={value}" for name, value in settings.items())
    return {
        "key": key,
        "repr": f"{function.__qualname__}[{listed}]({call.signature})",
        "fn": JitFunctionInfo(function.module, function.__qualname__, function),
        "compile": details | settings,
        "is_manual_warmup": is_warmup,
        "already_compiled": False,
    }


def _refuse_knobs() -> None:
    refused = {
        "compilation.override": knobs.compilation.override,
        "compilation.instrumentation_mode": knobs.compilation.instrumentation_mode,
        "runtime.add_stages_inspection_hook": knobs.runtime.add_stages_inspection_hook,
        "runtime.override_arch": knobs.runtime.override_arch,
    }
    for name in filter(refused.get, refused):
        raise Unsupported(
            f"knobs.{name} is set, but Ridge compiles only from source, in its own stages"
        )


def compile_with_hooks(
    source: ASTSource,
    call: _core.Call,
    options: dict[str, Any],
    build: Callable[[], Any],
    *,
    is_warmup: bool,
    is_jit: bool,
) -> Any:
    """The kernel from `build`, or None if a hook calls that off."""
    _refuse_knobs()
    before, after = knobs.runtime.jit_cache_hook, knobs.runtime.jit_post_compile_hook
    if is_jit and before and before(**_describe_compilation(source, call, options, is_warmup)):
        return None
    listener = knobs.compilation.listener
    is_hit = bool(listener) and call.is_cached()
    start = time.perf_counter_ns()
    kernel = build()
    took = (time.perf_counter_ns() - start) // 1000
    if listener:
        times = knobs.CompileTimes(*((took, []) if is_hit else (0, [("ridge", took)])), 0)
        metadata = kernel.metadata._asdict() | {"target": kernel.metadata.target.describe()}
        listener(src=source, metadata=metadata, metadata_group={}, times=times, cache_hit=is_hit)
    if knobs.compilation.dump_ir:
        folder = cache.get_dump_manager(kernel.hash)
        for stage, text in kernel.asm.items():
            folder.put(text, f"{kernel.name}.{stage}")
    if knobs.nvidia.dump_nvptx and "ptx" in kernel.asm:
        print(kernel.asm["ptx"])
    if is_jit and after:
        after(**_describe_compilation(source, call, options, is_warmup))
    if is_jit and not is_warmup:
        kernel._init_handles()
    return kernel
