#include "lib/emulator/instructions/Memory.h"

#include "lib/emulator/instructions/Lanewise.h"

#include <cstring>

namespace ridge::emulator {

static constexpr unsigned kMaxAccessBytes = 16;

MemoryOrder takeMemoryOrder(Decoder &decoder) {
  llvm::StringRef semantics =
      decoder.takeAny({"weak", "volatile", "relaxed", "acquire", "release", "acq_rel", "sc"});
  decoder.takeAny({"cta", "cluster", "gpu", "sys"});
  return {!semantics.empty() && semantics != "weak",
          semantics == "release" || semantics == "acq_rel",
          semantics == "acquire" || semantics == "acq_rel"};
}

static void skipCacheLevels(Decoder &decoder) {
  auto isHint = [](llvm::StringRef name) {
    return name.starts_with("L1::") || name.starts_with("L2::");
  };
  while (!decoder.takeIf(isHint).empty())
    continue;
}

void skipCacheHints(Decoder &decoder) {
  if (decoder.take("L2::cache_hint"))
    decoder.source(64);
  skipCacheLevels(decoder);
}

void describeAccess(Decoder &decoder, unsigned bytes) {
  if (bytes > kMaxAccessBytes)
    decoder.reject("a thread can move at most 16 bytes at once");
  decoder.instruction.pipe = Pipe::Memory;
  decoder.instruction.width = static_cast<Width>(llvm::Log2_32(bytes));
}

static Type takeMemoryType(Decoder &decoder) {
  return decoder.takeType({"b8", "b16", "b32", "b64", "u8", "u16", "u32", "u64", "s8", "s16", "s32",
                           "s64", "f32", "f64"});
}

/// Room to read 8 bytes from the last element of any access.
using AccessBuffer = std::array<std::byte, kMaxAccessBytes + sizeof(uint64_t)>;

static Action decodeLoad(Decoder &decoder) {
  MemoryOrder order = takeMemoryOrder(decoder);
  if (order.isStrong && !order.acquires)
    decoder.instruction.sync = Sync::VolatileLoad;
  decoder.takeAny({"ca", "cg", "cs", "lu", "cv"});
  decoder.take("nc");
  Type type = takeMemoryType(decoder);
  Rows results = decoder.results(decoder.takeVectorLength(), type.bits, Fit::Wider);
  Address address = decoder.address(decoder.takeSpace());
  skipCacheHints(decoder);
  unsigned bytes = results.size() * type.bytes();
  describeAccess(decoder, bytes);
  return [=](Warp &warp, LaneMask lanes) {
    Request request(warp, bytes, order);
    AccessBuffer buffer = {};
    for (unsigned lane : EachLane{lanes}) {
      request.load(lane, locate(warp, address, lane), buffer.data());
      for (auto [i, result] : llvm::enumerate(results)) {
        uint64_t bits = 0;
        std::memcpy(&bits, &buffer[i * type.bytes()], sizeof bits);
        warp[result][lane] = type.extend(bits);
      }
    }
  };
}

static Action decodeStore(Decoder &decoder) {
  if (decoder.take("async"))
    return decodeAsyncStore(decoder);
  MemoryOrder order = takeMemoryOrder(decoder);
  decoder.takeAny({"wb", "cg", "cs", "wt"});
  Type type = takeMemoryType(decoder);
  Address address = decoder.address(decoder.takeSpace());
  Rows values = decoder.sources(decoder.takeVectorLength(), type.bits, Fit::Wider);
  skipCacheHints(decoder);
  unsigned bytes = values.size() * type.bytes();
  describeAccess(decoder, bytes);
  return [=](Warp &warp, LaneMask lanes) {
    Request request(warp, bytes, order);
    AccessBuffer buffer = {};
    for (unsigned lane : EachLane{lanes}) {
      for (auto [i, value] : llvm::enumerate(values))
        std::memcpy(&buffer[i * type.bytes()], &warp[value][lane], sizeof(uint64_t));
      request.store(lane, locate(warp, address, lane), buffer.data());
    }
  };
}

static Space expectSpace(Decoder &decoder) {
  Space space = decoder.takeSpace();
  if (space == Space::Generic)
    decoder.reject("expected a state space such as .global");
  return space;
}

static Action decodeConvertAddress(Decoder &decoder) {
  decoder.takeType({"u64"});
  uint64_t window = windowOf(expectSpace(decoder));
  uint64_t shift = decoder.take("to") ? -window : window;
  decoder.instruction.flow = Flow::Sum;
  return lanewise(decoder, 64, {64}, [=](uint64_t address) { return address + shift; });
}

static Action decodeIsInSpace(Decoder &decoder) {
  Space space = expectSpace(decoder);
  return lanewise(decoder, 1, {64},
                  [=](uint64_t address) { return locateGeneric(address).space == space; });
}

/// A prefetch cannot fault, whatever its address.
static Action decodePrefetch(Decoder &decoder) {
  decoder.takeAny({"L1", "L2", "tensormap"});
  decoder.address(decoder.takeSpace());
  skipCacheLevels(decoder);
  decoder.instruction.pipe = Pipe::Memory;
  return doNothing();
}

static Action decodeCreatePolicy(Decoder &decoder) {
  decoder.expect("fractional");
  decoder.takeType({"b64"});
  skipCacheLevels(decoder);
  decoder.result(64);
  if (decoder.hasOperand())
    decoder.source(32);
  return doNothing();
}

void addMemory(InstructionSet &set) {
  set.add({"ld", "ldu"}, decodeLoad);
  set.add({"st"}, decodeStore);
  set.add({"cvta"}, decodeConvertAddress);
  set.add({"isspacep"}, decodeIsInSpace);
  set.add({"prefetch", "prefetchu"}, decodePrefetch);
  set.add({"createpolicy"}, decodeCreatePolicy);
}

} // namespace ridge::emulator
