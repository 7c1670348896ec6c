#include "tools/aot/WrapTest.h"

#include "lib/analysis/Access.h"
#include "lib/analysis/Induction.h"
#include "lib/analysis/Ranges.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace ridge::aot {

using llvm::formatv;

/// The integers and pointers that addresses and masks are computed from.
static SetVector<Value> findSources(func::FuncOp kernel) {
  SetVector<Value> sources;
  auto add = [&](ValueRange values) {
    for (Value value : values)
      if (value && !isa<FloatType>(getElementTypeOrSelf(value)))
        sources.insert(value);
  };
  kernel.walk([&](Operation *op) {
    if (std::optional<Access> access = Access::of(op))
      add({access->base, access->mask});
  });
  for (size_t next = 0; next < sources.size(); ++next) {
    auto argument = dyn_cast<BlockArgument>(sources[next]);
    Operation *op = argument ? argument.getOwner()->getParentOp() : sources[next].getDefiningOp();
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      add(loop->getOperands().take_front(loop.getNumControlOperands()));
      if (!argument)
        add(loop.getTiedLoopRegionIterArg(loop.getTiedLoopInit(cast<OpResult>(sources[next]))));
      else if (OpOperand *initial = loop.getTiedLoopInit(argument))
        add({initial->get(), loop.getTiedLoopYieldedValue(argument)->get()});
    } else if (op != kernel && !Access::of(op)) {
      add(op->getOperands());
      for (Region &region : op->getRegions())
        for (Block &block : region)
          add(block.getTerminator()->getOperands());
    }
  }
  return sources;
}

static std::string writeBetween(const Twine &low, const Twine &high) {
  return ("ridge_range_between(" + low + ", " + high + ")").str();
}

static std::string apply(StringRef operation, StringRef a, StringRef b) {
  return formatv("ridge_range_{0}({1}, {2})", operation, a, b);
}

namespace {

class WrapTestWriter {
public:
  WrapTestWriter(func::FuncOp kernel, ArrayRef<std::string> arguments, ArrayRef<std::string> grid)
      : kernel(kernel), arguments(arguments), grid(grid), sources(findSources(kernel)) {}

  std::string run() {
    // In the order of the source, the recursion stays shallow.
    kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
      for (Value result : op->getResults())
        if (sources.contains(result) && isa<IntegerType>(getElementTypeOrSelf(result)))
          get(result);
    });
    return "  int wraps = 0;\n" + text + "  return !wraps;\n";
  }

private:
  /// The variable that holds the range of an integer.
  std::string get(Value value) {
    if (auto known = ranges.find(value); known != ranges.end())
      return known->second;
    // A value that is met again on the way to itself has only the range that is always true.
    llvm::ConstantRange always = getRange(value);
    ranges[value] = writeBetween(Twine(always.getSignedMin().getSExtValue()) + ".0",
                                 Twine(always.getSignedMax().getSExtValue()) + ".0");
    auto argument = dyn_cast<BlockArgument>(value);
    std::string range = argument ? write(argument) : write(value.getDefiningOp());
    if (range.empty())
      return ranges[value];
    std::string name = "range" + std::to_string(numVariables++);
    text += formatv("  struct ridge_range {0} __attribute__((unused)) =\n"
                    "      ridge_range_fit(&wraps, {1}, {2});\n",
                    name, range, always.getBitWidth());
    // The stride between two elements is computed in 32 bits too, and may wrap where neither does.
    if (always.getBitWidth() == 32 &&
        isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp,
                        arith::TruncIOp>(value.getDefiningOp()))
      text += formatv("  wraps |= {0}.high - {0}.low > INT32_MAX;\n", name);
    return ranges[value] = name;
  }

  /// These give nothing where the launch tells no more than the source.
  std::string write(BlockArgument argument) {
    Operation *owner = argument.getOwner()->getParentOp();
    unsigned bits = getElementTypeOrSelf(argument).getIntOrFloatBitWidth();
    if (owner == kernel && bits > 1) {
      std::string value =
          formatv("(double)(int{0}_t){1}", bits, arguments[argument.getArgNumber()]);
      return writeBetween(value, value);
    }
    auto loop = dyn_cast<scf::ForOp>(owner);
    if (!loop || loop.getUnsignedCmp())
      return "";
    std::string first = get(loop.getLowerBound()), end = get(loop.getUpperBound());
    if (argument == loop.getInductionVar())
      return apply("either", first, end);
    std::optional<Recurrence> recurrence = Recurrence::match(argument);
    if (!recurrence)
      return "";
    std::string step = writeBetween("0", "0");
    for (auto [term, sign] : recurrence->terms)
      step = apply(sign > 0 ? "add" : "subtract", step, get(term));
    std::string trips = apply("add", writeBetween("1", "1"),
                              apply("divide", apply("subtract", end, first), get(loop.getStep())));
    return apply("add", get(recurrence->initial),
                 apply("multiply", "ridge_range_shrink(" + trips + ")", step));
  }

  std::string write(Operation *op) {
    auto operand = [&](unsigned number) { return get(op->getOperand(number)); };
    auto binary = [&](StringRef operation) {
      return [&, operation](auto) {
        std::string lhs = operand(0);
        return apply(operation, lhs, operand(1));
      };
    };
    if (getElementTypeOrSelf(op->getResult(0)).isInteger(1))
      return "";
    return TypeSwitch<Operation *, std::string>(op)
        .Case([&](ProgramIdOp id) { return writeBetween("0", grid[id.getAxis()] + " - 1.0"); })
        .Case([&](NumProgramsOp size) {
          return writeBetween(grid[size.getAxis()], grid[size.getAxis()]);
        })
        .Case<SplatOp, BroadcastOp, ReshapeOp, PermuteOp, AssumeOp, arith::ExtSIOp,
              arith::TruncIOp>([&](auto) { return operand(0); })
        .Case<arith::AddIOp>(binary("add"))
        .Case<arith::SubIOp>(binary("subtract"))
        .Case<arith::MulIOp>(binary("multiply"))
        .Case<arith::DivSIOp>(binary("divide"))
        .Case<arith::RemSIOp>(binary("remainder"))
        .Case<arith::MinSIOp>(binary("min"))
        .Case<arith::MaxSIOp>(binary("max"))
        .Case([&](arith::ShRSIOp) { return "ridge_range_shrink(" + operand(0) + ")"; })
        .Case([&](arith::ShLIOp shift) {
          uint64_t most = getRange(shift.getRhs()).getUnsignedMax().getLimitedValue(64);
          return apply("multiply", operand(0), writeBetween("0", "0x1p" + Twine(most)));
        })
        .Case([&](arith::SelectOp) {
          std::string taken = operand(1);
          return apply("either", taken, operand(2));
        })
        .Default(std::string());
  }

  func::FuncOp kernel;
  ArrayRef<std::string> arguments, grid;
  SetVector<Value> sources;
  DenseMap<Value, std::string> ranges;
  std::string text;
  int numVariables = 0;
};

} // namespace

std::string writeWrapTest(func::FuncOp kernel, ArrayRef<std::string> arguments,
                          ArrayRef<std::string> grid) {
  return WrapTestWriter(kernel, arguments, grid).run();
}

} // namespace ridge::aot
