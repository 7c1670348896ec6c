#include "lib/reference/Watch.h"

#include "lib/reference/Numbers.h"
#include "lib/runtime/Inspection.h"

#include "dialect/ridge/Dialect.h"

using namespace mlir;

namespace ridge::reference {

void watch(const Program &program, func::CallOp call, ArrayRef<SharedTile> tiles) {
  const Inspection::Watch &watch =
      program.launch.inspection->watches[call->getAttrOfType<IntegerAttr>("watchpoint").getInt()];
  if (watch.program != program.id)
    return;
  std::vector<WatchedValue> values;
  size_t next = 0;
  for (auto fields : call->getAttrOfType<ArrayAttr>("variables").getAsRange<ArrayAttr>()) {
    auto getField = [&](unsigned index) { return cast<StringAttr>(fields[index]).str(); };
    WatchedValue &value =
        values.emplace_back(WatchedValue{getField(0), getField(1), {}, getField(2)});
    if (value.type.empty())
      continue;
    Type type = call.getOperand(next).getType();
    value.shape = getShape(type).vec();
    for (uint64_t bits : tiles[next++]->lanes)
      value.bytes.append(reinterpret_cast<const char *>(&bits),
                         llvm::divideCeil(getLaneWidth(type), 8));
  }
  watch.show(values);
}

} // namespace ridge::reference
