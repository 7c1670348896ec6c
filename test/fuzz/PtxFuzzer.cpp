#include "lib/emulator/Module.h"
#include "test/fuzz/Fuzzer.h"

namespace ridge::fuzz {

static constexpr char kPrologue[] = R"(.version 8.7
.target sm_90a
.address_size 64
.extern .shared .align 16 .b8 s[];
.global .u32 g[2] = {1, 2};
.func (.param .b32 y) f(.param .b32 x) {}
.entry k(.param .u64 a) {
.reg .pred p; .reg .b16 h; .reg .b32 r; .reg .b64 d;
)";

/// Loading a module parses it, sets its variables and decodes every instruction. Text without a
/// header is taken as a kernel's body, so that short inputs reach the decoder.
void read(llvm::StringRef text) {
  emulator::Module module(text.starts_with(".version") ? text.str()
                                                       : kPrologue + text.str() + "\n}");
}

} // namespace ridge::fuzz
