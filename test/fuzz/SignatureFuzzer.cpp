#include "lib/core/Signature.h"
#include "lib/frontend/syntax/Literals.h"
#include "test/fuzz/Fuzzer.h"

/// Signatures are stored as text, so what Ridge writes must read back as the same.
void ridge::fuzz::read(llvm::StringRef text) {
  std::string written = toString(parseSignature(text)), again;
  try {
    again = toString(parseSignature(written));
  } catch (const Error &refusal) {
    again = refusal.what();
  }
  require(again == written, "'" + written + "' reads back as '" + again + "'");
}
