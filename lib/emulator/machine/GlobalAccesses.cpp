#include "lib/emulator/machine/GlobalAccesses.h"

#include "llvm/ADT/StringExtras.h"

namespace ridge::emulator {

using Kind = GlobalAccess::Kind;

/// `hasFences` is about the whole kernel. The check sees a block as one program, and cannot tell
/// which of its threads a fence serves, so it lets any fence strengthen every atomic.
static GlobalAccess classify(llvm::StringRef spelling, bool isResultUsed, bool hasFences) {
  auto words = llvm::to_vector(llvm::split(spelling, '.'));
  auto has = [&](auto... names) { return (llvm::is_contained(words, names) || ...); };
  bool isStore = has("st", "store") || spelling.contains(".global.shared");
  bool isUpdate = has("atom", "red", "reduce");
  if (!isUpdate && !has("volatile", "cv", "relaxed", "acquire", "release"))
    return {.kind = isStore ? Kind::Store : Kind::Load};
  bool isWide = !has("cta");
  return {.kind = Kind::Atomic,
          .isRelease = isWide && (has("release", "acq_rel") || hasFences),
          .isAcquire = isWide && (has("acquire", "acq_rel") || hasFences),
          .isResultUsed = isResultUsed,
          .isVolatile = !isStore && has("volatile", "cv"),
          .isExchange = has("exch"),
          .isCompareAndSwap = has("cas"),
          .accumulates = has("add", "xor", "inc", "dec")};
}

/// Ridge makes some loads volatile so that its warps agree on them, and says so in a comment.
static bool isPlainInSource(const Kernel &kernel, const ptx::Statement &statement) {
  llvm::StringRef text = kernel.file->text;
  return statement.spelling.starts_with("ld.volatile") &&
         text.substr(statement.spelling.data() - text.data())
             .split('\n')
             .first.contains("// plain in the source");
}

std::vector<GlobalAccess> describeGlobalAccesses(const Kernel &kernel) {
  std::vector<bool> isRead(kernel.numRows);
  bool hasFences = false;
  for (const Instruction &instruction : kernel.code) {
    for (Row source : instruction.sources)
      isRead[source] = true;
    hasFences |=
        instruction.sync == Sync::Fence && !instruction.statement->spelling.contains(".cta");
  }
  std::vector<GlobalAccess> accesses(kernel.code.size());
  for (auto [pc, instruction, access] : llvm::enumerate(kernel.code, accesses)) {
    if (instruction.pipe != Pipe::Memory || instruction.statement->spelling.starts_with("mbarrier"))
      continue;
    if (!isPlainInSource(kernel, *instruction.statement))
      access = classify(instruction.statement->spelling,
                        llvm::any_of(instruction.results, [&](Row row) { return isRead[row]; }),
                        hasFences);
    access.site = pc;
  }
  return accesses;
}

} // namespace ridge::emulator
