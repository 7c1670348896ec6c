#include "tools/ridge/CommandLine.h"

#include "tools/ridge/Commands.h"

#include <csignal>

namespace ridge::cli {

static void addCommands(Command &program) {
  addTuningCommands(program);
  addCompileCommand(program);
  addRooflineCommand(program);
  addDeviceCommands(program);
  addCacheCommand(program);
  addExamplesCommand(program);
  program.setExamples(R"(
  ridge examples                                    write the examples into kernels/
  ridge tune kernels/matmul.py                      tune on this machine
  ridge tune kernels/matmul.py --device h100-sxm    rank for a card that you do not have
  ridge run kernels/softmax.py --set cols=1000      check and time one configuration
  ridge compile kernels/axpy.py --target sm_80      print PTX

'ridge COMMAND --help' lists a command's flags.)");
}

static int fail(int status, const Error &error) {
  llvm::errs() << llvm::StringRef(error.render("ridge")).rtrim() << "\n";
  return status;
}

int runCommandLine(int argc, const char *const *argv) {
  // A limit on the size of files then fails a write, as a full disk does, and loses no results.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return Command::run(addCommands, {argv, argv + argc});
  } catch (const UsageError &error) {
    return fail(kWrongUsage, error);
  } catch (const Error &error) {
    return fail(kFailure, error);
  } catch (const std::bad_alloc &) {
    return fail(kFailure, Error("out of memory"));
  } catch (const std::exception &error) {
    return fail(kFailure, Error(error.what()));
  }
}

} // namespace ridge::cli
