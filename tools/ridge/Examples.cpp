#include "tools/ridge/Commands.h"

#include "autotune/report/Units.h"

#include "llvm/Support/MemoryBuffer.h"

namespace ridge::cli {

namespace {

struct ExamplesRequest {
  std::string folder = "kernels";
};

struct ExampleFile {
  llvm::StringLiteral name, text;
};

} // namespace

static constexpr ExampleFile kExampleFiles[] = {
#include "tools/ridge/Examples.inc"
};

static int runExamples(const ExamplesRequest &request) {
  std::filesystem::path folder = request.folder;
  if (std::error_code error; std::filesystem::create_directories(folder, error), error)
    throw Error("cannot make the folder '" + request.folder + "': " + error.message());

  int64_t written = 0;
  for (const ExampleFile &file : kExampleFiles) {
    std::string path = folder / file.name.str();
    if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
      save(path, file.text, {});
      ++written;
    } else if (auto old = llvm::MemoryBuffer::getFile(path);
               !old || (*old)->getBuffer() != file.text) {
      llvm::errs() << "ridge: warning: " << path << " differs from the example, and is kept\n";
    }
  }
  print("Wrote " + report::formatCount(written, "file") + ". Try: ridge tune " +
        (folder / "matmul.py").string() + "\n");
  return 0;
}

static void addExamplesFlags(Command &command, ExamplesRequest &request) {
  command.addText("-o,--output", "FOLDER", "Where to write them (default: kernels)",
                  request.folder);
  command.setExamples(R"(
  ridge examples && ridge tune kernels/softmax.py)");
}

void addExamplesCommand(Command &program) {
  program.addCommand("examples", "Write the example kernels into a folder", addExamplesFlags,
                     runExamples);
}

} // namespace ridge::cli
