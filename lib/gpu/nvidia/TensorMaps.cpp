// Where a kernel gets its tensor maps: from the launcher, as parameters, or by its own work.

#include "lib/core/TensorMapRecipe.h"
#include "lib/gpu/Passes.h"
#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;
using mlir::LLVM::ICmpPredicate;

namespace ridge::gpu {

static constexpr int64_t kMapBytes = 128;
static constexpr int64_t kParameterAlignment = 64;
/// The SMs of the largest chip with TMA, which is sm_120's.
static constexpr int64_t kMaxMultiprocessors = 192;

static TensorMapRecipe getRecipe(TensorMapAttr map) {
  auto convert = [](ProductAttr product) {
    return ArgumentProduct{product.getFactor(), product.getArguments()};
  };
  int bytes = map.getElementBytes(), panelBytes = map.getBoxColumns() * bytes;
  TensorMapRecipe recipe = {
      .pointer = map.getPointer(),
      .elementBytes = bytes,
      .swizzleBytes = panelBytes == layout::kMaxVectorBytes ? 0 : panelBytes,
      .sizes = {convert(map.getColumns()), convert(map.getRows()), {TensorMapAttr::kNumShifts}},
      .strides = {convert(map.getStride()), {TensorMapAttr::kShiftBytes / bytes}},
      .box = {map.getBoxColumns(), map.getBoxRows(), 1},
  };
  // A gather or a scatter takes only matrices.
  if (map.getBoxRows() == 1) {
    recipe.sizes.pop_back();
    recipe.strides.pop_back();
    recipe.box.pop_back();
  }
  return recipe;
}

/// Also leaves the maps' recipes on the module, as comments for the PTX.
static TensorMaps appendParameters(NvidiaLowering &b, LLVM::LLVMFuncOp function,
                                   ArrayRef<TensorMapAttr> maps) {
  SmallVector<DictionaryAttr> attributes(function.getNumArguments(), b.getDictionaryAttr({}));
  auto append = [&](Type type, DictionaryAttr attribute) {
    attributes.push_back(attribute);
    return function.front().addArgument(type, function.getLoc());
  };
  DictionaryAttr byValue = b.getDictionaryAttr({
      {LLVM::LLVMDialect::getByValAttrName(),
       TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), kMapBytes))},
      {LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(kParameterAlignment)},
      {NVVM::NVVMDialect::getGridConstantAttrName(), b.getUnitAttr()},
  });
  TensorMaps given;
  given.exist = b.bitcast(append(b.getI32Type(), b.getDictionaryAttr({})), b.getI1Type());
  SmallVector<Attribute> comments;
  for (TensorMapAttr map : maps) {
    given.addresses[map] = append(LLVM::LLVMPointerType::get(b.getContext()), byValue);
    comments.push_back(b.getStringAttr(toPtxComment(getRecipe(map))));
  }
  function.setFunctionType(
      LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(),
                                  llvm::to_vector(function.front().getArgumentTypes())));
  function.setAllArgAttrs(attributes);
  function->getParentOp()->setAttr(LLVM::LLVMDialect::getModuleLevelAsmAttrName(),
                                   b.getArrayAttr(comments));
  return given;
}

static void acquire(NvidiaLowering &b, Value map) {
  // ptxas does not wait for this fence before the next copy, unless an empty group follows it.
  b.ptx("fence.proxy.tensormap::generic.acquire.gpu [$0], 128;\n"
        "\tcp.async.bulk.commit_group;\n\tcp.async.bulk.wait_group.read 0;",
        "l,~{memory}", {}, map);
}

namespace {

/// Has the first warp of each program build the maps. TMA reads them from global memory, where the
/// module has a pool with a slot for each program that can be resident. A lock keeps a slot to one
/// program, even when launches with other arguments run beside it.
class MapMaker {
public:
  MapMaker(NvidiaLowering &b, func::FuncOp kernel, LLVM::LLVMFuncOp function)
      : b(b), function(function), hasRoles(countRoleWarps(kernel) > 0),
        numWarps(hasRoles ? countRoleWarps(kernel) : b.options.numWarps) {
    auto module = function->getParentOfType<ModuleOp>();
    Occupancy most = computeOccupancy(getArchitecture(b.options).sm, numWarps,
                                      /*registersPerThread=*/0, getSharedBytes(module));
    slotsPerSm = std::max(most.programs, 1);
  }

  TensorMaps make(ArrayRef<TensorMapAttr> maps) {
    auto tensors =
        llvm::map_to_vector<2>(maps, [&](TensorMapAttr map) { return evaluate(getRecipe(map)); });
    int64_t slotBytes = maps.size() * kMapBytes;
    Value locks = declare("__ridge_map_locks", layout::kWordBytes);
    Value pool = declare("__ridge_maps", slotBytes);
    auto getMap = [&](Value slot, int64_t number) {
      return b.advance(b.advance(pool, b.multiply(slot, slotBytes)), b.i32(number * kMapBytes));
    };

    Value slot = b.when(b.both(areValid, isFirstWarp(b)), b.i32(0), [&] {
                    Value taken = takeSlot(locks);
                    for (auto [number, tensor] : llvm::enumerate(tensors))
                      publish(tensor, getMap(taken, number));
                    return Registers{taken};
                  }).front();
    if (hasRoles) {
      b.when(b.areClear(b.block.size() - 1),
             [&] { b.make<LLVM::StoreOp>(slot, b.sharedMemory()); });
      b.barrier();
      slot = b.make<LLVM::LoadOp>(b.getI32Type(), b.sharedMemory());
    }
    // The maps were built in shared memory, which the kernel may use again after this barrier.
    b.barrier();

    TensorMaps made;
    made.exist = areValid;
    made.lock = b.advance(locks, slot, b.getI32Type());
    for (auto [number, map] : llvm::enumerate(maps))
      made.addresses[map] = toGeneric(getMap(slot, number));
    return made;
  }

private:
  struct Tensor {
    TensorMapRecipe recipe;
    Value address;
    SmallVector<Value, kTensorMapRank> sizes, strideBytes;
  };

  Value wide(int64_t value) { return b.integer(b.getI64Type(), value); }

  Value toGeneric(Value pointer) {
    return b.make<LLVM::AddrSpaceCastOp>(LLVM::LLVMPointerType::get(b.getContext()), pointer);
  }

  void require(ICmpPredicate predicate, Value value, int64_t other) {
    areValid = b.both(areValid, b.compare(predicate, value, wide(other)));
  }

  void requireAligned(Value bytes) {
    require(ICmpPredicate::eq, b.mask(bytes, TensorMapAttr::kShiftBytes - 1), 0);
  }

  Value multiply(const ArgumentProduct &product) {
    Value value = wide(product.factor);
    for (int position : product.arguments) {
      Value factor = b.signExtend(function.getArgument(position), b.getI64Type());
      value = b.make<LLVM::MulOp>(value, factor);
      require(ICmpPredicate::ule, b.make<LLVM::OrOp>(value, factor), INT32_MAX);
    }
    return value;
  }

  /// As TensorMapRecipe::evaluate does on the host.
  Tensor evaluate(const TensorMapRecipe &recipe) {
    Tensor tensor{recipe, b.bitcast(function.getArgument(recipe.pointer), b.getI64Type())};
    requireAligned(tensor.address);
    for (const ArgumentProduct &product : recipe.sizes) {
      Value size = multiply(product);
      require(ICmpPredicate::ne, size, 0);
      tensor.sizes.push_back(b.make<LLVM::TruncOp>(b.getI32Type(), size));
    }
    for (const ArgumentProduct &product : recipe.strides) {
      tensor.strideBytes.push_back(b.multiply(multiply(product), recipe.elementBytes));
      requireAligned(tensor.strideBytes.back());
    }
    return tensor;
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

  Value isFirstLane() { return b.areClear(b.block.warpSize - 1); }

  /// Locks a slot of the pool. The search starts at one computed from `%smid` and `%warpid`, which
  /// guarantee nothing but nearly always give a free one.
  Value takeSlot(Value locks) {
    Type word = b.getI32Type();
    Registers found = b.when(isFirstLane(), b.i32(0), [&] {
      Value onSm = b.make<LLVM::UDivOp>(b.make<NVVM::WarpIdOp>(word), b.i32(numWarps));
      Value hint = b.add(b.multiply(b.make<NVVM::SmIdOp>(word), slotsPerSm), onSm);
      Block *exit = b.appendBlock(), *attempt = b.appendBlock(word);
      b.make<LLVM::BrOp>(hint, attempt);
      b.setInsertionPointToEnd(attempt);
      Value slot =
          b.make<LLVM::URemOp>(attempt->getArgument(0), b.i32(kMaxMultiprocessors * slotsPerSm));
      Value wasTaken = b.ptx("atom.acquire.gpu.global.exch.b32 $0, [$1], 1;", "=r,l", word,
                             b.advance(locks, slot, word), InstructionKind::GlobalAccess)
                           .front();
      b.make<LLVM::CondBrOp>(b.bitcast(wasTaken, b.getI1Type()), attempt, b.add(slot, b.i32(1)),
                             exit, ValueRange());
      b.setInsertionPointToEnd(exit);
      return Registers{slot};
    });
    return b.shuffle(found.front(), b.i32(0), ShuffleKind::Index);
  }

  /// Fills in a map of zeros, at the start of shared memory.
  void draft(const Tensor &tensor) {
    // Assemblers before this version scale the strides of `tensormap.replace` by 16.
    b.requirePtx(86, /*isArchSpecific=*/true);
    auto replace = [&](const Twine &field, const Twine &rest, Value value = nullptr) {
      Registers operands = {b.sharedMemory()};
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
    replace("global_address", "$1", tensor.address);
    unsigned rank = tensor.sizes.size();
    replace("rank", Twine(rank - 1));
    for (unsigned axis = 0; axis < rank; ++axis) {
      replace("box_dim", Twine(axis) + ", $1", b.i32(tensor.recipe.box[axis]));
      replace("global_dim", Twine(axis) + ", $1", tensor.sizes[axis]);
      replace("element_stride", Twine(axis) + ", $1", b.i32(1));
      if (axis + 1 < rank)
        replace("global_stride", Twine(axis) + ", $1", tensor.strideBytes[axis]);
    }
    replace("elemtype", Twine(kTypes[llvm::Log2_32(tensor.recipe.elementBytes)]));
    replace("interleave_layout", "0");
    replace("swizzle_mode", Twine(tensor.recipe.swizzleMode()));
    replace("fill_mode", "0");
  }

  void publish(const Tensor &tensor, Value map) {
    auto synchronise = [&] { b.ptx("bar.warp.sync -1;", "~{memory}", {}, {}); };
    // In the first warp, a thread's number is its lane.
    Value lane = b.applyToThread(BitMatrix::identity(b.block.warpSize));
    b.make<LLVM::StoreOp>(b.i32(0), b.advance(b.sharedMemory(), lane, b.getI32Type()));
    synchronise();
    b.when(isFirstLane(), [&] { draft(tensor); });
    synchronise();
    b.ptx("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned "
          "[$0], [$1], 128;",
          "l,r,~{memory}", {}, {map, b.sharedMemory()}, InstructionKind::GlobalAccess);
    acquire(b, toGeneric(map));
    synchronise();
  }

  NvidiaLowering &b;
  LLVM::LLVMFuncOp function;
  bool hasRoles;
  int numWarps;
  int64_t slotsPerSm;
  Value areValid;
};

} // namespace

TensorMaps obtainTensorMaps(NvidiaLowering &b, func::FuncOp kernel, LLVM::LLVMFuncOp function) {
  SetVector<TensorMapAttr> maps;
  kernel.walk([&](TmaLoadOp op) { maps.insert_range(op.getMaps().getAsRange<TensorMapAttr>()); });
  kernel.walk([&](TmaGatherOp op) { maps.insert(op.getMap()); });
  kernel.walk([&](TmaStoreOp op) { maps.insert(op.getMap()); });
  if (maps.empty())
    return TensorMaps();
  return b.options.isEnabled("host-maps") ? appendParameters(b, function, maps.getArrayRef())
                                          : MapMaker(b, kernel, function).make(maps.getArrayRef());
}

void acquireTensorMaps(NvidiaLowering &b) {
  if (b.tensorMaps.lock)
    b.when(b.both(b.tensorMaps.exist, isFirstWarp(b)), [&] {
      for (Value map : llvm::make_second_range(b.tensorMaps.addresses))
        acquire(b, map);
    });
}

void releaseTensorMaps(NvidiaLowering &b) {
  // Each copy has been waited for, so there is nothing left to order.
  if (Value lock = b.tensorMaps.lock)
    inOneThread(b, b.tensorMaps.exist, [&] {
      b.ptx("red.relaxed.gpu.global.and.b32 [$0], 0;", "l", {}, lock,
            InstructionKind::GlobalAccess);
    });
}

void lower(NvidiaLowering &b, HasTensorMapsOp op) {
  b.set(op, b.tensorMaps.exist ? b.tensorMaps.exist : b.zero(b.getI1Type()));
}

} // namespace ridge::gpu
