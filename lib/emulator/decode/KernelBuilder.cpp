#include "lib/emulator/decode/KernelBuilder.h"

#include "lib/emulator/decode/Decoder.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

namespace ridge::emulator {

using llvm::StringRef;

template <unsigned Axis>
static void addAxisRegisters(llvm::StringMap<SpecialRegister> &table) {
  using Place = const ThreadPlace &;
  std::string axis = {'.', "xyz"[Axis]};
  table["%tid" + axis] = [](Place place) -> uint64_t { return place.threadId()[Axis]; };
  table["%ntid" + axis] = [](Place place) -> uint64_t { return place.blockSize[Axis]; };
  table["%ctaid" + axis] = [](Place place) -> uint64_t { return place.blockId[Axis]; };
  table["%nctaid" + axis] = [](Place place) -> uint64_t { return place.gridSize[Axis]; };
  table["%clusterid" + axis] = [](Place place) -> uint64_t { return place.clusterId()[Axis]; };
  table["%nclusterid" + axis] = [](Place place) -> uint64_t { return place.numClusters()[Axis]; };
  table["%cluster_ctaid" + axis] = [](Place place) -> uint64_t {
    return pointIn(place.clusterSize, place.rank)[Axis];
  };
  table["%cluster_nctaid" + axis] = [](Place place) -> uint64_t { return place.clusterSize[Axis]; };
}

static llvm::StringMap<SpecialRegister> makeSpecialRegisters() {
  using Place = const ThreadPlace &;
  static constexpr auto self = [](Place place) -> uint64_t {
    return laneBit(place.thread % kWarpSize);
  };
  llvm::StringMap<SpecialRegister> table = {
      {"%laneid", [](Place place) -> uint64_t { return place.thread % kWarpSize; }},
      {"%warpid", [](Place place) -> uint64_t { return place.thread / kWarpSize; }},
      {"%lanemask_eq", self},
      {"%lanemask_lt", [](Place place) { return self(place) - 1; }},
      {"%lanemask_le", [](Place place) { return 2 * self(place) - 1; }},
      {"%lanemask_ge", [](Place place) { return -self(place); }},
      {"%lanemask_gt", [](Place place) { return -2 * self(place); }},
      {"%dynamic_smem_size", [](Place place) { return place.dynamicSharedBytes; }},
      {"WARP_SZ", [](Place) -> uint64_t { return kWarpSize; }},
  };
  table["%smid"] = table["%cluster_ctarank"] = [](Place place) -> uint64_t { return place.rank; };
  table["%nsmid"] =
      table["%cluster_nctarank"] = [](Place place) { return volumeOf(place.clusterSize); };
  addAxisRegisters<0>(table);
  addAxisRegisters<1>(table);
  addAxisRegisters<2>(table);
  return table;
}

Kernel KernelBuilder::build(unsigned entryIndex) && {
  kernel.file = &file;
  kernel.syntax = &file.functions[entryIndex];
  kernel.entryIndex = entryIndex;
  layOutParameters();
  require(entryIndex);
  // Decoding a call adds to the set.
  for (size_t next = 0; next < requiredFunctions.size(); ++next)
    decodeFunction(requiredFunctions[next]);
  placeDynamicShared();
  return std::move(kernel);
}

void KernelBuilder::layOutParameters() {
  for (auto [index, name] : llvm::enumerate(kernel.syntax->parameters)) {
    auto found = kernel.syntax->scopes[0].variables.find(name);
    if (found == kernel.syntax->scopes[0].variables.end() ||
        found->second.space != Space::Parameter)
      file.reject(name, "a kernel's parameters must be in the .param space");
    const ptx::Variable &variable = found->second;
    uint64_t offset = llvm::alignTo(kernel.parameterBytes, variable.alignment);
    kernel.parameters.push_back({name, offset, variable.bytes});
    kernel.parameterBytes = offset + variable.bytes;
    symbols[{&variable, 0}] = {constant(kParameterBase + offset), Space::Parameter, &variable,
                               index};
  }
}

void KernelBuilder::require(std::optional<unsigned> functionIndex) {
  for (auto [index, candidate] : llvm::enumerate(file.functions))
    if (functionIndex ? index == *functionIndex : candidate.isDefined && !candidate.isEntry)
      requiredFunctions.insert(index);
}

void KernelBuilder::decodeFunction(unsigned index) {
  syntax = &file.functions[index];
  function = &kernel.functions[index];
  function->entry = kernel.code.size();
  scope = 0;
  for (StringRef name : syntax->parameters)
    function->parameters.push_back(slotOf(name));
  for (StringRef name : syntax->results)
    function->results.push_back(slotOf(name));
  for (const ptx::Statement &statement : syntax->body) {
    scope = statement.scope;
    kernel.code.push_back(Decoder(*this, statement).decode());
  }
}

void KernelBuilder::placeDynamicShared() {
  if (!dynamicSharedRow)
    return;
  uint64_t address = llvm::alignTo(kSharedBase + kernel.staticSharedBytes, dynamicSharedAlignment);
  kernel.staticSharedBytes = address - kSharedBase;
  kernel.sharedAddresses.emplace_back(*dynamicSharedRow, address);
}

Row KernelBuilder::constant(uint64_t bits) {
  auto [entry, isNew] = constantRows.try_emplace(bits, kernel.numRows);
  if (isNew)
    kernel.constants.emplace_back(kernel.numRows++, bits);
  return entry->second;
}

Row KernelBuilder::sink() {
  if (!sinkRow)
    sinkRow = kernel.numRows++;
  return *sinkRow;
}

template <typename T>
const T *KernelBuilder::find(llvm::StringMap<T> ptx::Scope::*member, StringRef name) const {
  for (std::optional<unsigned> at = scope; at; at = syntax->scopes[*at].parent) {
    const llvm::StringMap<T> &names = syntax->scopes[*at].*member;
    if (auto found = names.find(name); found != names.end())
      return &found->second;
  }
  return nullptr;
}

std::pair<const ptx::Variable *, unsigned> KernelBuilder::findVariable(StringRef name) const {
  if (const ptx::Variable *variable = find(&ptx::Scope::variables, name))
    return {variable, 0};
  StringRef prefix = name.rtrim("0123456789");
  if (unsigned index = 0; llvm::to_integer(name.substr(prefix.size()), index, 10)) {
    const ptx::Variable *family = find(&ptx::Scope::variables, prefix.str() + "<>");
    if (family && index < *family->numRegisters)
      return {family, index};
  }
  auto found = file.variables.find(name);
  return {found == file.variables.end() ? nullptr : &found->second, 0};
}

Symbol KernelBuilder::lookUp(StringRef name) {
  if (auto key = findVariable(name); key.first) {
    auto [entry, isNew] = symbols.try_emplace(key);
    if (isNew)
      entry->second = define(*key.first);
    return entry->second;
  }
  static const llvm::StringMap<SpecialRegister> kSpecialRegisters = makeSpecialRegisters();
  if (SpecialRegister special = kSpecialRegisters.lookup(name)) {
    auto [entry, isNew] = specialRows.try_emplace(name, kernel.numRows);
    if (isNew)
      kernel.specialRegisters.emplace_back(kernel.numRows++, special);
    return {entry->second};
  }
  if (std::optional<uint64_t> address = module.addressOf(name))
    return {constant(*address), Space::Global};
  file.reject(name, "'" + name + "' is not declared");
}

Symbol KernelBuilder::define(const ptx::Variable &variable) {
  switch (variable.space) {
  case Space::Register:
    function->registers.push_back(kernel.numRows);
    return {kernel.numRows++, variable.space, &variable};
  case Space::Shared:
    return {defineShared(variable), variable.space, &variable};
  case Space::Local:
  case Space::Parameter:
    return {defineLocal(variable), variable.space, &variable};
  default:
    if (std::optional<uint64_t> address = module.addressOf(variable.name))
      return {constant(*address), variable.space, &variable};
    file.reject(variable.name, "'" + variable.name + "' must be defined outside any function");
  }
}

Row KernelBuilder::defineShared(const ptx::Variable &variable) {
  if (variable.isExternal) {
    dynamicSharedAlignment = std::max(dynamicSharedAlignment, variable.alignment);
    if (!dynamicSharedRow)
      dynamicSharedRow = kernel.numRows++;
    return *dynamicSharedRow;
  }
  uint64_t address = llvm::alignTo(kSharedBase + kernel.staticSharedBytes, variable.alignment);
  kernel.staticSharedBytes = address + variable.bytes - kSharedBase;
  kernel.sharedAddresses.emplace_back(kernel.numRows, address);
  return kernel.numRows++;
}

Row KernelBuilder::defineLocal(const ptx::Variable &variable) {
  uint64_t offset = llvm::alignTo(function->frameBytes, variable.alignment);
  function->frameBytes = offset + variable.bytes;
  if (function->frameBytes > kMaxLocalBytes)
    file.reject(variable.name, "a thread has at most 512 KiB of local memory");
  function->frameAlignment = std::max(function->frameAlignment, variable.alignment);
  function->locals.emplace_back(kernel.numRows, offset);
  function->registers.push_back(kernel.numRows);
  return kernel.numRows++;
}

Slot KernelBuilder::slotOf(StringRef name) {
  Symbol symbol = lookUp(name);
  if (!symbol.variable || (symbol.space != Space::Register && symbol.space != Space::Parameter))
    file.reject(name, "expected a register or a .param variable");
  return {symbol.row, std::max<unsigned>(symbol.variable->bytes, 1),
          symbol.space == Space::Parameter};
}

Pc KernelBuilder::lookUpLabel(StringRef name) const {
  const unsigned *statement = find(&ptx::Scope::labels, name);
  if (!statement)
    file.reject(name, "there is no label '" + name + "'");
  return function->entry + *statement;
}

std::vector<Pc> KernelBuilder::lookUpBranchTargets(StringRef name) const {
  const std::vector<StringRef> *labels = find(&ptx::Scope::branchTargets, name);
  if (!labels)
    file.reject(name, "'" + name + "' is not a list of branch targets");
  std::vector<Pc> targets;
  for (StringRef label : *labels)
    targets.push_back(lookUpLabel(label));
  return targets;
}

} // namespace ridge::emulator
