// The tensor maps that a kernel makes itself. TMA reads them from global memory, where the module
// has a pool with a slot for each program that can be resident. A lock keeps a slot to one program,
// even when launches with other arguments run beside it.

#include "lib/analysis/Nesting.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

static constexpr int64_t kMapBytes = TensorMapAttr::kBytes;
/// The SMs of the largest chip with TMA, which is sm_120's.
static constexpr int64_t kMaxMultiprocessors = 192;

static Value isFirstLane(NvidiaLowering &b) { return b.areClear(b.block.warpSize - 1); }

static Value toGeneric(NvidiaLowering &b, Value pointer) {
  return b.make<LLVM::AddrSpaceCastOp>(LLVM::LLVMPointerType::get(b.getContext()), pointer);
}

static void acquire(NvidiaLowering &b, Value map) {
  // ptxas does not wait for this fence before the next copy, unless an empty group follows it.
  b.ptx("fence.proxy.tensormap::generic.acquire.gpu [$0], 128;\n"
        "\tcp.async.bulk.commit_group;\n\tcp.async.bulk.wait_group.read 0;",
        "l,~{memory}", {}, map);
}

namespace {

/// The fields of a map, as values of the kernel.
class Matrix {
public:
  /// As TensorMapRecipe::evaluate does on the host.
  Matrix(NvidiaLowering &b, TensorMapAttr map, ValueRange arguments)
      : b(b), recipe(getRecipe(map)) {
    auto multiply = [&](const ArgumentProduct &product) {
      Value value = wide(product.factor);
      for (int position : product.arguments) {
        Value factor = b.signExtend(arguments[position], b.getI64Type());
        value = b.make<LLVM::MulOp>(value, factor);
        require(ICmpPredicate::ule, b.make<LLVM::OrOp>(value, factor), INT32_MAX);
      }
      return value;
    };
    Value columns = multiply(recipe.sizes[0]), rows = multiply(recipe.sizes[1]);
    describe(b.bitcast(arguments[recipe.pointer], b.getI64Type()), columns, rows,
             multiply(recipe.strides[0]));
  }

  Matrix(NvidiaLowering &b, MakeTensorMapOp op) : b(b), recipe(getRecipe(op.getMap())) {
    for (Value count : {op.getColumns(), op.getRows(), op.getStride()})
      require(ICmpPredicate::ule, b.getScalar(count), INT32_MAX);
    describe(b.getScalar(op.getAddress()), b.getScalar(op.getColumns()), b.getScalar(op.getRows()),
             b.getScalar(op.getStride()));
  }

  /// Writes the map by way of `draft`, in shared memory. A role's first warp runs it.
  void publish(Value draft, Value map) const {
    auto synchronise = [&] { b.ptx("bar.warp.sync -1;", "~{memory}", {}, {}); };
    Value lane = b.applyToThread(BitMatrix::identity(b.block.warpSize));
    b.make<LLVM::StoreOp>(b.i32(0), b.advance(draft, lane, b.getI32Type()));
    synchronise();
    b.when(isFirstLane(b), [&] { fillIn(draft); });
    synchronise();
    b.ptx("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
          "[$0], [$1], 128;",
          "l,r,~{memory}", {}, {map, draft}, InstructionKind::GlobalAccess);
    acquire(b, toGeneric(b, map));
    synchronise();
  }

  Value isValid() const { return meetsRules; }

private:
  Value wide(int64_t value) { return b.integer(b.getI64Type(), value); }

  void require(ICmpPredicate predicate, Value value, int64_t other) {
    meetsRules = b.both(meetsRules, b.compare(predicate, value, wide(other)));
  }

  void describe(Value start, Value columns, Value rows, Value stride) {
    address = start;
    for (Value size : {columns, rows}) {
      require(ICmpPredicate::ne, size, 0);
      sizes.push_back(b.make<LLVM::TruncOp>(b.getI32Type(), size));
    }
    strideBytes.push_back(b.multiply(stride, recipe.elementBytes));
    for (Value bytes : {address, strideBytes.front()})
      require(ICmpPredicate::eq, b.mask(bytes, TensorMapAttr::kShiftBytes - 1), 0);
    if (recipe.sizes.size() == kTensorMapRank) {
      sizes.push_back(b.i32(TensorMapAttr::kNumShifts));
      strideBytes.push_back(wide(TensorMapAttr::kShiftBytes));
    }
  }

  /// Fills in a map of zeros.
  void fillIn(Value draft) const {
    // Assemblers before this version scale the strides of `tensormap.replace` by 16.
    b.requirePtx(86, /*isArchSpecific=*/true);
    auto replace = [&](const Twine &field, const Twine &rest, Value value = nullptr) {
      Registers operands = {draft};
      std::string constraints = "r";
      if (value) {
        operands.push_back(value);
        constraints += {',', getConstraint(value.getType())};
      }
      StringRef bits = value && value.getType().isInteger(64) ? "64" : "32";
      b.ptx("tensormap.replace.tile." + field + ".shared::cta.b1024.b" + bits + " [$0], " + rest +
                ";",
            constraints, {}, operands);
    };
    // PTX's numbers for the unsigned integers of 1, 2, 4 and 8 bytes.
    constexpr std::array kTypes = {0, 1, 2, 4};
    replace("global_address", "$1", address);
    unsigned rank = sizes.size();
    replace("rank", Twine(rank - 1));
    for (unsigned axis = 0; axis < rank; ++axis) {
      replace("box_dim", Twine(axis) + ", $1", b.i32(recipe.box[axis]));
      replace("global_dim", Twine(axis) + ", $1", sizes[axis]);
      replace("element_stride", Twine(axis) + ", $1", b.i32(1));
      if (axis + 1 < rank)
        replace("global_stride", Twine(axis) + ", $1", strideBytes[axis]);
    }
    replace("elemtype", Twine(kTypes[llvm::Log2_32(recipe.elementBytes)]));
    replace("interleave_layout", "0");
    replace("swizzle_mode", Twine(recipe.swizzleMode()));
    replace("fill_mode", "0");
  }

  NvidiaLowering &b;
  TensorMapRecipe recipe;
  Value address, meetsRules;
  SmallVector<Value, kTensorMapRank> sizes, strideBytes;
};

class Pool {
public:
  Pool(NvidiaLowering &b, func::FuncOp kernel, LLVM::LLVMFuncOp function)
      : b(b), function(function), numWarps(std::max(countRoleWarps(kernel), b.options.numWarps)) {
    auto module = function->getParentOfType<ModuleOp>();
    Occupancy most = computeOccupancy(getArchitecture(b.options).sm, numWarps,
                                      /*registersPerThread=*/0, getSharedBytes(module));
    slotsPerSm = std::max(most.programs, 1);
  }

  /// A variable of the module, with so many zero bytes for each slot.
  Value declare(StringRef name, int64_t slotBytes) {
    OpBuilder outside(function);
    Type type =
        LLVM::LLVMArrayType::get(b.getI8Type(), kMaxMultiprocessors * slotsPerSm * slotBytes);
    return b.make<LLVM::AddressOfOp>(LLVM::GlobalOp::create(
        outside, function.getLoc(), type, /*isConstant=*/false, LLVM::Linkage::Internal, name,
        LLVM::ZeroAttr::get(b.getContext()), kMapBytes, kGlobalSpace));
  }

  /// Locks a slot, until it has been released `holders` times. The search starts at one computed
  /// from `%smid` and `%warpid`, which guarantee nothing but nearly always give a free one.
  Value takeSlot(Value locks, int holders) {
    Type word = b.getI32Type();
    Registers found = b.when(isFirstLane(b), b.i32(0), [&] {
      Value onSm = b.make<LLVM::UDivOp>(b.make<NVVM::WarpIdOp>(word), b.i32(numWarps));
      Value hint = b.add(b.multiply(b.make<NVVM::SmIdOp>(word), slotsPerSm), onSm);
      Block *exit = b.appendBlock(), *attempt = b.appendBlock(word);
      b.make<LLVM::BrOp>(hint, attempt);
      b.setInsertionPointToEnd(attempt);
      Value slot =
          b.make<LLVM::URemOp>(attempt->getArgument(0), b.i32(kMaxMultiprocessors * slotsPerSm));
      Value others =
          b.ptx("atom.acquire.gpu.global.cas.b32 $0, [$1], 0, " + Twine(holders) + ";", "=r,l",
                word, b.advance(locks, slot, word), InstructionKind::GlobalAccess)
              .front();
      b.make<LLVM::CondBrOp>(b.compare(ICmpPredicate::ne, others, b.i32(0)), attempt,
                             b.add(slot, b.i32(1)), exit, ValueRange());
      b.setInsertionPointToEnd(exit);
      return Registers{slot};
    });
    return b.shuffle(found.front(), b.i32(0), ShuffleKind::Index);
  }

private:
  NvidiaLowering &b;
  LLVM::LLVMFuncOp function;
  int numWarps;
  int64_t slotsPerSm;
};

} // namespace

/// Such a role may still be making a map, which no copy will use, when the consumers end.
static bool holdsSlotApart(RoleOp role) {
  return role.getFirstWarp() != 0 && containsOp<MakeTensorMapOp>(role);
}

void makeTensorMaps(NvidiaLowering &b, func::FuncOp kernel, LLVM::LLVMFuncOp function,
                    ArrayRef<TensorMapAttr> maps) {
  TensorMaps &made = b.tensorMaps;
  Type word = b.getI32Type();
  int64_t numMaps = maps.size();
  for (LateMap &late : llvm::make_second_range(made.late)) {
    late.first = std::exchange(numMaps, numMaps + late.numCopies);
    for (Value *variable : {&late.current, &late.isUsed})
      b.make<LLVM::StoreOp>(b.i32(0), *variable = b.allocateLocal(word));
  }
  SmallVector<Matrix, 2> matrices;
  for (TensorMapAttr map : maps)
    made.exist =
        b.both(made.exist, matrices.emplace_back(b, map, function.getArguments()).isValid());

  Pool pool(b, kernel, function);
  Value locks = pool.declare("__ridge_map_locks", layout::kWordBytes);
  Value slots = pool.declare("__ridge_maps", numMaps * kMapBytes);
  auto getMap = [&](Value slot, int64_t number) {
    return b.advance(b.advance(slots, b.multiply(slot, numMaps * kMapBytes)),
                     b.i32(number * kMapBytes));
  };
  auto begin = [&] {
    Value taken = pool.takeSlot(locks, 1 + llvm::count_if(kernel.getOps<RoleOp>(), holdsSlotApart));
    b.when(made.exist, [&] {
      for (auto [number, matrix] : llvm::enumerate(matrices))
        matrix.publish(b.sharedMemory(), getMap(taken, number));
    });
    return Registers{taken};
  };
  Value slot = b.when(isFirstWarp(b), b.i32(0), begin).front();
  if (countRoleWarps(kernel) > 0) {
    b.when(b.areClear(b.block.size() - 1), [&] { b.make<LLVM::StoreOp>(slot, b.sharedMemory()); });
    b.barrier();
    slot = b.make<LLVM::LoadOp>(word, b.sharedMemory());
  }
  // The kernel may use the start of shared memory again after this barrier.
  b.barrier();

  made.slot = getMap(slot, 0);
  made.lock = b.advance(locks, slot, word);
  for (auto [number, map] : llvm::enumerate(maps))
    made.addresses[map] = toGeneric(b, getMap(slot, number));
}

bool isInPool(NvidiaLowering &b, TensorMapAttr map) {
  return map.getLate() || !b.options.isEnabled("host-maps");
}

static Value locateCopy(NvidiaLowering &b, const LateMap &map, Value copy) {
  return b.advance(b.tensorMaps.slot, b.multiply(b.add(copy, b.i32(map.first)), kMapBytes));
}

Value locateLateMap(NvidiaLowering &b, const LateMap &map) {
  return toGeneric(b, locateCopy(b, map, b.make<LLVM::LoadOp>(b.getI32Type(), map.current)));
}

/// The rotation goes on only from a copy that has been used. So before it comes round, as many
/// stages have been filled as there are, and the first of those has been waited for.
void lower(NvidiaLowering &b, MakeTensorMapOp op) {
  const LateMap &late = b.tensorMaps.late[op.getMap()];
  Type word = b.getI32Type();
  Value copy = b.make<LLVM::LoadOp>(word, late.current);
  copy = b.add(copy, b.make<LLVM::LoadOp>(word, late.isUsed));
  copy = b.select(b.compare(ICmpPredicate::eq, copy, b.i32(late.numCopies)), b.i32(0), copy);
  b.make<LLVM::StoreOp>(copy, late.current);
  b.make<LLVM::StoreOp>(b.i32(0), late.isUsed);

  Matrix matrix(b, op);
  b.when(b.both(matrix.isValid(), isFirstWarp(b)),
         [&] { matrix.publish(locateBuffer(b, op.getDraft()), locateCopy(b, late, copy)); });
  b.set(op, matrix.isValid());
}

void acquireTensorMaps(NvidiaLowering &b) {
  for (const auto &[map, address] : b.tensorMaps.addresses)
    if (isInPool(b, map))
      b.when(b.both(b.tensorMaps.exist, isFirstWarp(b)), [&] { acquire(b, address); });
}

void releaseTensorMaps(NvidiaLowering &b) {
  if (!b.tensorMaps.lock || (b.role && b.role.getFirstWarp() != 0 && !holdsSlotApart(b.role)))
    return;
  // Each copy has been waited for, so all that is left to order is the writing of an unused map.
  StringRef order = b.tensorMaps.late.empty() ? "relaxed" : "release";
  inOneThread(b, /*condition=*/nullptr, [&] {
    b.ptx("red." + order + ".gpu.global.add.s32 [$0], -1;" + kPerThreadComment, "l", {},
          b.tensorMaps.lock, InstructionKind::GlobalAccess);
  });
}

} // namespace ridge::gpu
