#include "lib/emulator/machine/Reporter.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::emulator {

std::string toString(Dim3 size) {
  return llvm::formatv("({0}, {1}, {2})", size[0], size[1], size[2]);
}

ThreadPlace Reporter::locate(unsigned thread) const {
  unsigned perBlock = block.numWarps() * kWarpSize;
  ThreadPlace place = block;
  place.moveTo(block.clusterId(), thread / perBlock);
  place.thread = thread % perBlock;
  return place;
}

std::string Reporter::nameThread(unsigned thread) const {
  ThreadPlace place = locate(thread);
  return "thread " + toString(place.threadId()) +
         (place.rank == block.rank ? "" : " of program " + toString(place.blockId));
}

Message describe(const Kernel &kernel, Pc pc, const std::string &message) {
  const ptx::Statement &statement = *kernel.code[pc].statement;
  std::optional<SourceLocation> origin = kernel.file->originOf(statement);
  if (!origin)
    return kernel.file->describe(statement.text, message);
  return {*origin, llvm::formatv("{0} [{1}, PTX line {2}]", message, statement.spelling,
                                 kernel.file->locate(statement.text).line)};
}

void Reporter::fault(Site site, const llvm::Twine &message, llvm::ArrayRef<Note> notes) const {
  Message fault = describe(kernel, site.pc,
                           llvm::formatv("{0}, in program {1}, {2}", message.str(),
                                         toString(block.blockId), nameThread(site.thread)));
  for (const Note &note : notes)
    fault.notes.push_back(describe(kernel, note.pc, note.message));
  throw KernelFault(fault);
}

} // namespace ridge::emulator
