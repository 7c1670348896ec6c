// Conditions are scalars, so every branch here is uniform. Threads agree even on one that another
// program may change, because only the first thread loads it (see Exchange::of).

#include "lib/analysis/Ranges.h"
#include "lib/gpu/lowering/KernelLowering.h"

using namespace mlir;

namespace ridge::gpu {

namespace {

/// The block arguments that carry some values over an edge of the control-flow graph. Narrow
/// elements that came out of one word stay packed in it, and floats are narrowed in pairs, or each
/// would take a register of its own and have to be packed again on the other side.
class BranchOperands {
public:
  /// Everything crosses unpacked.
  explicit BranchOperands(ValueRange values) {
    for (Value value : values) {
      Groups &groups = plans.emplace_back();
      unsigned count = hasLayout(value.getType()) ? getLayout(value).numRegisters() : 1;
      for (unsigned reg = 0; reg < count; ++reg)
        groups.push_back({reg});
      wordTypes.append(count, getRegisterType(value.getType()));
    }
  }

  /// Takes its pattern from `examples`, which have been lowered.
  BranchOperands(KernelLowering &b, ValueRange examples) {
    for (Value value : examples) {
      plans.push_back(findGroups(b.get(value)));
      for (ArrayRef<unsigned> group : plans.back())
        wordTypes.push_back(group.size() > 1 ? b.getI32Type() : getRegisterType(value.getType()));
    }
  }

  TypeRange types() const { return wordTypes; }

  Registers send(KernelLowering &b, ValueRange values) const {
    Registers words;
    for (auto [value, groups] : llvm::zip_equal(values, plans)) {
      ArrayRef<Value> registers = b.get(value);
      for (ArrayRef<unsigned> group : groups) {
        Registers parts = pick(registers, group);
        words.append(parts.size() > 1 ? b.pack(parts) : parts);
      }
    }
    return words;
  }

  void receive(KernelLowering &b, ValueRange values, ValueRange words) const {
    auto word = words.begin();
    for (auto [value, groups] : llvm::zip_equal(values, plans)) {
      Registers registers(groups.size() * groups.front().size());
      for (ArrayRef<unsigned> group : groups) {
        Registers parts = {*word++};
        if (group.size() > 1)
          parts = b.unpack(parts, getRegisterType(value.getType()));
        put(registers, group, parts);
      }
      b.set(value, registers);
    }
  }

private:
  /// The registers in each word.
  using Groups = SmallVector<SmallVector<unsigned, 4>, 0>;

  static Groups findGroups(ArrayRef<Value> registers) {
    llvm::MapVector<Value, SmallVector<unsigned, 4>> byWord;
    Groups single;
    for (auto [reg, value] : llvm::enumerate(registers)) {
      single.push_back({unsigned(reg)});
      if (auto part = value.getDefiningOp<LLVM::ExtractElementOp>())
        byWord[part.getVector()].push_back(reg);
      else if (value.getDefiningOp<LLVM::FPTruncOp>())
        byWord[registers[reg & ~1U]].push_back(reg);
    }
    Groups packed(llvm::make_second_range(byWord));
    auto fillsWord = [&](ArrayRef<unsigned> group) {
      return group.size() * getElementBytes(registers[0].getType()) == layout::kWordBytes &&
             group.size() * packed.size() == registers.size();
    };
    return !packed.empty() && llvm::all_of(packed, fillsWord) ? packed : single;
  }

  SmallVector<Groups, 0> plans;
  SmallVector<Type> wordTypes;
};

} // namespace

void lower(KernelLowering &b, scf::ForOp op) {
  using LLVM::ICmpPredicate;
  Value lower = b.getScalar(op.getLowerBound()), upper = b.getScalar(op.getUpperBound());
  Value step = b.getScalar(op.getStep());
  BranchOperands edge(b, op.getInitArgs());
  Block *exit = b.appendBlock(edge.types()), *body = b.appendBlock(edge.types());
  Value inductionVar = body->addArgument(lower.getType(), b.getLoc());
  auto branch = [&](Value condition, Value nextInductionVar, ValueRange values) {
    Registers words = edge.send(b, values), withInductionVar = words;
    withInductionVar.push_back(nextInductionVar);
    b.make<LLVM::CondBrOp>(condition, body, withInductionVar, exit, words);
  };

  ICmpPredicate less = op.getUnsignedCmp() ? ICmpPredicate::ult : ICmpPredicate::slt;
  // The next value of the induction variable may overflow, so the loop compares the present one
  // with `upper - step`. That cannot overflow if the bounds are not negative, and otherwise it
  // saturates. An unsigned loop compares the distance left with the step, which takes one more
  // instruction.
  Value limit;
  if (!op.getUnsignedCmp()) {
    Value end = upper;
    if (!getRange(op.getLowerBound()).isAllNonNegative()) {
      int64_t least = llvm::minIntN(upper.getType().getIntOrFloatBitWidth());
      end = b.make<LLVM::SMaxOp>(upper, b.add(step, b.integer(upper.getType(), least)));
    }
    limit = b.subtract(end, step);
  }
  branch(b.compare(less, lower, upper), lower, op.getInitArgs());

  b.setInsertionPointToEnd(body);
  b.set(op.getInductionVar(), inductionVar);
  edge.receive(b, op.getRegionIterArgs(), body->getArguments());
  b.lowerBlock(*op.getBody());
  Value goesOn = limit ? b.compare(less, inductionVar, limit)
                       : b.compare(ICmpPredicate::ugt, b.subtract(upper, inductionVar), step);
  branch(goesOn, b.add(inductionVar, step), op.getYieldedValues());

  b.setInsertionPointToEnd(exit);
  edge.receive(b, op.getResults(), exit->getArguments());
}

void lower(KernelLowering &b, scf::WhileOp op) {
  BranchOperands entering(b, op.getInits()), passing(op.getResults());
  Block *exit = b.appendBlock(passing.types()), *body = b.appendBlock(passing.types());
  Block *test = b.appendBlock(entering.types());
  b.make<LLVM::BrOp>(entering.send(b, op.getInits()), test);

  b.setInsertionPointToEnd(test);
  entering.receive(b, op.getBeforeArguments(), test->getArguments());
  b.lowerBlock(*op.getBeforeBody());
  Registers words = passing.send(b, op.getConditionOp().getArgs());
  b.make<LLVM::CondBrOp>(b.getScalar(op.getConditionOp().getCondition()), body, words, exit, words);

  b.setInsertionPointToEnd(body);
  passing.receive(b, op.getAfterArguments(), body->getArguments());
  b.lowerBlock(*op.getAfterBody());
  b.make<LLVM::BrOp>(entering.send(b, op.getYieldOp().getOperands()), test);

  b.setInsertionPointToEnd(exit);
  passing.receive(b, op.getResults(), exit->getArguments());
}

void lower(KernelLowering &b, scf::IfOp op) {
  BranchOperands edge(op.getResults());
  Block *exit = b.appendBlock(edge.types());
  Block *otherwise = op.elseBlock() ? b.appendBlock() : exit, *taken = b.appendBlock();
  b.make<LLVM::CondBrOp>(b.getScalar(op.getCondition()), taken, otherwise);
  for (auto [source, target] : {std::pair(op.thenBlock(), taken), {op.elseBlock(), otherwise}}) {
    if (!source)
      continue;
    b.setInsertionPointToEnd(target);
    b.lowerBlock(*source);
    b.make<LLVM::BrOp>(edge.send(b, source->getTerminator()->getOperands()), exit);
  }
  b.setInsertionPointToEnd(exit);
  edge.receive(b, op.getResults(), exit->getArguments());
}

} // namespace ridge::gpu
