#include "autotune/report/analysis/TileMap.h"

#include "autotune/coverage/Polynomial.h"
#include "autotune/roofline/WorkAnalysis.h"

#include <map>

namespace ridge::report {

using autotune::Coordinate;
using autotune::Expression;

namespace {

/// Evaluates one store's addresses program by program, on the first iteration of each loop around
/// it.
class StoreProbe {
public:
  StoreProbe(const Access &store, const Launch &launch)
      : store(store), grid(launch.grid), slicer(builder, launch) {}

  /// The address of the tile's first element, or of the next one along `axis`.
  Expression getAddress(std::optional<unsigned> axis = std::nullopt) {
    return slicer.getAddress(store, getIndex(axis));
  }
  Expression getMask() { return slicer.getMask(store, getIndex(std::nullopt)); }

  std::optional<int64_t> evaluate(Expression expression, int64_t program) {
    autotune::ExpressionBuilder numbers;
    auto fix = [&, id = grid.programId(program)](Expression node) -> Expression {
      if (isCoordinate(node, Coordinate::Kind::Program))
        return numbers.constant(id[node->coordinate.number]);
      return isCoordinate(node, Coordinate::Kind::Iteration) ? numbers.constant(0) : nullptr;
    };
    llvm::DenseMap<Expression, Expression> known;
    Expression value = rewrite(expression, numbers, fix, known);
    return value->isConstant() ? std::optional(value->range.min) : std::nullopt;
  }

  /// The bytes from one row of the output to the next; 0 if tiles are only a part of one row.
  int64_t getPitch() {
    int64_t first = evaluate(getAddress(), 0).value_or(0), pitch = 0;
    for (auto [axis, length] : llvm::enumerate(store.shape()))
      if (length > 1)
        pitch = std::max(pitch, std::abs(evaluate(getAddress(axis), 0).value_or(first) - first));
    return llvm::count_if(store.shape(), [](int64_t length) { return length > 1; }) > 1 ? pitch : 0;
  }

private:
  autotune::TileIndex getIndex(std::optional<unsigned> axis) {
    autotune::TileIndex index(store.shape().size(), builder.constant(0));
    if (axis)
      index[*axis] = builder.constant(1);
    return index;
  }

  Access store;
  Grid grid;
  autotune::ExpressionBuilder builder;
  autotune::Slicer slicer;
};

} // namespace

static std::optional<Access> findMainStore(const autotune::WorkAnalysis &work) {
  const autotune::AccessWork *main = nullptr;
  for (const autotune::AccessWork &access : work.getAccessWork())
    if (access.writes && access.bytes.expected > (main ? main->bytes.expected : 0))
      main = &access;
  return main ? Access::of(main->op) : std::nullopt;
}

/// Numbers the rows and the columns at which tiles start, and so puts the tiles in a table.
static TileMap arrange(llvm::ArrayRef<std::optional<int64_t>> addresses, int64_t pitch) {
  int64_t origin = INT64_MAX;
  for (std::optional<int64_t> address : addresses)
    origin = std::min(origin, address.value_or(origin));
  auto getPlace = [&](int64_t address) {
    int64_t offset = address - origin;
    return pitch > 0 ? std::pair(offset / pitch, offset % pitch) : std::pair(int64_t{0}, offset);
  };

  std::map<int64_t, int> rows, columns;
  for (std::optional<int64_t> address : addresses) {
    if (address) {
      rows[getPlace(*address).first] = 0;
      columns[getPlace(*address).second] = 0;
    }
  }
  TileMap map;
  for (int &number : llvm::make_second_range(rows))
    number = map.rows++;
  for (int &number : llvm::make_second_range(columns))
    number = map.columns++;
  for (std::optional<int64_t> address : addresses)
    map.tiles.push_back(address ? rows[getPlace(*address).first] * map.columns +
                                      columns[getPlace(*address).second]
                                : -1);
  return map;
}

std::shared_ptr<const TileMap> TileMap::of(const autotune::WorkAnalysis &work,
                                           const Launch &launch) {
  std::optional<Access> store = findMainStore(work);
  if (!store)
    return nullptr;
  StoreProbe probe(*store, launch);
  Expression address = probe.getAddress(), mask = probe.getMask();
  if (address->usesData)
    return nullptr;

  int64_t programs = launch.grid.numPrograms();
  std::vector<std::optional<int64_t>> addresses;
  for (int64_t program = 0; program < std::min(programs, TileMap::kMaxPrograms); ++program)
    addresses.push_back(!mask->usesData && probe.evaluate(mask, program) == 0
                            ? std::nullopt
                            : probe.evaluate(address, program));
  TileMap map = arrange(addresses, probe.getPitch());
  map.programs = programs;
  return map.rows > 0 ? std::make_shared<TileMap>(std::move(map)) : nullptr;
}

} // namespace ridge::report
