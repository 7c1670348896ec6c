#include "lib/cpu/runtime/LinkedObject.h"

#include "lib/core/Error.h"
#include "lib/cpu/CodeGen.h"

#include "llvm/ExecutionEngine/Orc/ExecutionUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace orc = llvm::orc;

namespace ridge::cpu {

static void check(llvm::Error error) {
  if (error)
    throw Error("cannot load a kernel's code: " + llvm::toString(std::move(error)));
}

template <typename T>
static T check(llvm::Expected<T> result) {
  check(result.takeError());
  return std::forward<T>(*result);
}

static orc::LLJIT *createLinker() {
  initialiseNativeTarget();
  std::unique_ptr<orc::LLJIT> linker =
      check(orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create());
  // A failed lookup throws; this would print to the standard error of the host program as well.
  linker->getExecutionSession().setErrorReporter(llvm::consumeError);
  // A program that loads Ridge as a module need not have the math library among its own symbols.
  for (const char *name : {"libm.so.6", "libmvec.so.1"}) {
    if (auto math = orc::DynamicLibrarySearchGenerator::Load(name, /*GlobalPrefix=*/0))
      linker->getProcessSymbolsJITDylib()->addGenerator(std::move(*math));
    else
      llvm::consumeError(math.takeError());
  }
  return linker.release();
}

/// Never destroyed: kernels may outlive the static objects.
static orc::LLJIT &getLinker() {
  static orc::LLJIT *linker = createLinker();
  return *linker;
}

LinkedObject::LinkedObject(llvm::StringRef object, llvm::StringRef symbol) {
  static std::atomic<uint64_t> count = 0;
  orc::LLJIT &linker = getLinker();
  library.reset(&check(linker.createJITDylib("kernel" + std::to_string(count++))));
  check(linker.addObjectFile(*library, llvm::MemoryBuffer::getMemBufferCopy(object)));
  address = check(linker.lookup(*library, symbol)).toPtr<void *>();
}

void LinkedObject::Unlink::operator()(orc::JITDylib *library) const {
  llvm::consumeError(getLinker().getExecutionSession().removeJITDylib(*library));
}

} // namespace ridge::cpu
