#include "autotune/device/Pipe.h"

namespace ridge::autotune {

llvm::StringRef toString(Pipe pipe) {
  static constexpr std::array<llvm::StringRef, kAllPipes.size()> kNames = {
      "tensor_fp16", "tensor_fp16_acc16", "tensor_bf16", "tensor_tf32", "tensor_fp8", "tensor_fp4",
      "tensor_int8", "tensor_fp64",       "fp32",        "fp64",        "special",    "integer"};
  return kNames[static_cast<size_t>(pipe)];
}

} // namespace ridge::autotune
