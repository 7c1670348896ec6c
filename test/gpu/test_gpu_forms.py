"""The probes that `scripts/gpu-check` runs on a card are right, and reach every form of PTX.

What the back end can emit is read from its source, so a new instruction or modifier there fails
these tests until a probe reaches it.
"""

import itertools
import re

import pytest
from harness import ROOT
from probes import PROBES, atomics, dots, tensor_memory
from probes.forms import find_forms

# A part of the PTX that each op of the NVVM dialect becomes.
NVVM_OPS = {
    "Barrier0": "bar.sync",
    "BlockIdX": "%ctaid.x",
    "BlockIdY": "%ctaid.y",
    "BlockIdZ": "%ctaid.z",
    "CpAsyncBulkCommitGroup": "cp.async.bulk.commit_group",
    "CpAsyncCommitGroup": "cp.async.commit_group",
    "CpAsyncWaitGroup": "cp.async.wait_group",
    "ElectSync": "elect.sync",
    "FenceProxy": "fence.proxy.async",
    "GridDimX": "%nctaid.x",
    "GridDimY": "%nctaid.y",
    "GridDimZ": "%nctaid.z",
    "LdMatrix": "ldmatrix",
    "Mma": "mma.sync",
    "SetMaxRegister": "setmaxnreg",
    "Shfl": "shfl.sync",
    "SmId": "%smid",
    "StMatrix": "stmatrix",
    "ThreadIdX": "%tid.x",
    "VoteSync": "vote.sync",
    "WarpId": "%warpid",
    "WgmmaFenceAligned": "wgmma.fence",
    "WgmmaGroupSyncAligned": "wgmma.commit_group",
}
STRING = re.compile(r'"((?:[^"\\\n]|\\.)*)"')
LOOKS_LIKE_PTX = re.compile(r"(?!llvm\.)(\s*[@.{]|[\w:]+\.|\w+( [$%\[-].*)?;$)")


@pytest.mark.parametrize("device", ["emu:sm_80", "emu:sm_90"])
@pytest.mark.parametrize("name", PROBES)
def test_probe(launch, name):
    PROBES[name](launch)


@pytest.fixture(scope="module")
def reached():
    forms = set()

    def launch(kernel, grid, *args, **meta):
        forms.update(find_forms(kernel[grid](*args, **meta).asm["ptx"]))

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("RIDGE_DEVICE", "emu:sm_90")
        for probe in PROBES.values():
            probe(launch)
        for device in "emu:sm_100", "emu:sm_120":
            patch.setenv("RIDGE_DEVICE", device)
            for probe, cases in tensor_memory.CASES.items():
                for case in cases:
                    probe(launch, *case)
    return forms


def read_code(*patterns):
    text = "\n".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    return re.sub(r"^\s*(#include|//).*", "", text, flags=re.MULTILINE)


def find_spellings(code):
    """The pieces of PTX in C++: dotted names, and the lone words that the emulator knows too."""
    texts = [re.sub(r"\\.", " ", text) for text in STRING.findall(code)]
    words = {*texts, *re.findall(r"NVVM::\w+::(\w+)", code)}
    dialects = read_code("dialect/*/*.td")
    for enum in re.findall(r"stringify(\w+)", code):
        definition = re.search(rf'<\s*"{enum}".*?\]\s*>', dialects, re.DOTALL)
        assert definition, f"the dialects do not define the enum {enum}"
        words.update(STRING.findall(definition[0]))
    known = STRING.findall(read_code("lib/emulator/instructions/*.cpp"))
    spellings = {word for word in words & set(known) if re.fullmatch(r"\w[\w:]+", word)}

    spellings.update(NVVM_OPS.get(op, op) for op in re.findall(r"NVVM::(\w+)Op", code))
    for text in filter(LOOKS_LIKE_PTX.match, texts):
        spellings.update(re.findall(r"(?:[a-z][\w:]*|(?<!\d))(?:\.\w[\w:]*)+", text))
        spellings.update(re.findall(r"(?:^|;) *(?:@\S+ )?([a-z]\w*)(?=(?: .*)?;)", text))
    return spellings - {".reg", ".pred"}


def find_unreached(spellings, forms):
    """A piece must end where a modifier does, unless the back end goes on with a number or `::`."""
    text = "\n".join(forms)
    end = r"(?:(?<=::)|(?![a-z_]))"
    return sorted(piece for piece in spellings if not re.search(re.escape(piece) + end, text))


def test_the_probes_reach_all_that_the_back_end_spells(reached):
    # The other files there work on LLVM IR or run the toolkit's programs.
    lowering = [p for p in ROOT.glob("lib/gpu/nvidia/*") if "NvidiaLowering" in p.read_text()]
    code = read_code("lib/gpu/lowering/*.cpp", *(str(p.relative_to(ROOT)) for p in lowering))
    code += "\n".join(re.findall(r"InlineAsm::get\(.*", read_code("lib/gpu/nvidia/CodeGen.cpp")))
    # Cache modifiers pass from the front end to the PTX as text.
    code += "\n".join(re.findall(r"getCacheHints\(.*", read_code("lib/frontend/builtins/*.cpp")))
    spellings = find_spellings(code)
    assert len(spellings) > 80
    assert find_unreached(spellings, reached) == []


@pytest.mark.parametrize(
    "code, piece",
    [
        ('b.ptx("prefetch.global.L2 [$0];", "l", {}, address);', "prefetch.global.L2"),
        ('b.ptx("brkpt;", "", {}, {});', "brkpt"),
        ('b.ptx("bar.warp.sync -1; @$0 nanosleep 1;", "b", {}, isOn);', "nanosleep"),
        ('text += ".im2col";', ".im2col"),
        ('StringRef kind = leaves ? "arrive_drop" : "arrive";', "arrive_drop"),
        ("b.make<NVVM::ClusterArriveOp>();", "ClusterArrive"),
    ],
)
def test_a_new_form_would_be_noticed(reached, code, piece):
    assert find_unreached(find_spellings(code), reached) == [piece]


def combine(*choices):
    return {"".join(parts) for parts in itertools.product(*choices)}


def test_the_probes_reach_each_combination_of_modifiers(reached):
    floats8 = combine([".e4m3", ".e5m2"], [".e4m3", ".e5m2"])
    types = ["k16.f32.f16.f16", "k16.f32.bf16.bf16", "k8.f32.tf32.tf32", "k32.s32.s8.s8"]
    types += combine(["k32.f32"], floats8)
    forms = combine(["wgmma.mma_async.sync.aligned.m64n"], map(str, dots.COLUMNS), types)
    forms |= combine(["mma.sync.aligned.m16n8"], [t.replace(".", ".row.col.", 1) for t in types])
    forms |= combine(["ld", "st"], ["matrix.sync.aligned.m8n8.x"], "124", [".shared", ".trans"])

    widths = [".b8", ".b16", ".b32", ".b64", ".v2.b32", ".v4.b32", ".v2.b64"]
    forms |= combine(["ld.global", "ld.volatile.global", "st.global"], widths)
    hinted = combine(["ld.global."], ["ca", "cg", "cs", "cv"])
    hinted |= combine(["st.global."], ["wb", "cg", "cs", "wt"])
    forms |= combine(hinted, [".b32", ".v4.b32", ".L2::cache_hint"])
    policies = ["evict_first", "evict_last"]
    forms |= combine(["ld.global.L1::", "st.global.L1::", "createpolicy.fractional.L2::"], policies)
    forms |= combine(["cp.async.ca", "cp.async.cg"], [".shared.global.L2::cache_hint"])

    updates = combine(["add.noftz."], ["f16", "bf16"])
    updates |= combine(["add.noftz."], ["", "v2.", "v4."], ["f16x2", "bf16x2"])
    updates |= {"add.f32", "add.v2.f32", "add.v4.f32", "add.f64"}
    updates |= combine(["add.u", "and.b", "or.b", "xor.b"], ["32", "64"])
    updates |= combine(["max.", "min."], "su", ["32", "64"])
    swaps = {"exch.b32", "exch.b64", "cas.b16", "cas.b32", "cas.b64"}
    scopes = [f".{scope}.global." for scope in atomics.SCOPES]
    forms |= combine(["atom."], atomics.ORDERS, scopes, updates | swaps)
    forms |= combine(["red."], ["relaxed", "release"], scopes, updates)
    ordered = ["ld.relaxed", "ld.acquire", "st.relaxed", "st.release"]
    forms |= combine(ordered, scopes, ["b8", "b16", "b32", "b64"])
    forms |= combine(["fence.acq_rel."], atomics.SCOPES)
    assert find_unreached(forms, reached) == []
