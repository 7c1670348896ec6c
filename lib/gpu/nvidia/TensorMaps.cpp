// Where a kernel gets its tensor maps: from the launcher, as parameters, or by its own work.

#include "lib/gpu/nvidia/NvidiaLowering.h"

using namespace mlir;

namespace ridge::gpu {

static constexpr int64_t kParameterAlignment = 64;

TensorMapRecipe getRecipe(TensorMapAttr map) {
  auto convert = [](ProductAttr product) {
    return product ? ArgumentProduct{product.getFactor(), product.getArguments()}
                   : ArgumentProduct();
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
static void appendParameters(NvidiaLowering &b, LLVM::LLVMFuncOp function,
                             ArrayRef<TensorMapAttr> maps) {
  SmallVector<DictionaryAttr> attributes(function.getNumArguments(), b.getDictionaryAttr({}));
  auto append = [&](Type type, DictionaryAttr attribute) {
    attributes.push_back(attribute);
    return function.front().addArgument(type, function.getLoc());
  };
  DictionaryAttr byValue = b.getDictionaryAttr({
      {LLVM::LLVMDialect::getByValAttrName(),
       TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), TensorMapAttr::kBytes))},
      {LLVM::LLVMDialect::getAlignAttrName(), b.getI64IntegerAttr(kParameterAlignment)},
      {NVVM::NVVMDialect::getGridConstantAttrName(), b.getUnitAttr()},
  });
  TensorMaps &given = b.tensorMaps;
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
}

void obtainTensorMaps(NvidiaLowering &b, func::FuncOp kernel, LLVM::LLVMFuncOp function) {
  SetVector<TensorMapAttr> known;
  auto add = [&](TensorMapAttr map, Value memDesc) {
    if (!map.getLate()) {
      known.insert(map);
      return;
    }
    // A stage is free again only once its copy has ended.
    int64_t &numCopies = b.tensorMaps.late[map].numCopies;
    numCopies = std::max<int64_t>(numCopies, getMemDesc(memDesc).getAlloc().getStages() + 1);
  };
  kernel.walk([&](TmaLoadOp op) {
    for (auto [map, memDesc] : llvm::zip_equal(op.getMaps(), op.getMemDescs()))
      add(cast<TensorMapAttr>(map), memDesc);
  });
  kernel.walk([&](TmaGatherOp op) { add(op.getMap(), op.getMemDesc()); });
  kernel.walk([&](TmaStoreOp op) { add(op.getMap(), op.getMemDesc()); });
  kernel.walk([&](MakeTensorMapOp op) { b.tensorMaps.late.try_emplace(op.getMap()); });
  if (!known.empty() && b.options.isEnabled("host-maps"))
    appendParameters(b, function, known.takeVector());
  if (!known.empty() || !b.tensorMaps.late.empty())
    makeTensorMaps(b, kernel, function, known.getArrayRef());
}

Value useTensorMap(NvidiaLowering &b, TensorMapAttr map) {
  if (!map.getLate())
    return b.tensorMaps.addresses.lookup(map);
  const LateMap &late = b.tensorMaps.late[map];
  b.make<LLVM::StoreOp>(b.i32(1), late.isUsed);
  return locateLateMap(b, late);
}

void lower(NvidiaLowering &b, HasTensorMapsOp op) {
  b.set(op, b.tensorMaps.exist ? b.tensorMaps.exist : b.zero(b.getI1Type()));
}

} // namespace ridge::gpu
