#include "tools/ridge/Commands.h"

#include "autotune/report/Units.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ridge::cli {

static constexpr std::pair<llvm::StringLiteral, llvm::StringLiteral> kExampleFiles[] = {
#include "tools/ridge/Examples.inc"
};

static void runExamples(const std::string &output) {
  std::filesystem::path folder = output;
  if (std::error_code error; std::filesystem::create_directories(folder, error), error)
    throw Error("cannot make the folder '" + output + "': " + error.message());

  int64_t written = 0;
  for (const auto &[name, text] : kExampleFiles) {
    std::string path = folder / name.str();
    if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
      save(path, text, {});
      ++written;
    } else if (auto old = llvm::MemoryBuffer::getFile(path); !old || (*old)->getBuffer() != text) {
      llvm::errs() << "ridge: warning: " << path << " differs from the example, and is kept\n";
    }
  }
  print("Wrote " + report::formatCount(written, "file") + ". Try: ridge tune " +
        (folder / "matmul.py").string() + "\n");
}

static void addExamplesFlags(Command &command, std::string &output) {
  output = "kernels";
  command.addText("-o,--output", "FOLDER", "Where to write them (default: kernels)", output);
  command.setExamples(R"(
  ridge examples && ridge tune kernels/softmax.py)");
}

void addExamplesCommand(Command &program) {
  program.addCommand("examples", "Write the example kernels into a folder", addExamplesFlags,
                     runExamples);
}

} // namespace ridge::cli
