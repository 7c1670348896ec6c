#pragma once

#include "autotune/roofline/IndexArrays.h"
#include "lib/compiler/KernelModule.h"
#include "lib/core/Launch.h"

namespace ridge::autotune {

/// A kernel with its arguments, which are added in order.
class TestCall {
public:
  /// `source` is one function, without its decorator.
  static TestCall ofSource(llvm::StringRef source) {
    std::string text = "import triton\nimport triton.language as tl\n@triton.jit\n";
    return TestCall(frontend::parseKernelFile(text + source.ltrim().str(), "kernel.py").back());
  }
  static TestCall ofFile(const std::string &path) {
    return TestCall(frontend::readKernelFile(path).back());
  }

  /// A buffer that exists, holding `values`.
  template <typename T>
  TestCall &data(ElementType type, const std::vector<T> &values) {
    std::vector<uint64_t> &memory = buffers.emplace_back(values.size() * sizeof(T) / 8 + 1);
    std::memcpy(memory.data(), values.data(), values.size() * sizeof(T));
    return pointer(type, reinterpret_cast<uint64_t>(memory.data()), values.size() * sizeof(T));
  }
  TestCall &floats(size_t count) { return data(ElementType::F32, std::vector<float>(count, 1)); }
  TestCall &indices(const std::vector<int32_t> &values) { return data(ElementType::I32, values); }
  /// A buffer at a made-up address.
  TestCall &imaginary(ElementType type, int64_t count) {
    return pointer(type, (arguments.size() + 1) << 48, count * byteWidth(type));
  }
  TestCall &sameBufferAgain() {
    Argument last = arguments.back();
    return pointer(signature.back().type, last.bits, last.end - last.begin);
  }

  TestCall &integers(std::initializer_list<int64_t> values) {
    for (int64_t value : values)
      if (signature.emplace_back(ArgumentSpec::ofInteger(value)).isPassedAtLaunch())
        arguments.push_back({static_cast<uint64_t>(value)});
    return *this;
  }
  TestCall &real(float value) {
    signature.push_back(ArgumentSpec::ofScalar(ElementType::F32));
    arguments.push_back({encode(value, ElementType::F32)});
    return *this;
  }
  TestCall &constants(std::initializer_list<int64_t> values) {
    for (int64_t value : values)
      signature.push_back(ArgumentSpec::ofConstant({value}));
    return *this;
  }
  TestCall &over(int32_t x, int32_t y = 1, int32_t z = 1) {
    grid = {{x, y, z}};
    return *this;
  }

  KernelModule build() const { return {*kernel, signature}; }
  KernelModule build(Target target) const { return {*kernel, signature, {.target = target}}; }
  Launch launch() const { return {grid, arguments}; }
  /// For a call whose buffers all exist.
  static IndexArrays readHostMemory() {
    return IndexArrays([](ByteRange span, std::byte *copy) {
      std::memcpy(copy, reinterpret_cast<const void *>(span.begin), span.size());
      return true;
    });
  }

private:
  explicit TestCall(std::shared_ptr<const frontend::JitFunction> kernel)
      : kernel(std::move(kernel)) {}

  TestCall &pointer(ElementType type, uint64_t address, uint64_t bytes) {
    signature.push_back(ArgumentSpec::ofPointer(type, address));
    arguments.push_back(Argument::ofBuffer(address, bytes));
    return *this;
  }

  std::shared_ptr<const frontend::JitFunction> kernel;
  Signature signature;
  std::vector<Argument> arguments;
  std::vector<std::vector<uint64_t>> buffers;
  Grid grid;
};

struct MatmulTiles {
  int64_t m = 128, n = 128, k = 32, group = 8;
};

/// The shipped GEMM on row-major buffers that do not exist.
inline TestCall callMatmul(ElementType type, int64_t m, int64_t n, int64_t k, MatmulTiles tiles) {
  TestCall call = TestCall::ofFile("kernels/matmul.py");
  call.imaginary(type, m * k).imaginary(type, k * n).imaginary(type, m * n);
  call.integers({m, n, k, k, 1, n, 1, n, 1}).constants({tiles.m, tiles.n, tiles.k, tiles.group});
  call.over(llvm::divideCeil(m, tiles.m) * llvm::divideCeil(n, tiles.n));
  return call;
}

} // namespace ridge::autotune
