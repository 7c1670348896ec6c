// Loads, stores and atomics.

#include "lib/frontend/builtins/Memory.h"

#include "dialect/ridge/CacheHints.h"
#include "dialect/ridge/Descriptors.h"
#include "lib/frontend/builtins/Windows.h"
#include "lib/frontend/evaluator/Arithmetic.h"

using namespace mlir;

namespace ridge::frontend {

using enum ElementType;

static Tensor fitToPointers(Call &call, Tensor operand, StringRef what, ArrayRef<int64_t> shape) {
  if (getBroadcastShape(operand.shape(), shape) != Shape(shape))
    reject("the {0} of {1}, with shape {2}, does not fit the pointers, with shape {3}{4}", what,
           call.name(), toString(operand.shape()), toString(shape),
           operand.rank() == 1 && shape.size() == 2 && operand.shape()[0] == shape[0]
               ? "; index it with [:, None] to run along the rows"
               : "; its sides must be the same or 1");
  return call.tiles().broadcast(operand, shape);
}

/// Only a load may broadcast its pointers to the shapes of its mask and `other`.
static Addresses getAddresses(Call &call, bool stretchesPointers = false) {
  const auto *pointers = call["pointer"].getIf<Tensor>();
  if (!pointers || !pointers->type.isPointer)
    call.rejectArgument("pointer", "a pointer or a tile of pointers");
  Addresses addresses{*pointers};
  if (!call.has("mask"))
    return addresses;
  Tensor mask = call.tensor("mask");
  if (mask.type != I1)
    call.rejectArgument("mask", "boolean, as from a comparison");
  for (const Tensor *operand : {&std::as_const(mask), call["other"].getIf<Tensor>()})
    if (operand && stretchesPointers)
      if (auto shape = getBroadcastShape(addresses.pointers.shape(), operand->shape()))
        addresses.pointers = call.tiles().broadcast(addresses.pointers, *shape);
  addresses.mask = fitToPointers(call, mask, "mask", addresses.pointers.shape()).ir;
  return addresses;
}

static DType getStoredType(DType pointer) { return pointer.element == I1 ? I8 : pointer.pointee(); }

void checkWritable(Call &call, Tensor pointers) {
  if (pointers.type.isConst)
    reject("{0} cannot write through a pointer that is annotated with tl.const", call.name());
}

/// `value` as it lies in memory, with one element for each pointer.
static Tensor prepareValue(Call &call, const Object &value, StringRef what, Tensor pointers) {
  TileBuilder &tiles = call.tiles();
  if (!value.is<Tensor>() && !value.isNumber())
    reject("the {0} of {1} must be a tensor or a number, not {2}", what, call.name(),
           value.describe());
  Tensor stored =
      tiles.cast(tiles.cast(value, pointers.type.pointee()), getStoredType(pointers.type));
  return fitToPointers(call, stored, what, pointers.shape());
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

static CacheHints getCacheHints(Call &call, ArrayRef<StringRef> modifiers) {
  static constexpr std::array<StringRef, 3> kPolicies = {"evict_normal", "evict_first",
                                                         "evict_last"};
  CacheHints hints;
  if (!call.text("cache_modifier").empty())
    hints.modifier = modifiers[call.choice("cache_modifier", modifiers)].drop_front();
  if (size_t policy = call.choice("eviction_policy", kPolicies))
    hints.eviction = kPolicies[policy];
  return hints;
}

Tensor buildLoad(Call &call, const Addresses &addresses, const Object &other) {
  auto [pointers, mask, isFromDescriptor] = addresses;
  Value fill =
      other.isNone() || !mask ? nullptr : prepareValue(call, other, "'other' value", pointers).ir;
  auto op = LoadOp::create(call.tiles(), pointers.ir, mask, fill);
  CacheHints hints = getCacheHints(call, {".ca", ".cg", ".cs", ".cv"});
  // `.cv` asks to fetch again each time, so such a load is never merged with another or moved.
  op.setIsVolatile(call.flag("volatile") || hints.modifier == "cv");
  if (!call.flag("volatile"))
    hints.attachTo(op);
  else if (!hints.eviction.empty() || !(hints.modifier.empty() || hints.bypassesL1()))
    emitRemark(op.getLoc(), "a volatile load takes no cache hints, so they have no effect");
  if (isFromDescriptor)
    markAsDescriptorAccess(op);
  return call.tiles().cast(Tensor{op, getStoredType(pointers.type)}, pointers.type.pointee());
}

void buildStore(Call &call, const Addresses &addresses, StringRef parameter) {
  checkWritable(call, addresses.pointers);
  Value value = prepareValue(call, call[parameter], "value", addresses.pointers).ir;
  auto op = StoreOp::create(call.tiles(), addresses.pointers.ir, value, addresses.mask);
  getCacheHints(call, {".wb", ".cg", ".cs", ".wt"}).attachTo(op);
  if (addresses.isFromDescriptor)
    markAsDescriptorAccess(op);
}

/// Checks the arguments that suit only block pointers, or only plain ones.
static std::optional<Window> getBlockPointer(Call &call) {
  std::optional<Window> window = Window::of(call["pointer"]);
  if (window && window->isDescriptor)
    reject("{0} does not take a tensor descriptor; use its .load() or .store()", call.name());
  if (window && (call.has("mask") || call.has("other")))
    reject("with a block pointer, {0} takes boundary_check in place of mask and other",
           call.name());
  if (!window && (call.flag("padding_option") ||
                  (call.has("boundary_check") && !call.items("boundary_check").empty())))
    reject("boundary_check and padding_option are for block pointers; use mask and other");
  return window;
}

static Object load(Call &call) {
  if (std::optional<Window> window = getBlockPointer(call))
    return buildLoad(call, window->getCheckedAddresses(call), readPadding(call, window->base.type));
  if (call.has("other") && !call.has("mask"))
    reject("tl.load has 'other' but no 'mask', so it would never be used");
  return buildLoad(call, getAddresses(call, /*stretchesPointers=*/true), call["other"]);
}

static Object store(Call &call) {
  std::optional<Window> window = getBlockPointer(call);
  buildStore(call, window ? window->getCheckedAddresses(call) : getAddresses(call), "value");
  return {};
}

//===----------------------------------------------------------------------===//
// Atomics
//===----------------------------------------------------------------------===//

static MemoryOrder getOrder(Call &call) {
  using enum MemoryOrder;
  return std::array{AcquireRelease, Acquire, Release,
                    Relaxed}[call.choice("sem", {"acq_rel", "acquire", "release", "relaxed"})];
}

static MemoryScope getScope(Call &call) {
  using enum MemoryScope;
  return std::array{Device, Program, System}[call.choice("scope", {"gpu", "cta", "sys"})];
}

static Tensor emitAtomic(Call &call, AtomicKind kind, Tensor pointers, Tensor value, Value mask) {
  return {AtomicRMWOp::create(call.tiles(), value.ir.getType(), kind, getOrder(call),
                              getScope(call), pointers.ir, value.ir, mask),
          value.type};
}

static std::pair<Tensor, Tensor> asIntegers(TileBuilder &tiles, Tensor pointers, Tensor value) {
  DType bits = *DType::ofInteger(value.type.bits(), /*isSigned=*/true);
  return {tiles.cast(pointers, {bits.element, /*isPointer=*/true}), tiles.bitcast(value, bits)};
}

/// Floats without a sign bit are ordered as signed integers. Those with one are ordered the other
/// way round, as unsigned integers.
static Tensor buildFloatExtreme(Call &call, bool isMaximum, const Addresses &addresses,
                                Tensor value) {
  TileBuilder &tiles = call.tiles();
  auto [pointers, bits] = asIntegers(tiles, addresses.pointers, value);
  Tensor isNegative = buildBinary(tiles, Operator::Less, bits, 0);
  auto update = [&](AtomicKind kind, Tensor applies) {
    Value mask =
        addresses.mask ? arith::AndIOp::create(tiles, addresses.mask, applies.ir) : applies.ir;
    return emitAtomic(call, kind, pointers, bits, mask);
  };
  Tensor ifPositive = update(isMaximum ? AtomicKind::MaxSigned : AtomicKind::MinSigned,
                             buildUnary(tiles, Operator::Not, isNegative));
  Tensor ifNegative =
      update(isMaximum ? AtomicKind::MinUnsigned : AtomicKind::MaxUnsigned, isNegative);
  return tiles.bitcast(buildSelect(tiles, isNegative, ifNegative, ifPositive), value.type);
}

Tensor buildAtomic(Call &call, AtomicKind kind, const Addresses &addresses, StringRef parameter) {
  using enum AtomicKind;
  checkWritable(call, addresses.pointers);
  DType type = addresses.pointers.type.element;
  bool isBitwise = kind == And || kind == Or || kind == Xor;
  bool allowsHalves = kind == Add && type.isFloat();
  if (type.bits() < (allowsHalves ? 16 : 32) || (isBitwise && type.isFloat()))
    reject("{0} does not support {1}; it needs {2} of 32 or 64 bits{3}", call.name(), type.str(),
           isBitwise ? "integers" : "integers or floats", kind == Add ? ", fp16 or bf16" : "");
  Tensor value = prepareValue(call, call[parameter], "value", addresses.pointers);
  bool isExtreme = kind == MaxSigned || kind == MinSigned;
  if (isExtreme && type.isFloat())
    return buildFloatExtreme(call, kind == MaxSigned, addresses, value);
  if (isExtreme && type.isUnsigned())
    kind = kind == MaxSigned ? MaxUnsigned : MinUnsigned;
  return emitAtomic(call, kind, addresses.pointers, value, addresses.mask);
}

static Object compareAndSwap(Call &call) {
  TileBuilder &tiles = call.tiles();
  Tensor target = getAddresses(call).pointers;
  checkWritable(call, target);
  DType type = target.type.element;
  if (type.bits() < 16)
    reject("tl.atomic_cas does not support {0}; it needs 16, 32 or 64 bits", type.str());
  auto [pointers, expected] =
      asIntegers(tiles, target, prepareValue(call, call["cmp"], "compared value", target));
  Tensor value = tiles.bitcast(prepareValue(call, call["val"], "value", target), expected.type);
  Value old = AtomicCASOp::create(tiles, value.ir.getType(), getOrder(call), getScope(call),
                                  pointers.ir, expected.ir, value.ir);
  return tiles.bitcast({old, value.type}, type);
}

/// `tl.atomic_load` or `tl.atomic_store`, which both work on the bits.
static Object accessAtomically(Call &call, AtomicKind kind) {
  TileBuilder &tiles = call.tiles();
  bool isLoad = kind == AtomicKind::Load;
  Addresses addresses = getAddresses(call, /*stretchesPointers=*/isLoad);
  DType type = addresses.pointers.type;
  if (!isLoad)
    checkWritable(call, addresses.pointers);
  MemoryOrder order = isLoad ? MemoryOrder::Acquire : MemoryOrder::Release;
  if (call.choice("sem", {stringifyMemoryOrder(order), "relaxed"}) == 1)
    order = MemoryOrder::Relaxed;
  auto [pointers, bits] =
      asIntegers(tiles, addresses.pointers,
                 prepareValue(call, isLoad ? 0 : call["val"], "value", addresses.pointers));
  Value old = AtomicRMWOp::create(tiles, bits.ir.getType(), kind, order, getScope(call),
                                  pointers.ir, bits.ir, addresses.mask);
  if (!isLoad)
    return {};
  return tiles.cast(tiles.bitcast({old, bits.type}, getStoredType(type)), type.pointee());
}

void addMemoryBuiltins(Registry &registry) {
  registry.addFunction("tl.atomic_load", "pointer mask? sem? scope?",
                       [](Call &call) { return accessAtomically(call, AtomicKind::Load); });
  registry.addFunction("tl.atomic_store", "pointer val mask? sem? scope?",
                       [](Call &call) { return accessAtomically(call, AtomicKind::Store); });
  registry.addFunction("tl.load",
                       "pointer mask? other? boundary_check? padding_option? cache_modifier? "
                       "eviction_policy? volatile?",
                       load);
  registry.addFunction(
      "tl.store", "pointer value mask? boundary_check? cache_modifier? eviction_policy?", store);
  registry.addFunction("tl.atomic_cas", "pointer cmp val sem? scope?", compareAndSwap);
  for (auto [update, name] : kUpdates)
    registry.addFunction(
        "tl.atomic_" + name, "pointer val mask? sem? scope?",
        [update](Call &call) { return buildAtomic(call, update, getAddresses(call), "val"); });
  registry.addFunction("tl.debug_barrier", "", [](Call &call) {
    BarrierOp::create(call.tiles());
    return Object();
  });
}

} // namespace ridge::frontend
