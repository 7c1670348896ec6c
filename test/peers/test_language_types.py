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
LITERALS = ["-3", "300", "0.5"]
FORMS = ["{} + {}", "{} / {}", "{} // {}", "{} % {}", "{} & {}", "{} < {}"]
FORMS += ["tl.maximum({}, {})", "tl.clamp({0}, {1}, {1})", "tl.where(x > 0, {}, {})"]

# Where the two differ: for each form and pair of operands, Ridge's type and Triton's.
UNFIT_LITERALS = [("int8", "300"), ("uint8", "-3"), ("uint8", "300"), ("uint32", "-3")]
BOOL_AND_LITERALS = [("int1", "-3"), ("int1", "300")]
DIFFERENCES = {
    # Ridge divides by some integer literals that do not fit the other operand.
    "{} / {}": dict.fromkeys(UNFIT_LITERALS + BOOL_AND_LITERALS, ("fp32", "rejected")),
    "{} // {}": dict.fromkeys(BOOL_AND_LITERALS, ("int32", "rejected")),
    "{} % {}": dict.fromkeys(BOOL_AND_LITERALS, ("int32", "rejected")),
}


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
    found = re.search(r"<<(\w+)>>", str(error.value))
    return found[1] if found else "rejected"


def compile_with_triton(kernel):
    target = GPUTarget("cuda", 80, 32)
    backend = make_backend(target)
    options, context = backend.parse_options({"enable_fp_fusion": True}), ir.context()
    ir.load_dialects(context)
    hooks = backend.get_codegen_implementation(options)
    ASTSource(kernel, {}).make_ir(target, options, hooks, backend.get_module_map(), context)


@pytest.mark.parametrize("form", FORMS)
def test_result_types(tmp_path, form):
    pairs = itertools.combinations_with_replacement(TYPES + LITERALS, 2)
    pairs = [pair for pair in pairs if pair[0] in TYPES]
    spellings = {name: f"x.to(tl.{name})" for name in TYPES}
    expressions = [form.format(*(spellings.get(x, x) for x in pair)) for pair in pairs]
    path = tmp_path / "kernels.py"
    write_kernels(path, expressions)
    theirs = runpy.run_path(str(path))
    with triton_aliased():
        ours = runpy.run_path(str(path))

    differences = {}
    for index, pair in enumerate(pairs):
        name = f"kernel{index}"
        expected = find_type(compile_with_triton, theirs[name], triton.CompilationError)
        actual = find_type(lambda k: k[(1,)](), ours[name], ridge.CompilationError)
        if actual != expected:
            differences[pair] = actual, expected
    assert differences == DIFFERENCES.get(form, {})
