#include "test/unit/analysis/RandomIndices.h"

using namespace mlir;

namespace ridge::test {

RandomIndices::RandomIndices(MLIRContext &context, unsigned seed)
    : random(seed), builder(UnknownLoc::get(&context), &context), ir(ModuleOp::create(builder)) {
  context.loadDialect<RidgeDialect>();
  SmallVector<Type> parameters = {PointerType::get(builder.getI32Type())};
  parameters.append(kScalars.size(), builder.getI32Type());
  builder.setInsertionPointToEnd(ir->getBody());
  kernel = func::FuncOp::create(builder, "kernel", builder.getFunctionType(parameters, {}));
  for (unsigned position : {0, 1, 2, 3})
    kernel.setArgAttr(position, "ridge.divisibility", builder.getI64IntegerAttr(16));
  builder.setInsertionPointToEnd(kernel.addEntryBlock());
  builder.setInsertionPoint(func::ReturnOp::create(builder));
}

static RankedTensorType tileOf(Builder &builder,
                               ArrayRef<int64_t> shape = {RandomIndices::kRows,
                                                          RandomIndices::kColumns}) {
  return RankedTensorType::get(shape, builder.getI32Type());
}

KnownTile RandomIndices::remember(Value value, function_ref<int32_t(int)> element) {
  KnownTile tile{value};
  for (int i = 0; i < kRows * kColumns; ++i)
    tile.elements.push_back(element(i));
  return made.emplace_back(std::move(tile));
}

KnownTile RandomIndices::constant(int32_t value) {
  return remember(
      arith::ConstantOp::create(builder, DenseElementsAttr::get(tileOf(builder), value)),
      [&](int) { return value; });
}

/// Never zero, so that it can divide.
KnownTile RandomIndices::uniform() {
  constexpr std::array kConstants = {1, 2, 3, 4, 7, 8, 16, 24, 64, -4, -32};
  if (pick(2))
    return constant(kConstants[pick(kConstants.size())]);
  int which = pick(kScalars.size());
  return remember(SplatOp::create(builder, tileOf(builder), kernel.getArgument(1 + which)),
                  [&](int) { return kScalars[which]; });
}

KnownTile RandomIndices::range() {
  int kind = pick(3);
  auto shape = llvm::to_vector(tileOf(builder).getShape());
  if (kind < 2)
    shape[kind] = 1;
  Value line = ArangeOp::create(builder, tileOf(builder, {shape[0] * shape[1]}));
  Value shaped = ReshapeOp::create(builder, tileOf(builder, shape), line);
  return remember(BroadcastOp::create(builder, tileOf(builder), shaped),
                  [&](int i) { return std::array{i % kColumns, i / kColumns, i}[kind]; });
}

KnownTile RandomIndices::rearrange(const KnownTile &tile) {
  Value transposed = PermuteOp::create(builder, tile.value, {1, 0});
  return remember(ReshapeOp::create(builder, tile.value.getType(), transposed),
                  [&](int i) { return tile.elements[i % kRows * kColumns + i / kRows]; });
}

template <typename Op, typename Function>
KnownTile RandomIndices::combine(const KnownTile &a, const KnownTile &b, Function function) {
  return remember(Op::create(builder, a.value, b.value),
                  [&](int i) { return function(int64_t{a.elements[i]}, int64_t{b.elements[i]}); });
}

KnownTile RandomIndices::index(int depth) {
  if (depth == 0)
    return pick(3) ? range() : uniform();
  KnownTile a = index(depth - 1);
  auto other = [&] { return index(pick(depth)); };
  auto divisor = [&] {
    KnownTile tile = uniform();
    while (tile.elements[0] < 0 && !tile.value.getDefiningOp<arith::ConstantOp>())
      tile = uniform();
    return tile;
  };
  switch (pick(17)) {
  case 0:
    return combine<arith::SubIOp>(a, other(), std::minus());
  case 1:
    return combine<arith::MulIOp>(a, uniform(), std::multiplies());
  case 2:
    return combine<arith::DivSIOp>(a, divisor(), std::divides());
  case 3:
    return combine<arith::RemSIOp>(a, uniform(), std::modulus());
  case 4:
    return combine<arith::AndIOp>(a, other(), std::bit_and());
  case 5:
    return combine<arith::OrIOp>(a, other(), std::bit_or());
  case 6:
    return combine<arith::XOrIOp>(a, other(), std::bit_xor());
  case 7:
    return combine<arith::MinSIOp>(a, other(), std::ranges::min);
  case 8:
    return combine<arith::MaxSIOp>(a, other(), std::ranges::max);
  case 9:
    return combine<arith::ShRSIOp>(a, constant(pick(4)), [](auto x, auto n) { return x >> n; });
  case 10:
    return combine<arith::ShLIOp>(a, constant(pick(4)), [](auto x, auto n) { return x << n; });
  case 11:
    return rearrange(a);
  case 12: {
    KnownTile condition = mask(pick(depth)), b = other();
    return remember(arith::SelectOp::create(builder, condition.value, a.value, b.value),
                    [&](int i) { return (condition.elements[i] ? a : b).elements[i]; });
  }
  case 13: {
    Type bytes = withElementType(a.value.getType(), builder.getI8Type());
    Value narrow = arith::TruncIOp::create(builder, bytes, a.value);
    if (pick(2))
      return remember(arith::ExtUIOp::create(builder, a.value.getType(), narrow),
                      [&](int i) { return static_cast<uint8_t>(a.elements[i]); });
    return remember(arith::ExtSIOp::create(builder, a.value.getType(), narrow),
                    [&](int i) { return static_cast<int8_t>(a.elements[i]); });
  }
  default:
    return combine<arith::AddIOp>(a, other(), std::plus());
  }
}

KnownTile RandomIndices::mask(int depth) {
  if (depth > 0 && pick(2)) {
    KnownTile first = mask(depth - 1);
    return combine<arith::AndIOp>(first, mask(depth - 1), std::bit_and());
  }
  KnownTile a = index(pick(depth + 1)), b = pick(4) ? uniform() : constant(0);
  if (pick(2))
    std::swap(a, b);
  auto predicate =
      static_cast<arith::CmpIPredicate>(pick(arith::getMaxEnumValForCmpIPredicate() + 1));
  return remember(arith::CmpIOp::create(builder, predicate, a.value, b.value), [&](int i) {
    return arith::applyCmpPredicate(predicate, APInt(32, a.elements[i], /*isSigned=*/true),
                                    APInt(32, b.elements[i], /*isSigned=*/true));
  });
}

} // namespace ridge::test
