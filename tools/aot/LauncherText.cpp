#include "tools/aot/LauncherText.h"

#include "lib/core/LongArrays.h"
#include "tools/aot/CText.h"
#include "tools/aot/EmbeddedCode.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::aot {

using llvm::formatv;

/// {0} is the prefix, {1} the comment, {2} the parameters, and {3} the same with any stream.
static constexpr char kHeader[] = R"(/* {1} */

#ifndef RIDGE_LAUNCHER_{0}
#define RIDGE_LAUNCHER_{0}

#include <stdbool.h>
#include <stdint.h>

#ifndef RIDGE_STATUS_CODES
#define RIDGE_STATUS_CODES
enum {{
  RIDGE_OK = 0,
  RIDGE_NO_VARIANT = 1,   /* The arguments break what every variant assumes. */
  RIDGE_BAD_GRID = 2,     /* The grid is negative or too large, or its formula fails. */
  RIDGE_DEVICE_ERROR = 3, /* The driver, the processor or memory will not do. */
  RIDGE_KERNEL_FAULT = 4  /* An assertion in the kernel failed, on the CPU. */
};
struct CUstream_st; /* What both CUstream and cudaStream_t point to. */
#endif

#ifdef __cplusplus
extern "C" {{
#endif

/* Runs the kernel, or on a GPU queues it, and returns a status. Any thread may call it. */
int {0}_launch({3});

/* The number of the variant that these arguments would run, or -1 if none fits them. */
int {0}_choose({2});

/* Says why the last of this thread's launches to fail did so. */
const char *{0}_last_error(void);

/* Gives back the threads or GPU modules that launches have set up. None may be under way. */
void {0}_unload(void);

#ifdef __cplusplus
}
#endif

#endif
)";

/// {0} is the prefix, {1} the parameters, {2} the same with any stream, {3} the tests, {4} the
/// arguments, {5} the cases and {6} the message.
static constexpr char kFunctions[] = R"(
int {0}_choose({1}) {{
  struct ridge_choice choice = {{-1, 0};
  int fault;
{3}  return choice.variant;
}

int {0}_launch({2}) {{
  int fault = 0;
  switch ({0}_choose({4})) {{
{5}  default:
    return ridge_fail(RIDGE_NO_VARIANT, "%s", {6});
  }
  return ridge_fail(RIDGE_BAD_GRID, "the grid's formula overflows or divides by zero");
}

const char *{0}_last_error(void) {{ return ridge_message; }

void {0}_unload(void) {{ ridge_release(); }
)";

static constexpr char kTest[] = R"(
  /* {0} */
  fault = 0;
  if ({1})
    ridge_consider(&choice, {2}, {3});
)";

static constexpr char kCase[] = R"(  case {0}: {{
    const int64_t grid[3] = {{{1}};
    struct ridge_argument arguments[] = {{
        {2}};
    if (fault)
      break;
    return ridge_run(&ridge_codes[{3}], grid, arguments{4});
  }
)";

static Target getTarget(const Launcher &launcher) { return launcher.codes.front().target; }

static std::string writeParameters(const Launcher &launcher, bool withStream) {
  std::vector<std::string> declarations;
  if (withStream && getTarget(launcher).isCuda())
    declarations.emplace_back("struct CUstream_st *stream");
  for (const Parameter &parameter : launcher.parameters) {
    bool isWritten = llvm::any_of(launcher.codes, [&](const CompiledKernel &code) {
      return llvm::any_of(code.parameters, [&](const KernelParameter &compiled) {
        return compiled.name == parameter.name && compiled.isWritten;
      });
    });
    declarations.push_back((parameter.isPointer ? spellPointerType(parameter.type, isWritten)
                                                : spellScalarType(parameter.type) + " ") +
                           parameter.variable);
  }
  return declarations.empty() ? "void" : "\n    " + llvm::join(declarations, ",\n    ");
}

static std::string writeComment(const Launcher &launcher) {
  Target target = getTarget(launcher);
  std::vector<std::string> lines = {
      formatv("The kernel {0} for {1}, compiled by Ridge.", launcher.kernel->name(), target.str()),
      formatv("Build the source with GCC or Clang, and link with -pthread {0}.",
              target.isCuda() ? "-ldl" : "-lm"),
      ""};
  llvm::append_range(lines, launcher.notes);
  for (auto [index, variant] : llvm::enumerate(launcher.variants))
    lines.push_back(formatv("Variant {0}: {1}{2}", index, toString(variant.signature),
                            allowsLongArrays(variant.options) ? "; arrays of any length" : ""));
  return llvm::join(llvm::map_range(lines, toCommentText), "\n   ");
}

static std::vector<std::string> listConditions(const Launcher &launcher, const Variant &variant) {
  std::vector<std::string> conditions;
  for (auto [spec, value] : llvm::zip(variant.signature, variant.values)) {
    if (value.empty())
      continue;
    bool isPointer = spec.kind == ArgumentSpec::Kind::Pointer;
    bool hasType = llvm::any_of(launcher.parameters, [&](const Parameter &parameter) {
      return parameter.variable == value && parameter.type == spec.type;
    });
    if (!spec.isPassedAtLaunch())
      conditions.push_back(value + " == " + spec.constant.str());
    else if (!hasType && !isFloat(spec.type))
      conditions.push_back(formatv("{0} == (int64_t)({1}){0}", value, spellScalarType(spec.type)));
    if (spec.isMultipleOf16)
      conditions.push_back(formatv("{0}{1} % {2} == 0", isPointer ? "(uintptr_t)" : "", value,
                                   ArgumentSpec::kSpecialisedMultiple));
  }
  llvm::append_range(conditions, variant.conditions);
  conditions.emplace_back("!fault");
  return conditions;
}

static std::string writeCase(const Launcher &launcher, size_t index, const Variant &variant,
                             Target target) {
  std::vector<std::string> arguments;
  auto add = [&](const std::string &bits, const std::string &range = "0, 0") {
    arguments.push_back("{" + bits + (target.isCuda() ? "" : ", " + range) + "}");
  };
  for (auto [formal, spec, value] :
       llvm::zip(launcher.kernel->parameters(), variant.signature, variant.values)) {
    if (!spec.isPassedAtLaunch())
      continue;
    std::string address = "(uintptr_t)" + value;
    if (spec.kind != ArgumentSpec::Kind::Pointer)
      add(spellBits(value, spec.type));
    else if (auto span = variant.spans.find(formal.name); span == variant.spans.end())
      add(address);
    else
      add(address, formatv("{0},\n         {0} + {1} * (uint64_t)({2})", address,
                           byteWidth(spec.type), span->second));
  }
  if (arguments.empty())
    add("0"); // C has no empty arrays.
  return formatv(kCase, index, llvm::join(variant.grid, ", "), llvm::join(arguments, ",\n        "),
                 variant.code, target.isCuda() ? ", stream" : "");
}

static std::string writeFunctions(const Launcher &launcher, const std::string &prefix) {
  std::vector<std::string> variables;
  std::string tests, cases;
  for (const Parameter &parameter : launcher.parameters)
    tests += "  (void)" + variables.emplace_back(parameter.variable) + ";\n";
  for (auto [index, variant] : llvm::enumerate(launcher.variants)) {
    tests +=
        formatv(kTest, toCommentText(toString(variant.signature)),
                llvm::join(listConditions(launcher, variant), " &&\n      "), index, variant.cost);
    cases += writeCase(launcher, index, variant, getTarget(launcher));
  }
  std::vector<std::string> loosest = listConditions(launcher, launcher.variants.back());
  loosest.pop_back();
  std::string message = formatv("no variant of {0} fits these arguments; the last one needs {1}",
                                launcher.kernel->name(), llvm::join(loosest, " and "));
  return formatv(kFunctions, prefix, writeParameters(launcher, false),
                 writeParameters(launcher, true), tests, llvm::join(variables, ", "), cases,
                 quote(message));
}

LauncherText writeLauncher(const Launcher &launcher, const std::string &prefix) {
  std::string header = formatv(kHeader, prefix, writeComment(launcher),
                               writeParameters(launcher, false), writeParameters(launcher, true));
  std::string code = getTarget(launcher).isCuda() ? embedGpuCode(launcher.codes)
                                                  : embedCpuCode(launcher.codes, prefix);
  return {header, llvm::join_items("\n", "#ifndef _GNU_SOURCE\n#define _GNU_SOURCE\n#endif\n",
                                   header, getRuntimeFiles({"common.c"}),
                                   code + launcher.functions + writeFunctions(launcher, prefix))};
}

} // namespace ridge::aot
