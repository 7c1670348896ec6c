// The grid, and making and rearranging tiles.

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/evaluator/Arithmetic.h"

using namespace mlir;

namespace ridge::frontend {

using enum ElementType;

template <typename GridOp>
static Object queryGrid(Call &call) {
  int64_t axis = call.integer("axis");
  if (axis < 0 || axis > 2)
    call.rejectArgument("axis", "0, 1 or 2");
  return Tensor{
      GridOp::create(call.tiles(), call.tiles().getI32Type(), static_cast<uint32_t>(axis)), I32};
}

static Object arange(Call &call) {
  int64_t start = call.integer("start"), end = call.integer("end");
  if (!canHold(I32, start) || !canHold(I32, Integer(end) - 1) || end <= start)
    reject("tl.arange needs start < end, both within int32, but they are {0} and {1}", start, end);
  int64_t length = end - start;
  if (!llvm::isPowerOf2_64(length))
    reject("the length of tl.arange must be a power of two, not {0}; use {1} and mask off the rest",
           length, llvm::PowerOf2Ceil(length));
  checkShape(length);
  Tensor indices = call.tiles().arange(length);
  return start == 0 ? indices : buildBinary(call.tiles(), Operator::Add, indices, start);
}

static Tensor fill(Call &call, const Object &value) {
  Shape shape = call.integers("shape");
  checkShape(shape);
  TileBuilder &tiles = call.tiles();
  if (value.isNumber())
    return tiles.constant(value, call.type("dtype"), shape);
  Tensor scalar = call.tensor("value");
  if (ShapedType::getNumElements(scalar.shape()) != 1)
    call.rejectArgument("value", "a scalar");
  return tiles.broadcast(tiles.cast(tiles.reshape(scalar, {}), call.type("dtype")), shape);
}

static Object broadcastTo(Call &call) {
  Tensor input = call.tensor("input");
  Shape shape = call.integers("shape");
  checkShape(shape);
  if (getBroadcastShape(input.shape(), shape) != shape)
    reject("cannot broadcast {0} to {1}; only a side of 1 stretches", toString(input.shape()),
           toString(shape));
  return call.tiles().broadcast(input, shape);
}

static Object expandDims(Call &call) {
  Tensor input = call.tensor("input");
  Shape axes = call.integers("axis"), shape(input.shape());
  int64_t rank = shape.size() + axes.size();
  for (int64_t &axis : axes)
    axis += axis < 0 ? rank : 0;
  llvm::sort(axes);
  if (llvm::adjacent_find(axes) != axes.end() ||
      (!axes.empty() && (axes.front() < 0 || axes.back() >= rank)))
    call.rejectArgument("axis", "distinct axes of a result with " + Twine(rank) + " axes");
  for (int64_t axis : axes)
    shape.insert(shape.begin() + axis, 1);
  return call.tiles().reshape(input, shape);
}

/// Without an order, swaps the last two axes.
static Object permute(Call &call) {
  Tensor input = call.tensor("input");
  Shape order = call.integers("dims"), axes = llvm::to_vector<4>(llvm::seq<int64_t>(input.rank()));
  if (order.empty() && axes.size() < 2)
    call.rejectArgument("input", "a tile with at least two axes");
  if (order.empty()) {
    order = axes;
    std::swap(order.end()[-1], order.end()[-2]);
  }
  for (int64_t &axis : order)
    axis += axis < 0 ? axes.size() : 0;
  if (!std::ranges::is_permutation(order, axes))
    reject("{0} must name each axis of {1} once, but it is {2}", call.role("dims"),
           toString(input.shape()), toString(order));
  if (order == axes)
    return input;
  return Tensor{PermuteOp::create(call.tiles(), input.ir, llvm::to_vector_of<int32_t>(order)),
                input.type};
}

static Object join(Call &call) {
  TileBuilder &tiles = call.tiles();
  Tensor a = call.tensor("a"), b = call.tensor("b");
  if (a.type != b.type)
    reject("tl.join needs one type, not {0} and {1}; convert one with .to()", a.type.str(),
           b.type.str());
  tiles.broadcastTogether({&a, &b});
  if (a.rank() == 0)
    return buildSelect(tiles, tiles.arange(2), b, a);
  Shape shape(a.shape());
  shape.push_back(2);
  checkShape(shape);
  return Tensor{JoinOp::create(tiles, tiles.lower(a.type, shape), a.ir, b.ir), a.type};
}

static Object split(Call &call) {
  TileBuilder &tiles = call.tiles();
  Tensor pairs = call.tensor("a");
  if (pairs.rank() == 0 || pairs.shape().back() != 2)
    call.rejectArgument("a", "a tile whose last axis has size 2");
  ArrayRef<int64_t> shape = pairs.shape().drop_back();
  if (shape.empty())
    pairs = tiles.reshape(pairs, {1, 2});
  Type half = tiles.lower(pairs.type, pairs.shape().drop_back());
  auto op = SplitOp::create(tiles, half, half, pairs.ir);
  return Object::ofTuple({tiles.reshape({op.getFirst(), pairs.type}, shape),
                          tiles.reshape({op.getSecond(), pairs.type}, shape)});
}

static Object gather(Call &call) {
  TileBuilder &tiles = call.tiles();
  Tensor source = call.tensor("src"), indices = call.tensor("index");
  unsigned axis = call.axis("axis", source.rank());
  if (!indices.type.isInteger())
    call.rejectArgument("index", "a tile of integers");
  Shape expected(source.shape());
  if (indices.rank() == source.rank())
    expected[axis] = indices.shape()[axis];
  if (indices.shape() != ArrayRef(expected))
    reject("the shapes of tl.gather's source, {0}, and index, {1}, may differ only along axis {2}",
           toString(source.shape()), toString(indices.shape()), axis);
  return Tensor{GatherOp::create(tiles, tiles.lower(source.type, expected), source.ir,
                                 tiles.cast(indices, I32).ir, axis),
                source.type};
}

using Promise = void (AssumeOp::*)(std::optional<ArrayRef<int64_t>>);

static Object assume(Call &call, Promise setPromise) {
  const auto *input = call["input"].getIf<Tensor>();
  if (!input || input->type.isFloat())
    return call["input"];
  Shape values = call.integers("values");
  if (values.size() != std::max<size_t>(input->rank(), 1) || *llvm::min_element(values) < 1)
    call.rejectArgument("values",
                        "one positive number for each axis of " + call["input"].describe());
  for (auto [axis, value] : llvm::enumerate(values)) {
    value &= -value;
    if (setPromise != &AssumeOp::setDivisibility)
      value = std::min(value, input->rank() ? input->shape()[axis] : 1);
  }
  auto op =
      AssumeOp::create(call.tiles(), input->ir.getType(), input->ir, nullptr, nullptr, nullptr);
  (op.*setPromise)(values);
  return Tensor{op, input->type};
}

void addShapeBuiltins(Registry &registry) {
  registry.addFunction("tl.program_id", "axis", queryGrid<ProgramIdOp>);
  registry.addFunction("tl.num_programs", "axis", queryGrid<NumProgramsOp>);
  registry.addFunction("tl.arange", "start end", arange);
  registry.addFunction("tl.full", "shape value dtype",
                       [](Call &call) { return fill(call, call["value"]); });
  registry.addFunction("tl.zeros", "shape dtype", [](Call &call) { return fill(call, 0); });
  registry.addFunction("tl.broadcast_to", "input *shape", broadcastTo);
  registry.addFunction("tl.broadcast", "input other", [](Call &call) {
    Tensor a = call.tensor("input"), b = call.tensor("other");
    call.tiles().broadcastTogether({&a, &b});
    return Object::ofTuple({a, b});
  });
  for (StringRef name : {"tl.reshape", "tl.view"})
    registry.addFunction(name, "input *shape can_reorder?", [](Call &call) {
      return call.tiles().reshape(call.tensor("input"), call.integers("shape"));
    });
  registry.addFunction("tl.item", "input",
                       [](Call &call) { return call.tiles().reshape(call.tensor("input"), {}); });
  registry.addFunction("tl.expand_dims", "input axis", expandDims);
  registry.addFunction("tl.permute", "input *dims", permute);
  registry.addFunction("tl.trans", "input *dims", permute);
  registry.addFunction("tl.join", "a b", join);
  registry.addFunction("tl.split", "a", split);
  registry.addFunction("tl.gather", "src index axis", gather);

  for (auto entry : {std::pair<StringRef, Promise>{"tl.multiple_of", &AssumeOp::setDivisibility},
                     {"tl.max_contiguous", &AssumeOp::setContiguity},
                     {"tl.max_constancy", &AssumeOp::setConstancy}})
    registry.addFunction(entry.first, "input values",
                         [=](Call &call) { return assume(call, entry.second); });
}

} // namespace ridge::frontend
