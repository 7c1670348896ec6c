// The cache of compiled kernels: one file each, named by a digest of all that decides its contents.
// A file is a checksum line, a line of JSON, the code, then any cubin. Any that fails to read is
// compiled anew.

#include "lib/compiler/Compiler.h"
#include "lib/compiler/Toolchain.h"
#include "lib/cpu/Machine.h"
#include "lib/frontend/Platform.h"
#include "lib/runtime/KernelFolder.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/JSON.h"

namespace ridge {

namespace json = llvm::json;
using llvm::StringRef;

static std::string digest(StringRef text) {
  return llvm::toHex(
      llvm::BLAKE3::hash<KernelFolder::kNameLength / 2>(llvm::arrayRefFromStringRef(text)), true);
}

/// A cache folder may be shared by machines with different processors.
static const std::string &describeHost() {
  static const std::string description = cpu::Machine::forTarget({}).describe();
  return description;
}

static std::string getFileName(const frontend::JitFunction &kernel, const Signature &signature,
                               const CompileOptions &options) {
  // The location is part of the code, in line tables and messages.
  std::vector<std::string> key = {getCompilerId(),
                                  kernel.fingerprint(),
                                  kernel.location().file,
                                  std::to_string(kernel.location().line),
                                  toString(signature),
                                  options.target.str(),
                                  describeToolchain(options),
                                  llvm::join(options.disabled, ",")};
  for (const ArgumentSpec &spec : signature)
    key.push_back(frontend::fingerprint(spec.constant));
  if (options.target.isCuda())
    key.insert(key.end(), {std::to_string(options.numWarps), std::to_string(options.numStages)});
  else
    key.push_back(describeHost() +
                  (frontend::mayAskNumWarps(kernel) ? std::to_string(options.numWarps) : ""));
  return digest(llvm::join(key, StringRef("\0", 1)));
}

static std::string serialise(const CompiledKernel &kernel) {
  json::Array parameters;
  for (const KernelParameter &parameter : kernel.parameters)
    parameters.push_back(json::Object{{"name", parameter.name},
                                      {"type", toString(parameter.type)},
                                      {"pointer", parameter.isPointer},
                                      {"written", parameter.isWritten}});
  json::Array remarks;
  for (const std::string &remark : kernel.remarks)
    remarks.push_back(json::isUTF8(remark) ? remark : json::fixUTF8(remark));
  json::Value header = json::Object{{"entry", kernel.entry},
                                    {"parameters", std::move(parameters)},
                                    {"num_warps", kernel.numWarps},
                                    {"scratch_bytes", kernel.scratchBytes},
                                    {"tensor_memory_columns", kernel.tensorMemoryColumns},
                                    {"cluster_size", kernel.cluster.size},
                                    {"cluster_axis", kernel.cluster.axis},
                                    {"cubin_bytes", kernel.cubin.size()},
                                    {"remarks", std::move(remarks)}};
  std::string body = llvm::formatv("{0}\n", header).str() + kernel.code + kernel.cubin;
  return digest(body) + "\n" + body;
}

static bool fromJSON(const json::Value &value, KernelParameter &parameter, json::Path path) {
  json::ObjectMapper fields(value, path);
  std::string typeName;
  if (!fields || !fields.map("name", parameter.name) || !fields.map("type", typeName) ||
      !fields.map("pointer", parameter.isPointer) || !fields.map("written", parameter.isWritten))
    return false;
  std::optional<ElementType> type = parseElementType(typeName);
  parameter.type = type.value_or(parameter.type);
  return type.has_value();
}

static bool deserialise(StringRef contents, CompiledKernel &kernel) {
  auto [checksum, body] = contents.split('\n');
  auto [headerText, code] = body.split('\n');
  if (checksum != digest(body))
    return false;
  std::optional<json::Value> header = llvm::expectedToOptional(json::parse(headerText));
  if (!header)
    return false;
  json::Path::Root root;
  json::ObjectMapper fields(*header, root);
  uint64_t cubinBytes = 0;
  if (!fields || !fields.map("cubin_bytes", cubinBytes) || cubinBytes > code.size())
    return false;
  kernel.code = code.drop_back(cubinBytes);
  kernel.cubin = code.take_back(cubinBytes);
  return fields.map("entry", kernel.entry) && fields.map("parameters", kernel.parameters) &&
         fields.map("num_warps", kernel.numWarps) &&
         fields.map("scratch_bytes", kernel.scratchBytes) &&
         fields.map("tensor_memory_columns", kernel.tensorMemoryColumns) &&
         fields.map("cluster_size", kernel.cluster.size) &&
         fields.map("cluster_axis", kernel.cluster.axis) && fields.map("remarks", kernel.remarks);
}

bool isCached(const frontend::JitFunction &kernel, const Signature &signature,
              const CompileOptions &options) {
  return KernelFolder().read(getFileName(kernel, signature, options)) != nullptr;
}

CompiledKernel compileCached(const frontend::JitFunction &kernel, const Signature &signature,
                             const CompileOptions &options) {
  options.validate();
  KernelFolder folder;
  std::string name = getFileName(kernel, signature, options);
  CompiledKernel compiled{.target = options.target, .isCooperative = options.isCooperative};
  if (std::unique_ptr<llvm::MemoryBuffer> file = folder.read(name))
    if (deserialise(file->getBuffer(), compiled))
      return compiled;
  compiled = compile(kernel, signature, options);
  folder.write(name, serialise(compiled));
  return compiled;
}

} // namespace ridge
