#include "tools/aot/EmbeddedCode.h"

#include "lib/core/Error.h"
#include "lib/cpu/Machine.h"
#include "lib/cpu/runtime/EntryPoint.h"
#include "lib/cpu/runtime/Traits.h"
#include "tools/aot/CText.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Object/ELFObjectFile.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

using llvm::formatv;
using llvm::StringRef;
namespace object = llvm::object;

// runtime/cpu.c declares it again.
static_assert(sizeof(Argument) == 24 && offsetof(Argument, bits) == 0);

static constexpr size_t kBytesPerLine = 24;

static constexpr char kCpuCode[] = R"(#define RIDGE_ARENA_BYTES ((size_t){0})

{1}
{2}{3}
static const struct ridge_code ridge_codes[] = {{
{4}};
)";

static constexpr char kObject[] = R"(
__attribute__((visibility("hidden"))) ridge_entry {0} __asm__("{0}");
__asm__(
    {1});
)";

template <typename T>
static T check(llvm::Expected<T> result) {
  if (!result)
    throw Error("cannot read a kernel's object file: " + llvm::toString(result.takeError()));
  return std::move(*result);
}

namespace {

/// Spells an object file as bytes and relocations, so that the user's assembler need not know its
/// instructions. The kernel's function gets the name `symbol`.
class ObjectWriter {
public:
  ObjectWriter(const object::ObjectFile &file, const std::string &symbol)
      : file(file), symbol(symbol) {}

  std::string write(StringRef entry) {
    for (object::ELFSectionRef section : file.sections())
      if (section.getFlags() & llvm::ELF::SHF_ALLOC && check(section.getName()) != ".eh_frame")
        writeSection(section);
    for (object::SymbolRef defined : file.symbols())
      if (check(defined.getName()) == entry)
        text += formatv(".globl {0}\n.hidden {0}\n.type {0}, %function\n.set {0}, {1}\n", symbol,
                        locate(defined));
    return text;
  }

private:
  std::string getLabel(object::SectionRef section) const {
    return formatv(".L{0}_{1}", symbol, section.getIndex());
  }

  /// A place in one of the sections, or the name of a function of the C library.
  std::string locate(object::SymbolRef target) const {
    object::section_iterator section = check(target.getSection());
    if (section == file.section_end())
      return check(target.getName()).str();
    return formatv("{0}+{1}", getLabel(*section), check(target.getValue()));
  }

  void writeSection(object::ELFSectionRef section) {
    const char *kind = section.isText()                            ? ".text"
                       : section.getFlags() & llvm::ELF::SHF_WRITE ? ".data"
                                                                   : ".rodata";
    text += formatv(".pushsection {0}\n.balign {1}\n{2}:\n", kind, section.getAlignment().value(),
                    getLabel(section));
    std::string bytes =
        section.isBSS() ? std::string(section.getSize(), 0) : check(section.getContents()).str();
    for (size_t start = 0; start < bytes.size(); start += kBytesPerLine)
      text += formatv(".byte {0:$[,]}\n", StringRef(bytes).substr(start, kBytesPerLine).bytes());
    for (object::SectionRef table : file.sections())
      if (check(table.getRelocatedSection()) == object::section_iterator(section))
        for (object::ELFRelocationRef relocation : table.relocations())
          writeRelocation(section, relocation);
    text += ".popsection\n";
  }

  void writeRelocation(object::SectionRef section, object::ELFRelocationRef relocation) {
    llvm::SmallString<32> type;
    relocation.getTypeName(type);
    text += formatv(".reloc {0}+{1}, {2}, {3}+({4})\n", getLabel(section), relocation.getOffset(),
                    type, locate(*relocation.getSymbol()), check(relocation.getAddend()));
  }

  const object::ObjectFile &file;
  const std::string &symbol;
  std::string text;
};

/// Where CPUID reports an extension of x86 that LLVM may use by itself.
struct FeatureBit {
  const char *name;
  unsigned leaf, subleaf;
  char registerName;
  int bit;
};

} // namespace

static constexpr FeatureBit kFeatureBits[] = {{"sse4.2", 1, 0, 'c', 20},
                                              {"fma", 1, 0, 'c', 12},
                                              {"f16c", 1, 0, 'c', 29},
                                              {"bmi", 7, 0, 'b', 3},
                                              {"avx2", 7, 0, 'b', 5},
                                              {"bmi2", 7, 0, 'b', 8},
                                              {"avx512dq", 7, 0, 'b', 17},
                                              {"avx512ifma", 7, 0, 'b', 21},
                                              {"avx512cd", 7, 0, 'b', 28},
                                              {"avx512bw", 7, 0, 'b', 30},
                                              {"avx512vl", 7, 0, 'b', 31},
                                              {"avx512vbmi", 7, 0, 'c', 1},
                                              {"avx512vbmi2", 7, 0, 'c', 6},
                                              {"gfni", 7, 0, 'c', 8},
                                              {"avx512vnni", 7, 0, 'c', 11},
                                              {"avx512bitalg", 7, 0, 'c', 12},
                                              {"avx512vpopcntdq", 7, 0, 'c', 14},
                                              {"avx512fp16", 7, 0, 'd', 23},
                                              {"avxvnni", 7, 1, 'a', 4},
                                              {"avx512bf16", 7, 1, 'a', 5},
                                              {"avxifma", 7, 1, 'a', 23},
                                              {"avxneconvert", 7, 1, 'd', 5},
                                              {"sse4a", 0x80000001, 0, 'c', 6}};

/// A function that names an extension which code for `target` may use and the processor lacks.
static std::string writeFeatureCheck(Target target) {
  cpu::Machine machine = cpu::Machine::forTarget(target);
  std::string tests;
  // These two also need the operating system's support, which the builtin knows of.
  for (const char *name : {"avx", "avx512f"})
    if (machine.has(name))
      tests += formatv("  if (!__builtin_cpu_supports(\"{0}\"))\n    return \"{0}\";\n", name);
  for (const FeatureBit &feature : kFeatureBits)
    if (machine.has(feature.name))
      tests +=
          formatv("  if (!__get_cpuid_count({0:x}, {1}, &a, &b, &c, &d) || !({2} >> {3} & 1))\n    "
                  "return \"{4}\";\n",
                  feature.leaf, feature.subleaf, feature.registerName, feature.bit, feature.name);
  bool isX86 = !tests.empty();
  return formatv(
      "{0}static const char *ridge_find_missing_feature(void) {{\n{1}{2}  return NULL;\n}\n",
      isX86 ? "#include <cpuid.h>\n\n" : "",
      isX86 ? "  unsigned a, b, c, d;\n  __builtin_cpu_init();\n" : "", tests);
}

std::string embedCpuCode(llvm::ArrayRef<CompiledKernel> codes, const std::string &prefix) {
  int64_t arenaBytes = 0;
  std::string objects, table;
  for (auto [index, code] : llvm::enumerate(codes)) {
    std::string symbol = formatv("ridge_code_{0}_of_{1}", index, prefix);
    auto file = check(object::ObjectFile::createELFObjectFile({code.code, "kernel"}));
    objects += formatv(kObject, symbol,
                       quote(ObjectWriter(*file, symbol).write(cpu::getEntrySymbol(code.entry))));
    table += formatv("    {{{0}, {1:d}, {2:d}, {3:d}, {4:d}, {5}},\n", symbol, cpu::mayWait(code),
                     static_cast<int>(cpu::getRunLength(code)), cpu::mayContend(code),
                     cpu::mayFormTeams(code), cpu::getFastestAxis(code));
    arenaBytes = std::max(arenaBytes, code.scratchBytes);
  }
  return formatv(kCpuCode, arenaBytes,
                 getRuntimeFiles({"thread_count.c", "thread_pool.c", "entry_point.h", "locks.c",
                                  "pace.c", "run_programs.c", "cpu.c"}),
                 writeFeatureCheck(codes.front().target), objects, table);
}

} // namespace ridge::aot
