// `tl.map_elementwise`. The user's function is traced on scalars and then rewritten for tiles, with
// masks in place of its control flow, so that no device needs to know of it.

#include "lib/frontend/builtins/Builtin.h"
#include "lib/frontend/builtins/Combiners.h"
#include "lib/frontend/builtins/Library.h"
#include "lib/frontend/evaluator/Evaluator.h"

#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace ridge::frontend {

using Values = SmallVector<Value>;

/// Whether some values of the op's last operand, such as a zero divisor, make it undefined. The
/// value 1 is safe for all these ops, so masked-off elements get that.
static bool isPartial(Operation *op) {
  using namespace arith;
  return isa<DivSIOp, DivUIOp, RemSIOp, RemUIOp, ShLIOp, ShRSIOp, ShRUIOp, FPToSIOp, FPToUIOp>(op);
}

namespace {

/// Copies scalar code so that it runs for all elements of a tile at once. A value that is the same
/// for all of them stays a scalar.
class Vectoriser {
public:
  Vectoriser(Evaluator &evaluator, ArrayRef<int64_t> shape)
      : evaluator(evaluator), tiles(evaluator.tiles()), shape(shape) {}

  /// Returns the operands of the block's terminator, as tiles.
  Values copy(Block &block, ValueRange arguments) {
    mapping.map(block.getArguments(), arguments);
    for (Operation &op : block.without_terminator()) {
      tiles.setLoc(op.getLoc());
      mapping.map(op.getResults(), copy(&op));
    }
    return getTiles(block.getTerminator()->getOperands());
  }

private:
  Value spread(Value value) {
    if (isa<ShapedType>(value.getType()))
      return value;
    return tiles.createOrFold<SplatOp>(RankedTensorType::get(shape, value.getType()), value);
  }

  Value getTile(Value old) { return old ? spread(mapping.lookupOrDefault(old)) : nullptr; }

  Values getTiles(ValueRange old) {
    return llvm::map_to_vector(old, [&](Value value) { return getTile(value); });
  }

  bool varies(ValueRange old) {
    return llvm::any_of(old, [&](Value value) {
      return isa<ShapedType>(mapping.lookupOrDefault(value).getType());
    });
  }

  /// The active elements for which `condition` holds. Null stands for all.
  Value restrict(Value condition) {
    if (!active || !condition)
      return active ? active : condition;
    return arith::AndIOp::create(tiles, active, condition);
  }

  Value invert(Value mask) {
    return arith::XOrIOp::create(tiles, mask, tiles.constant(true, ElementType::I1, shape).ir);
  }

  Values select(Value mask, ValueRange ifSet, ValueRange otherwise) {
    Values chosen;
    for (auto [a, b] : llvm::zip_equal(ifSet, otherwise))
      chosen.push_back(arith::SelectOp::create(tiles, mask, a, b));
    return chosen;
  }

  Values copyWhere(Value condition, Region &region, ValueRange arguments = {}) {
    llvm::SaveAndRestore narrowing(active, restrict(condition));
    return region.empty() ? Values() : copy(region.front(), arguments);
  }

  /// Fills `region` with one block that takes `types`.
  void fill(Region &region, TypeRange types, function_ref<void(ValueRange)> build) {
    Block *parent = tiles.getBlock(), *block = tiles.openBlock();
    block->addArguments(types, SmallVector<Location>(types.size(), tiles.getLoc()));
    build(block->getArguments());
    tiles.closeBlock(block, region);
    tiles.setInsertionPointToEnd(parent);
  }

  /// Iterates until `test` has failed for every element. Those that are done keep their state.
  Values iterate(Values state, function_ref<Value(ValueRange)> test,
                 function_ref<Values(ValueRange)> advance) {
    llvm::SaveAndRestore outside(active);
    state.push_back(restrict(tiles.constant(true, ElementType::I1, shape).ir));
    SmallVector<Type> types(ValueRange(state).getTypes());
    auto loop = scf::WhileOp::create(tiles, types, state);
    fill(loop.getBefore(), types, [&](Values current) {
      active = current.pop_back_val();
      current.push_back(restrict(test(current)));
      Object any = evaluator.call(kLanguage, "_any", {Tensor{current.back(), ElementType::I1}});
      scf::ConditionOp::create(tiles, any.getIf<Tensor>()->ir, current);
    });
    fill(loop.getAfter(), types, [&](ValueRange current) {
      active = current.back();
      Values next = select(active, advance(current.drop_back()), current.drop_back());
      next.push_back(active);
      scf::YieldOp::create(tiles, next);
    });
    return loop.getResults().drop_back();
  }

  Values copyFor(scf::ForOp loop) {
    Values state = getTiles(loop.getInitArgs());
    auto get = [&](Value bound) { return mapping.lookupOrDefault(bound); };
    if (!varies({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()})) {
      auto same = scf::ForOp::create(tiles, get(loop.getLowerBound()), get(loop.getUpperBound()),
                                     get(loop.getStep()), state);
      same.setUnsignedCmp(loop.getUnsignedCmp());
      fill(same.getRegion(), llvm::to_vector(same.getBody()->getArgumentTypes()),
           [&](ValueRange arguments) {
             scf::YieldOp::create(tiles, copy(*loop.getBody(), arguments));
           });
      return same.getResults();
    }
    Value upper = getTile(loop.getUpperBound()), step = getTile(loop.getStep());
    state.insert(state.begin(), getTile(loop.getLowerBound()));
    auto less = loop.getUnsignedCmp() ? arith::CmpIPredicate::ult : arith::CmpIPredicate::slt;
    auto test = [&](ValueRange current) -> Value {
      return arith::CmpIOp::create(tiles, less, current[0], upper);
    };
    auto advance = [&](ValueRange current) {
      Values next = copy(*loop.getBody(), current);
      // The counter stops at its bound, so that it cannot wrap.
      Value distance =
          arith::MinUIOp::create(tiles, step, arith::SubIOp::create(tiles, upper, current[0]));
      next.insert(next.begin(), arith::AddIOp::create(tiles, current[0], distance));
      return next;
    };
    return Values(llvm::drop_begin(iterate(state, test, advance)));
  }

  Values copy(Operation *op) {
    return TypeSwitch<Operation *, Values>(op)
        .Case([&](scf::ForOp loop) { return copyFor(loop); })
        // The front end's `while` passes its state on unchanged from the condition to the body.
        .Case([&](scf::WhileOp loop) {
          return iterate(
              getTiles(loop.getInits()),
              [&](ValueRange current) { return copy(*loop.getBeforeBody(), current).front(); },
              [&](ValueRange current) { return copy(*loop.getAfterBody(), current); });
        })
        .Case([&](scf::IfOp branch) {
          Value condition = getTile(branch.getCondition());
          Values ifSet = copyWhere(condition, branch.getThenRegion());
          return select(condition, ifSet, copyWhere(invert(condition), branch.getElseRegion()));
        })
        .Case([&](LoadOp load) {
          Value address = getTile(load.getAddress()), mask = restrict(getTile(load.getMask()));
          auto wide = LoadOp::create(tiles, address, mask, getTile(load.getOther()));
          wide.setIsVolatile(load.getIsVolatile());
          return Values{wide};
        })
        .Case([&](AssertOp check) {
          Value fails = restrict(invert(getTile(check.getCondition())));
          AssertOp::create(tiles, invert(fails), check.getMessage());
          return Values();
        })
        .Case([&](func::CallOp watchpoint) {
          Operation *wide = tiles.clone(*watchpoint);
          wide->setOperands(getTiles(watchpoint.getOperands()));
          SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(wide, watchpoint.getCalleeAttr())
              .setType(cast<func::CallOp>(wide).getCalleeType());
          return Values();
        })
        .Case(
            [&](AssumeOp promise) { return Values{mapping.lookupOrDefault(promise.getSource())}; })
        .Default([&](Operation *) { return copyElementwise(op); });
  }

  Values copyElementwise(Operation *op) {
    if (active && !isMemoryEffectFree(op))
      reject("under a condition, the function of tl.map_elementwise cannot print, read the clock "
             "or run impure assembly");
    bool needsGuard = active && isPartial(op);
    if (!needsGuard && !varies(op->getOperands()))
      return tiles.clone(*op, mapping)->getResults();
    Values operands = getTiles(op->getOperands());
    // LLVM would conclude from an unguarded `a / b` that `b` is nonzero for all elements.
    if (needsGuard) {
      Value one = arith::ConstantOp::create(tiles, tiles.getOneAttr(operands.back().getType()));
      operands.back() = arith::SelectOp::create(tiles, active, operands.back(), one);
    }
    Operation *wide = tiles.clone(*op);
    wide->setOperands(operands);
    for (Value result : wide->getResults())
      result.setType(RankedTensorType::get(shape, result.getType()));
    return wide->getResults();
  }

  Evaluator &evaluator;
  TileBuilder &tiles;
  Shape shape;
  IRMapping mapping;
  /// The elements that reach the code being copied, or null for all.
  Value active;
};

} // namespace

/// Applies `scalar_fn` to tiles that all have `shape`, and gives a tile or a tuple of them as it
/// does.
static Object mapScalars(Call &call) {
  TileBuilder &tiles = call.tiles();
  Shape shape = call.integers("shape");
  Block *parent = tiles.getBlock(), *block = tiles.openBlock();
  Values inputs;
  std::vector<Object> scalars;
  for (const Object &argument : call.items("args")) {
    Tensor input = tiles.materialise(argument);
    inputs.push_back(input.ir);
    scalars.emplace_back(
        Tensor{block->addArgument(tiles.lower(input.type), tiles.getLoc()), input.type});
  }
  Object result = call.evaluator.call(call["scalar_fn"], {scalars});
  auto *tuple = result.getItems() ? &result.getIf<Aggregate>()->items : nullptr;
  MutableArrayRef<Object> items = tuple ? MutableArrayRef(*tuple) : result;
  Values yielded;
  for (Object &item : items) {
    item = tiles.reshape(tiles.materialise(item), {});
    yielded.push_back(item.getIf<Tensor>()->ir);
  }
  YieldOp::create(tiles, yielded);
  if (!makeScalarCode(*block))
    reject("its function can only compute with scalars; it cannot use tiles, write memory or "
           "synchronise");

  tiles.setInsertionPointToEnd(parent);
  Values outputs = Vectoriser(call.evaluator, shape).copy(*block, inputs);
  block->erase();
  for (auto [item, output] : llvm::zip_equal(items, outputs))
    item.getIf<Tensor>()->ir = output;
  return result;
}

void addMappingBuiltins(Registry &registry) {
  registry.addFunction("tl._map_scalars", "scalar_fn args shape", mapScalars);
}

} // namespace ridge::frontend
