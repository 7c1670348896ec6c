#include "lib/frontend/builtins/Windows.h"

#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Arithmetic.h"
#include "lib/frontend/evaluator/Evaluator.h"

namespace ridge::frontend {

using llvm::ArrayRef;
using llvm::StringRef;
using Kind = Aggregate::Kind;
using enum ElementType;

std::optional<Window> Window::of(const Object &object) {
  const auto *descriptor = object.getItems(Kind::Descriptor);
  const auto *fields = descriptor ? descriptor : object.getItems(Kind::BlockPointer);
  if (!fields)
    return std::nullopt;
  auto items = [&](size_t index) { return *(*fields)[index].getItems(); };
  Window window{descriptor != nullptr, *fields->front().getIf<Tensor>(), items(1), items(2),
                items(3)};
  for (const Object &side : items(4))
    window.blockShape.push_back(requireInteger(side, "the shape of a block"));
  window.padding = (*fields)[5];
  window.roundsToTF32 = fields->back() == true;
  return window;
}

Object Window::toObject() const {
  return Aggregate{isDescriptor ? Kind::Descriptor : Kind::BlockPointer,
                   {base, Object::ofTuple(extents), Object::ofTuple(strides),
                    Object::ofTuple(offsets), Object::ofShape(blockShape), padding, roundsToTF32}};
}

Addresses Window::getAddresses(TileBuilder &tiles, ArrayRef<int64_t> checkedAxes) const {
  Tensor pointers = base;
  std::optional<Tensor> mask;
  for (auto [axis, side] : llvm::enumerate(blockShape)) {
    Shape alongAxis(blockShape.size(), 1);
    alongAxis[axis] = side;
    Tensor index = tiles.materialise(offsets[axis]);
    if (index.rank() == 0)
      index = buildBinary(tiles, Operator::Add, index, tiles.arange(side));
    index = tiles.reshape(index, alongAxis);
    Tensor distance = buildBinary(tiles, Operator::Multiply, index, strides[axis]);
    pointers = buildBinary(tiles, Operator::Add, pointers, distance);
    if (!llvm::is_contained(checkedAxes, static_cast<int64_t>(axis)))
      continue;
    for (Tensor inside : {buildBinary(tiles, Operator::GreaterEqual, index, 0),
                          buildBinary(tiles, Operator::Less, index, extents[axis])})
      mask = mask ? buildBinary(tiles, Operator::BitAnd, *mask, inside) : inside;
  }
  return {pointers, mask ? tiles.broadcast(*mask, blockShape).ir : nullptr, isDescriptor};
}

Addresses Window::getCheckedAddresses(Call &call) const {
  Shape axes = call.has("boundary_check") ? call.integers("boundary_check") : Shape();
  if (llvm::any_of(axes, [&](int64_t axis) { return axis < 0 || axis >= std::ssize(blockShape); }))
    call.rejectArgument("boundary_check",
                        "axes of the block, whose shape is " + toString(blockShape));
  return getAddresses(call.tiles(), axes);
}

Object readPadding(Call &call, DType pointer) {
  if (call.choice("padding_option", {"zero", "nan"}) == 0)
    return {};
  if (!isFloat(pointer.element))
    reject("{0} cannot be 'nan' for integers", call.role("padding_option"));
  return std::numeric_limits<double>::quiet_NaN();
}

/// One signed integer for each axis. They are tensors, so that a loop can carry them.
static std::vector<Object> readPerAxis(Call &call, StringRef parameter, size_t rank,
                                       std::optional<DType> type = std::nullopt) {
  std::vector<Object> values;
  for (const Object &item : call.items(parameter)) {
    Tensor value = call.tiles().materialise(item);
    if (value.type.isInteger() && value.rank() == 0)
      values.emplace_back(call.tiles().cast(value, type.value_or(value.type == I32 ? I32 : I64)));
  }
  if (values.size() != rank || call.items(parameter).size() != rank)
    call.rejectArgument(parameter,
                        llvm::Twine(rank) + " integer scalars, one for each axis of the block");
  return values;
}

static Window makeWindow(Call &call, bool isDescriptor) {
  Window window{isDescriptor, call.tensor("base")};
  if (!window.base.type.isPointer || window.base.rank() > 0)
    call.rejectArgument("base", "a single pointer");
  window.blockShape = call.integers("block_shape");
  if (window.blockShape.empty())
    call.rejectArgument("block_shape", "the shape of a tile");
  checkShape(window.blockShape);
  window.extents = readPerAxis(call, "shape", window.blockShape.size());
  window.strides = readPerAxis(call, "strides", window.blockShape.size(), I64);
  return window;
}

/// Its offsets have 64 bits, so that it can advance past 2^31.
static Object makeBlockPointer(Call &call) {
  Window window = makeWindow(call, /*isDescriptor=*/false);
  window.offsets = readPerAxis(call, "offsets", window.blockShape.size(), I64);
  if (!std::ranges::is_permutation(call.integers("order"),
                                   llvm::to_vector(llvm::seq<int64_t>(window.blockShape.size()))))
    call.rejectArgument("order", "each axis of the block once");
  return window.toObject();
}

static Object makeDescriptor(Call &call) {
  Window window = makeWindow(call, /*isDescriptor=*/true);
  window.padding = readPadding(call, window.base.type);
  window.roundsToTF32 = call.flag("round_f32_to_tf32");
  if (window.roundsToTF32 && window.base.type.element != F32)
    reject("round_f32_to_tf32 is for fp32, not {0}", window.base.type.pointee().str());
  return window.toObject();
}

static Window getWindow(Call &call, StringRef parameter, bool isDescriptor) {
  std::optional<Window> window = Window::of(call[parameter]);
  if (!window || window->isDescriptor != isDescriptor)
    call.rejectArgument(parameter, isDescriptor ? "a tensor descriptor" : "a block pointer");
  return *window;
}

static Object advance(Call &call) {
  Window window = getWindow(call, "base", /*isDescriptor=*/false);
  std::vector<Object> steps = readPerAxis(call, "offsets", window.blockShape.size(), I64);
  for (auto [offset, step, given] : llvm::zip_equal(window.offsets, steps, call.items("offsets")))
    if (given.getInteger() != 0)
      offset = buildBinary(call.tiles(), Operator::Add, offset, step);
  return window.toObject();
}

static Addresses getDescriptorAddresses(Call &call) {
  Window window = getWindow(call, "desc", /*isDescriptor=*/true);
  size_t rank = window.blockShape.size();
  window.offsets = readPerAxis(call, "offsets", rank, I64);
  return window.getAddresses(call.tiles(), llvm::to_vector(llvm::seq<int64_t>(rank)));
}

/// For a gather or a scatter: one row of the descriptor's block at each of `x_offsets`.
static Addresses getRowAddresses(Call &call) {
  Window window = getWindow(call, "desc", /*isDescriptor=*/true);
  if (window.blockShape.size() != 2 || window.blockShape[0] != 1)
    reject("{0} needs a descriptor whose block is one row of a matrix, not {1}", call.name(),
           toString(window.blockShape));
  Tensor rows = call.tensor("x_offsets");
  if (!rows.type.isInteger() || rows.rank() != 1)
    call.rejectArgument("x_offsets", "a tile of integers with one axis");
  window.blockShape[0] = rows.shape()[0];
  checkShape(window.blockShape);
  window.offsets = {call.tiles().cast(rows, I64), readPerAxis(call, "y_offset", 1, I64).front()};
  // TMA picks rows only from a matrix that starts at a pointer argument, or at a loaded pointer.
  auto base = llvm::dyn_cast<mlir::BlockArgument>(window.base.ir);
  auto cast = window.base.ir.getDefiningOp<PtrCastOp>();
  window.isDescriptor =
      base ? llvm::isa_and_present<mlir::func::FuncOp>(base.getOwner()->getParentOp())
           : cast && cast.getSource().getType().isInteger();
  return window.getAddresses(call.tiles(), {0, 1});
}

static Object loadThroughDescriptor(Call &call, const Addresses &addresses) {
  Window window = *Window::of(call["desc"]);
  Object block = buildLoad(call, addresses, window.padding);
  return window.roundsToTF32 ? call.evaluator.call(kLanguage, "_round_to_tf32", {block}) : block;
}

static void updateThroughDescriptor(Call &call, AtomicKind update) {
  Addresses addresses = getDescriptorAddresses(call);
  checkWritable(call, addresses.pointers);
  DType type = addresses.pointers.type.element;
  bool isMaximum = update == AtomicKind::MaxSigned;
  if ((type != F16 && type != BF16) || (!isMaximum && update != AtomicKind::MinSigned)) {
    buildAtomic(call, update, addresses, "value");
    return;
  }
  Object extreme = *findMember(kLanguage, isMaximum ? "maximum" : "minimum");
  call.evaluator.call(kLanguage, "_update_halves",
                      {addresses.pointers, call.tiles().cast(call.tensor("value"), type),
                       Tensor{addresses.mask, I1}, Window::of(call["desc"])->base, extreme});
}

void addWindowBuiltins(Registry &registry) {
  registry.addFunction("tl.make_block_ptr", "base shape strides offsets block_shape order",
                       makeBlockPointer);
  registry.addFunction("tl.advance", "base offsets", advance);
  for (StringRef name : {"tl.make_tensor_descriptor", "tl._experimental_make_tensor_descriptor"})
    registry.addFunction(name, "base shape strides block_shape padding_option? round_f32_to_tf32?",
                         makeDescriptor);
  for (StringRef name : {"descriptor.load", "tl.load_tensor_descriptor"})
    registry.addFunction(name, "desc offsets", [](Call &call) {
      return loadThroughDescriptor(call, getDescriptorAddresses(call));
    });
  registry.addFunction("descriptor.gather", "desc x_offsets y_offset", [](Call &call) {
    return loadThroughDescriptor(call, getRowAddresses(call));
  });
  registry.addFunction("descriptor.scatter", "desc value x_offsets y_offset", [](Call &call) {
    buildStore(call, getRowAddresses(call), "value");
    return Object();
  });
  for (StringRef name : {"descriptor.store", "tl.store_tensor_descriptor"})
    registry.addFunction(name, "desc offsets value", [](Call &call) {
      buildStore(call, getDescriptorAddresses(call), "value");
      return Object();
    });
  for (auto [update, name] : kUpdates)
    registry.addFunction("descriptor.atomic_" + name, "desc offsets value", [update](Call &call) {
      updateThroughDescriptor(call, update);
      return Object();
    });
}

} // namespace ridge::frontend
