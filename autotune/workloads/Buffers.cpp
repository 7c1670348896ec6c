#include "autotune/workloads/Buffers.h"

#include "autotune/roofline/IndexArrays.h"
#include "autotune/workloads/InitialData.h"

#include "llvm/Support/FormatVariadic.h"

namespace ridge::tuner {

using llvm::formatv;

/// Before buffers are allocated they get placeholder addresses, this far apart and low enough for
/// the cost model's arithmetic.
static constexpr uint64_t kAddressGap = uint64_t{1} << 44, kAddressLimit = uint64_t{1} << 61;

std::vector<std::string> getNamesInBuffer(const Workload::Argument &argument) {
  std::vector<std::string> names;
  for (const auto *formula : {&argument.type, &argument.shape, &argument.strides, &argument.init})
    if (*formula)
      llvm::append_range(names, (*formula)->getNames());
  return names;
}

/// It must fit above `address`.
static std::shared_ptr<const BufferLayout> layOut(const Workload::Argument &argument,
                                                  const Config &scope, uint64_t address) {
  auto layout = std::make_shared<BufferLayout>();
  layout->name = argument.name;
  layout->type = argument.type->evaluateType(scope);
  layout->shape = argument.shape->evaluateExtents(scope, "size");
  size_t rank = layout->shape.size();
  if (argument.strides) {
    layout->strides = argument.strides->evaluateExtents(scope, "stride");
    if (layout->strides.size() != rank)
      throw argument.strides->error(formatv(
          "expected {0} strides, one for each axis, but found {1}", rank, layout->strides.size()));
  }
  layout->strides.resize(rank);

  uint64_t span = 1;
  for (size_t axis : llvm::reverse(llvm::seq(rank))) {
    if (!argument.strides)
      layout->strides[axis] = static_cast<int64_t>(span);
    span = llvm::SaturatingMultiplyAdd<uint64_t>(std::max<int64_t>(layout->shape[axis], 1) - 1,
                                                 layout->strides[axis], span);
    if (llvm::SaturatingMultiplyAdd<uint64_t>(span, byteWidth(layout->type), address) >=
        kAddressLimit)
      throw argument.shape->error(formatv("'{0}' would not fit in any memory", argument.name));
  }
  layout->span = llvm::is_contained(layout->shape, 0) ? 0 : static_cast<int64_t>(span);
  return layout;
}

Constant Buffers::get(const Workload::Argument &argument, const Config &scope) {
  std::string key = argument.name;
  for (const std::string &name : getNamesInBuffer(argument)) {
    if (const Constant *value = scope.find(name)) {
      const BufferLayout *other = asBuffer(*value);
      key += "," + (other ? std::to_string(reinterpret_cast<uintptr_t>(other)) : value->str());
    }
  }
  auto found = positions.find(key);
  if (found == positions.end()) {
    uint64_t address = llvm::alignTo(lastAddress + kAddressGap, kAddressGap);
    std::shared_ptr<const BufferLayout> layout = layOut(argument, scope, address);
    lastAddress = address + layout->bytes();
    slots.push_back({{layout, argument.init, scope, Argument::ofBuffer(address, layout->bytes())},
                     argument.location});
    if (device)
      allocateFrom(slots.size() - 1, argument.location);
    found = positions.emplace(key, slots.size() - 1).first;
  }
  return {Constant::Object(slots[found->second].contents.layout)};
}

Argument Buffers::locate(const BufferLayout &layout) const {
  return llvm::find_if(slots,
                       [&](const Slot &slot) { return slot.contents.layout.get() == &layout; })
      ->contents.argument;
}

void Buffers::allocate(Device &target, const SourceLocation &place) {
  device = &target;
  allocateFrom(0, place);
}

void Buffers::allocateFrom(size_t first, const SourceLocation &place) {
  uint64_t total = 0;
  for (const Slot &slot : slots)
    total += slot.contents.layout->bytes();
  // Filling a buffer takes a second copy of it, and so does saving one.
  if (device->usesHostMemory() && total > getHostMemoryLimit() / 2)
    throw Error(place,
                formatv("the buffers take {0} bytes, and the limit is half of this machine's {1}; "
                        "make the problem smaller, or predict with a described device",
                        total, getHostMemoryLimit()));
  for (auto &[contents, location, memory] : llvm::drop_begin(slots, first)) {
    try {
      memory = device->allocate(contents.layout->bytes());
    } catch (const Error &error) {
      throw Error(location, error.what());
    }
    contents.argument = memory->argument();
  }
  // Nothing is filled until all is known to fit.
  for (auto &[contents, location, memory] : llvm::drop_begin(slots, first))
    memory->write(makeInitialData(*contents.layout, contents.init, contents.scope)->data());
}

std::shared_ptr<autotune::IndexArrays> Buffers::getIndexArrays() const {
  std::map<uint64_t, Contents> byAddress;
  for (const Slot &slot : slots)
    if (slot.contents.layout->span > 0)
      byAddress.emplace(slot.contents.argument.begin, slot.contents);
  return std::make_shared<autotune::IndexArrays>(
      [byAddress = std::move(byAddress)](ByteRange span, std::byte *copy) {
        auto found = byAddress.find(span.begin);
        if (found == byAddress.end() || found->second.argument.end != span.end)
          return false;
        const Contents &contents = found->second;
        makeInitialData(*contents.layout, contents.init, contents.scope)->read(copy);
        return true;
      });
}

} // namespace ridge::tuner
