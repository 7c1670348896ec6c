#include "lib/emulator/ptx/Type.h"

#include "llvm/ADT/StringSwitch.h"

namespace ridge::emulator {

std::optional<Type> Type::parse(llvm::StringRef name) {
  using enum Kind;
  static constexpr Type kTypes[] = {
      {"b32", Bits, 32},
      {"s32", Signed, 32},
      {"f32", Float, 32, &kSingle},
      {"u32", Unsigned, 32},
      {"b64", Bits, 64},
      {"s64", Signed, 64},
      {"u64", Unsigned, 64},
      {"f64", Float, 64, &kDouble},
      {"pred", Predicate, 1},
      {"b16", Bits, 16},
      {"s16", Signed, 16},
      {"u16", Unsigned, 16},
      {"f16", Float, 16, &kHalf},
      {"bf16", Float, 16, &kBFloat},
      {"b8", Bits, 8},
      {"s8", Signed, 8},
      {"u8", Unsigned, 8},
      {"s4", Signed, 4},
      {"u4", Unsigned, 4},
      {"tf32", Float, 32, &kTensorFloat},
      {"e4m3", Float, 8, &kE4M3},
      {"e5m2", Float, 8, &kE5M2},
      {"e2m1", Float, 4, &kE2M1},
      {"e2m1x2", Float, 8, &kE2M1, 2},
      {"s16x2", Signed, 32, nullptr, 2},
      {"u16x2", Unsigned, 32, nullptr, 2},
      {"f32x2", Float, 64, &kSingle, 2},
      {"f16x2", Float, 32, &kHalf, 2},
      {"bf16x2", Float, 32, &kBFloat, 2},
      {"e4m3x2", Float, 16, &kE4M3, 2},
      {"e5m2x2", Float, 16, &kE5M2, 2},
  };
  for (const Type &type : kTypes)
    if (type.name == name)
      return type;
  return std::nullopt;
}

std::optional<Space> parseSpace(llvm::StringRef name) {
  return llvm::StringSwitch<std::optional<Space>>(name)
      .Case("reg", Space::Register)
      .Case("global", Space::Global)
      .Case("const", Space::Constant)
      .Cases({"shared", "shared::cta", "shared::cluster"}, Space::Shared)
      .Case("local", Space::Local)
      .Cases({"param", "param::entry", "param::func"}, Space::Parameter)
      .Default(std::nullopt);
}

} // namespace ridge::emulator
