#include "lib/reference/Memory.h"

#include "lib/reference/Arithmetic.h"
#include "lib/reference/Shapes.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>
#include <mutex>

using namespace mlir;

namespace ridge::reference {

Tile makeView(ViewOp op, OperandReader get) {
  auto getScalar = [&](Value value) { return get(value)->lanes[0]; };
  Sizes shape = getShape(op.getType());
  uint64_t bytes = getPointeeBytes(op.getType());
  auto strides = llvm::map_to_vector(
      op.getStrides(), [&](Value stride) -> int64_t { return getScalar(stride) * bytes; });
  Tile view{.lanes = getStridedOffsets(shape, strides, getScalar(op.getBase())), .inBounds = {1}};
  if (Value offsets = op.getOffsets()) {
    auto advance = [=, width = getLaneWidth(offsets.getType())](uint64_t address, uint64_t offset) {
      return address + Integer(offset, width).s * bytes;
    };
    view.lanes = mapLanes(advance, view.lanes, get(offsets)->lanes);
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    uint64_t lower = getScalar(op.getLower()[axis]), upper = getScalar(op.getUpper()[axis]);
    view.inBounds =
        mapLanes([=](uint64_t isOn, uint64_t i) { return isOn && lower <= i && i < upper; },
                 view.inBounds, getCoordinates(shape, axis));
  }
  return view;
}

namespace {

/// The elements that one op accesses. Making one checks them all and tells the observer, so an op
/// that faults has no effect.
class Elements {
public:
  Elements(const Program &program, Operation *op, MemoryAccess::Kind kind, const Tile &address,
           const Tile *mask)
      : program(program), address(address), mask(mask),
        bytes(getPointeeBytes(op->getOperand(0).getType())) {
    if (address.origins != kUnknownOrigin)
      check(op);
    if (program.observer)
      report(kind);
    if (program.monitor)
      recorder.emplace(*program.monitored, program.monitor->getAccess(op));
  }

  template <typename Visit>
  void forEach(Visit visit) const {
    for (size_t lane = 0, count = address.lanes.size(); lane < count; ++lane)
      if ((!mask || mask->lanes[lane]) && (address.inBounds.empty() || address.inBounds[lane]))
        visit(lane);
  }

  uint64_t read(size_t lane) const {
    uint64_t bits = 0;
    copy(&bits, locate(lane));
    return bits;
  }

  uint64_t load(size_t lane) const {
    if (recorder)
      recorder->load(address.lanes[lane], bytes);
    return read(lane);
  }

  void write(size_t lane, uint64_t bits) const {
    if (recorder)
      recorder->write(address.lanes[lane], bytes, &bits);
    // What an atomic only loads may lie in read-only memory.
    if (read(lane) == (bits & llvm::maskTrailingOnes<uint64_t>(8 * bytes)))
      return;
    ++program.numChanges;
    copy(locate(lane), &bits);
  }

private:
  void *locate(size_t lane) const { return reinterpret_cast<void *>(address.lanes[lane]); }

  void copy(void *destination, const void *source) const {
    // The common sizes become single moves.
    if (bytes == 4)
      std::memcpy(destination, source, 4);
    else if (bytes == 2)
      std::memcpy(destination, source, 2);
    else
      std::memcpy(destination, source, bytes);
  }

  void check(Operation *op) const;
  [[noreturn]] void failOutside(Operation *op, size_t lane, ArrayRef<unsigned> candidates) const;
  void report(MemoryAccess::Kind kind) const;

  const Program &program;
  const Tile &address;
  const Tile *mask;
  uint64_t bytes;
  mutable std::optional<LaunchMonitor::Recorder> recorder;
};

} // namespace

void Elements::check(Operation *op) const {
  ArrayRef<Argument> arguments = program.launch.arguments;
  SmallVector<unsigned> candidates;
  for (unsigned i = 0; i < arguments.size(); ++i)
    if (address.origins >> i % 64 & 1)
      candidates.push_back(i);
  forEach([&](size_t lane) {
    uint64_t first = address.lanes[lane];
    for (unsigned i : candidates)
      if (arguments[i].begin <= first && first < arguments[i].end &&
          arguments[i].end - first >= bytes)
        return;
    failOutside(op, lane, candidates);
  });
}

void Elements::failOutside(Operation *op, size_t lane, ArrayRef<unsigned> candidates) const {
  std::string message = "out-of-bounds " + op->getName().stripDialect().str();
  if (Type type = op->getOperand(0).getType(); !getShape(type).empty())
    message += " at index " + describeIndex(type, lane) + " of the tile";
  for (unsigned i : candidates) {
    const Argument &argument = program.launch.arguments[i];
    auto getOffset = [&](uint64_t place) {
      return static_cast<int64_t>(place - argument.bits) / static_cast<int64_t>(bytes);
    };
    auto name = dyn_cast<NameLoc>(func::FuncOp(program.kernel).getArgument(i).getLoc());
    message +=
        llvm::formatv("{0} element {1} of {2}, which spans elements [{3}, {4})",
                      i == candidates.front() ? ":" : ", or", getOffset(address.lanes[lane]),
                      name ? "'" + name.getName().str() + "'" : "argument " + std::to_string(i),
                      getOffset(argument.begin), getOffset(argument.end));
  }
  if (candidates.empty())
    program.fault(op, message);
  throw OutOfBounds(program.describe(op, message), candidates.front(),
                    address.lanes[lane] - program.launch.arguments[candidates.front()].bits);
}

void Elements::report(MemoryAccess::Kind kind) const {
  MemoryAccess run{kind, 0, 0, program.id};
  forEach([&](size_t lane) {
    if (address.lanes[lane] != run.address + run.bytes) {
      if (run.bytes)
        program.observer(run);
      run = {kind, address.lanes[lane], 0, program.id};
    }
    run.bytes += bytes;
  });
  if (run.bytes)
    program.observer(run);
}

Lanes load(const Program &program, LoadOp op, OperandReader get) {
  const Tile &address = *get(op.getAddress()), *other = get(op.getOther());
  Elements elements(program, op, MemoryAccess::Kind::Load, address, get(op.getMask()));
  Lanes values = other ? other->lanes : Lanes(address.lanes.size());
  elements.forEach([&](size_t lane) { values[lane] = elements.load(lane); });
  return values;
}

void store(const Program &program, StoreOp op, OperandReader get) {
  const Tile &address = *get(op.getAddress()), &value = *get(op.getValue());
  Elements elements(program, op, MemoryAccess::Kind::Store, address, get(op.getMask()));
  elements.forEach([&](size_t lane) { elements.write(lane, value.lanes[lane]); });
}

/// Replaces each element by `update(old, lane)`, and returns the old values.
static Lanes exchange(const Program &program, Operation *op, const Tile &address, const Tile *mask,
                      llvm::function_ref<uint64_t(uint64_t, size_t)> update) {
  Elements elements(program, op, MemoryAccess::Kind::Atomic, address, mask);
  static std::mutex mutex;
  std::lock_guard lock(mutex);
  Lanes old(address.lanes.size());
  elements.forEach([&](size_t lane) {
    old[lane] = elements.read(lane);
    elements.write(lane, update(old[lane], lane));
  });
  return old;
}

Lanes updateAtomically(const Program &program, AtomicRMWOp op, OperandReader get) {
  const Tile &address = *get(op.getAddress()), &value = *get(op.getValue());
  const Tile *mask = get(op.getMask());
  AtomicKind kind = op.getKind();
  if (kind == AtomicKind::Add && isa<FloatType>(getElementTypeOrSelf(op.getType()))) {
    FloatFormat format(op.getType());
    return exchange(program, op, address, mask, [&](uint64_t old, size_t lane) {
      return format.encode(format.decode(old) + format.decode(value.lanes[lane]));
    });
  }
  // The kinds that compute are named after arith's ops: `maxs` applies `arith.maxsi`.
  IntegerRule rule = findIntegerRule(("arith." + stringifyAtomicKind(kind) + "i").str());
  assert(rule || kind == AtomicKind::Exchange || kind == AtomicKind::Load ||
         kind == AtomicKind::Store);
  unsigned width = getLaneWidth(op.getType());
  return exchange(program, op, address, mask, [&](uint64_t old, size_t lane) {
    if (rule)
      return rule(Integer(old, width), Integer(value.lanes[lane], width));
    return kind == AtomicKind::Load ? old : value.lanes[lane];
  });
}

Lanes compareAndSwap(const Program &program, AtomicCASOp op, OperandReader get) {
  const Tile &address = *get(op.getAddress());
  const Tile &expected = *get(op.getExpected()), &value = *get(op.getValue());
  return exchange(program, op, address, /*mask=*/nullptr, [&](uint64_t old, size_t lane) {
    return old == expected.lanes[lane] ? value.lanes[lane] : old;
  });
}

} // namespace ridge::reference
