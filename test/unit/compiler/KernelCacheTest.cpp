#include "lib/compiler/Compiler.h"
#include "lib/frontend/syntax/Literals.h"

#include "llvm/Support/FileSystem.h"

#include <filesystem>
#include <fstream>
#include <gmock/gmock.h>

namespace ridge {
namespace {

namespace fs = std::filesystem;

class KernelCache : public testing::Test {
protected:
  void SetUp() override {
    llvm::SmallString<128> path;
    ASSERT_FALSE(llvm::sys::fs::createUniqueDirectory("ridge-kernel-cache", path));
    folder = path.c_str();
    if (const char *value = std::getenv("RIDGE_CACHE_DIR"))
      previous = value;
    setenv("RIDGE_CACHE_DIR", folder.c_str(), 1);
  }

  void TearDown() override {
    setenv("RIDGE_CACHE_DIR", previous.c_str(), 1);
    fs::remove_all(folder);
  }

  /// A kernel that stores `global + increment`, the second through a callee.
  static CompiledKernel compileSum(int global, int increment, llvm::StringRef signature = "*i32") {
    std::string source = llvm::formatv("import triton\nimport triton.language as tl\n"
                                       "START = tl.constexpr({0})\n"
                                       "@triton.jit\ndef step():\n    return {1}\n"
                                       "@triton.jit\ndef total(out):\n"
                                       "    tl.store(out, START + step())\n",
                                       global, increment);
    return compileCached(*frontend::parseKernelFile(source, "total.py").back(),
                         parseSignature(signature), {Target::parse("reference")});
  }

  std::vector<fs::path> files() const { return {fs::directory_iterator(folder / "kernels"), {}}; }

  fs::path folder;
  std::string previous;
};

TEST_F(KernelCache, SecondCompilationReadsTheFirst) {
  CompiledKernel first = compileSum(1, 2);
  ASSERT_EQ(files().size(), 1U);
  auto longAgo = fs::last_write_time(files()[0]) - std::chrono::hours(1);
  fs::last_write_time(files()[0], longAgo);

  CompiledKernel second = compileSum(1, 2);
  EXPECT_EQ(fs::last_write_time(files()[0]), longAgo);
  EXPECT_EQ(second.code, first.code);
  EXPECT_EQ(second.entry, "total");
  ASSERT_EQ(second.parameters.size(), 1U);
  EXPECT_EQ(second.parameters[0].name, "out");
  EXPECT_TRUE(second.parameters[0].isWritten);
}

TEST_F(KernelCache, KeyCoversGlobalsCalleesTypesAndAlignment) {
  compileSum(1, 2);
  compileSum(5, 2);
  compileSum(1, 7);
  compileSum(1, 2, "*i64");
  compileSum(1, 2, "*i32:16");
  EXPECT_EQ(files().size(), 5U);
}

TEST_F(KernelCache, DamagedOrUnwritableCacheCostsOnlyTime) {
  std::string code = compileSum(1, 2).code;
  fs::resize_file(files()[0], fs::file_size(files()[0]) - 3);
  EXPECT_EQ(compileSum(1, 2).code, code);

  fs::remove_all(folder / "kernels");
  std::ofstream(folder / "kernels") << "a file where the folder should be";
  EXPECT_EQ(compileSum(1, 2).code, code);
}

} // namespace
} // namespace ridge
