"""The type of each operation on each pair of types, against Triton's own front end."""

import itertools
import re
import runpy

import pytest
import triton
from harness import triton_aliased
from triton._C.libtriton import ir
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend

import ridge

TYPES = ["int1", "int8", "uint8", "int32", "uint32", "int64", "float16", "bfloat16", "float32"]
OPERANDS = [f"x.to(tl.{name})" for name in TYPES] + ["-3", "300", "0.5"]
FORMS = ["{} + {}", "{} / {}", "{} // {}", "{} % {}", "{} & {}", "{} < {}"]
FORMS += ["tl.maximum({}, {})", "tl.where(x > 0, {}, {})"]


def write_kernels(path, expressions):
    """Each kernel fails to compile, with the type in its message if the expression is valid."""
    kernels = [
        f"@triton.jit\ndef kernel{index}():\n    x = tl.arange(0, 4)\n    y = {expression}\n"
        "    tl.static_assert(False, f'<<{tl.constexpr(y.dtype)}>>')\n"
        for index, expression in enumerate(expressions)
    ]
    path.write_text("import triton\nimport triton.language as tl\n" + "".join(kernels))


def find_type(compile_kernel, kernel, error_class):
    with pytest.raises(error_class) as error:
        compile_kernel(kernel)
    return re.findall(r"<<(\w+)>>", str(error.value))[:1] or "rejected"


def compile_with_triton(kernel):
    target = GPUTarget("cuda", 80, 32)
    backend = make_backend(target)
    options, context = backend.parse_options({}), ir.context()
    ir.load_dialects(context)
    hooks = backend.get_codegen_implementation(options)
    ASTSource(kernel, {}).make_ir(target, options, hooks, backend.get_module_map(), context)


@pytest.mark.parametrize("form", FORMS)
def test_result_types(tmp_path, form):
    pairs = itertools.combinations_with_replacement(OPERANDS, 2)
    expressions = [form.format(*pair) for pair in pairs if pair[0].startswith("x")]
    path = tmp_path / "kernels.py"
    write_kernels(path, expressions)
    theirs = runpy.run_path(str(path))
    with triton_aliased():
        ours = runpy.run_path(str(path))

    expected, actual = {}, {}
    for index, expression in enumerate(expressions):
        name = f"kernel{index}"
        expected[expression] = find_type(compile_with_triton, theirs[name], triton.CompilationError)
        actual[expression] = find_type(lambda k: k[(1,)](), ours[name], ridge.CompilationError)
        # Ridge can divide by any integer literal, even one that does not fit the other operand.
        if expected[expression] == "rejected" and re.search(r"[/%] -?\d+$", expression):
            del expected[expression], actual[expression]
    assert actual == expected
