#include "autotune/roofline/WorkAnalysis.h"
#include "lib/reference/Interpreter.h"
#include "test/unit/roofline/TestCall.h"

#include <gmock/gmock.h>
#include <random>

namespace ridge::autotune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// What the reference interpreter sees a launch do.
struct Observed {
  double loaded = 0, stored = 0, unique = 0;
};

Observed observe(const TestCall &call) {
  KernelModule kernel = call.build();
  Observed observed;
  llvm::DenseSet<uint64_t> read, written;
  auto record = [&](const reference::MemoryAccess &access) {
    using enum reference::MemoryAccess::Kind;
    for (uint64_t byte = access.address; byte < access.address + access.bytes; ++byte) {
      if (access.kind != Store)
        ++observed.loaded, read.insert(byte);
      if (access.kind != Load)
        ++observed.stored, written.insert(byte);
    }
  };
  for (int64_t program = 0; program < call.launch().grid.numPrograms(); ++program)
    reference::runProgram(kernel.function(), call.launch(), program, record);
  observed.unique = read.size() + written.size();
  return observed;
}

MATCHER_P(isExactly, value, "") {
  *result_listener << "which is [" << arg.low << ", " << arg.high << "]";
  return arg.low == value && arg.expected == value && arg.high == value;
}

MATCHER_P(encloses, value, "") {
  *result_listener << "which is [" << arg.low << ", " << arg.high << "]";
  return arg.low <= value && value <= arg.high && arg.low <= arg.expected &&
         arg.expected <= arg.high;
}

WorkCounts count(const TestCall &call, IndexArrays *arrays = nullptr) {
  KernelModule kernel = call.build();
  return countWork(kernel, call.launch(), arrays);
}

/// Checks the front end's tiles of pointers as well as the views that they become.
void expectExactBytes(const TestCall &call) {
  Observed observed = observe(call);
  ASSERT_GT(observed.stored, 0);
  KernelModule raw = call.build();
  IndexArrays arrays = TestCall::readHostMemory();
  for (const WorkCounts &counts :
       {WorkAnalysis(raw.function(), call.launch(), &arrays).getCounts(), count(call, &arrays)}) {
    EXPECT_THAT(counts.loadedBytes, isExactly(observed.loaded));
    EXPECT_THAT(counts.storedBytes, isExactly(observed.stored));
    EXPECT_THAT(counts.uniqueBytes, isExactly(observed.unique));
    EXPECT_THAT(counts.assumptions, ElementsAre());
  }
}

WorkCounts expectEnclosedBytes(const TestCall &call) {
  Observed observed = observe(call);
  WorkCounts counts = count(call);
  EXPECT_THAT(counts.loadedBytes, encloses(observed.loaded));
  EXPECT_THAT(counts.storedBytes, encloses(observed.stored));
  EXPECT_THAT(counts.uniqueBytes, encloses(observed.unique));
  return counts;
}

TEST(WorkCounts, RaggedGroupedMatmul) {
  for (auto [m, n, k, group] : {std::array{83, 37, 41, 4}, {1, 1, 1, 8}, {64, 48, 32, 3}}) {
    TestCall call = TestCall::ofFile("kernels/matmul.py");
    call.floats(m * k).floats(k * n).floats(m * n).integers({m, n, k, k, 1, 1, k, n, 1});
    int tiles = (m + 15) / 16 * ((n + 15) / 16);
    expectExactBytes(call.constants({16, 16, 16, group}).over(tiles));
    WorkCounts counts = count(call);
    EXPECT_EQ(counts.flops(), 2.0 * m * n * k);
    EXPECT_THAT(counts.issued[Pipe::TensorTF32],
                isExactly(2.0 * tiles * 4096 * std::ceil(k / 16.0)));
  }
}

TEST(WorkCounts, AMatmulOfAnySizeIsExact) {
  int64_t m = 1'000'003, n = 200'003, k = 300'007;
  WorkCounts counts = count(callMatmul(ElementType::F16, m, n, k, {}));
  EXPECT_TRUE(counts.useful[Pipe::TensorF16].isExact());
  EXPECT_DOUBLE_EQ(counts.flops(), 2.0 * m * n * k);
  EXPECT_THAT(counts.uniqueBytes, isExactly(2.0 * (m * k + k * n + m * n)));
  EXPECT_THAT(counts.loadedBytes,
              isExactly(2.0 * k * (m * std::ceil(n / 128.0) + n * std::ceil(m / 128.0))));
}

TEST(WorkCounts, WrappedRowsAreLoadedButNotUseful) {
  TestCall call = TestCall::ofSource(R"(
def wrapped(a, b, c, M, K):
    rows = tl.program_id(0) * 16 + tl.arange(0, 16)
    i = tl.arange(0, 16)
    lhs = a + (rows % M)[:, None] * K + i[None, :]
    rhs = b + i[:, None] * 16 + i[None, :]
    acc = tl.zeros((16, 16), tl.float32)
    for k in range(0, K // 16):
        acc += tl.dot(tl.load(lhs), tl.load(rhs), input_precision="ieee")
        lhs += 16
        rhs += 256
    tl.store(c + rows[:, None] * 16 + i[None, :], acc, mask=rows[:, None] < M))");
  expectExactBytes(call.floats(37 * 48).floats(48 * 16).floats(37 * 16).integers({37, 48}).over(3));
  EXPECT_NEAR(count(call).flops(), 2.0 * 37 * 16 * 48, 3 * 37 * 16);
}

TEST(WorkCounts, CausalAttention) {
  constexpr int kLength = 100, kHeads = 2, kDim = 16, kSize = kHeads * kLength * kDim;
  TestCall call = TestCall::ofFile("kernels/attention.py");
  call.floats(kSize).floats(kSize).floats(kSize).floats(kSize);
  call.integers({kLength, kLength * kDim, kDim}).real(1).constants({kDim, 32, 16, 1});
  expectExactBytes(call.over(4, kHeads));
  // The four row blocks see 32, 64, 96 and 100 keys.
  double iterations = kHeads * (2 + 4 + 6 + 7);
  EXPECT_THAT(count(call).issued[Pipe::TensorTF32], isExactly(iterations * 2 * 2 * 32 * 16 * kDim));
}

TEST(WorkCounts, StencilNeighboursOverlap) {
  TestCall call = TestCall::ofFile("kernels/stencil7.py");
  call.floats(19 * 11 * 5).floats(19 * 11 * 5).integers({19, 11, 5}).real(1).real(1);
  expectExactBytes(call.constants({8, 4}).over(3, 3, 5));
}

TEST(WorkCounts, OnlyTheBranchThatRunsCounts) {
  for (int block : {16, 64}) {
    TestCall call = TestCall::ofFile("kernels/softmax.py");
    call.floats(7 * 50).floats(7 * 50).integers({50, 7, 45}).constants({2, block});
    expectExactBytes(call.over(4));
    EXPECT_NEAR(count(call).useful[Pipe::Special].expected, (block < 45 ? 2 : 1) * 7 * 45, 30);
  }
}

TEST(WorkCounts, FlattenedIndicesAndTriangularMasks) {
  TestCall call = TestCall::ofSource(R"(
def transpose_lower(out, x, n):
    i = tl.program_id(0) * 64 + tl.arange(0, 64)
    row, col = i // n, i % n
    keep = (i < n * n) & (col <= row)
    tl.store(out + col * n + row, tl.load(x + i, mask=keep), mask=keep | (i == 1)))");
  expectExactBytes(call.floats(169).floats(169).integers({13}).over(3));
}

TEST(WorkCounts, PersistentLoopsAndEarlyReturns) {
  TestCall call = TestCall::ofSource(R"(
def persistent(out, x, n):
    if tl.program_id(0) == 2:
        return
    for tile in range(tl.program_id(0), tl.cdiv(n, 8), tl.num_programs(0)):
        i = tile * 8 + tl.arange(0, 8)
        tl.atomic_add(out + i // 2, tl.load(x + (n - 1 - i), mask=i < n), mask=i < n))");
  expectExactBytes(call.floats(100).floats(197).integers({197}).over(5));
}

TEST(WorkCounts, LoopsThatCountDownOrUseWhile) {
  TestCall call = TestCall::ofSource(R"(
def loops(out, x, n):
    start = tl.program_id(0)
    while start < n:
        tl.store(out + start, tl.load(x))
        start += 3
        x += 2
    for i in range(n, 0, -4):
        tl.store(out + i, tl.load(x + i)))");
  expectExactBytes(call.floats(40).floats(90).integers({31}).over(2));
}

TEST(WorkCounts, OneBufferPassedTwiceCountsOnce) {
  TestCall call = TestCall::ofFile("kernels/axpy.py");
  call.floats(100).floats(100).sameBufferAgain().real(2).integers({100}).constants({64});
  expectExactBytes(call.over(2));
}

TEST(WorkCounts, GatheredRowsGiveARangeWithinTheirBuffer) {
  TestCall call = TestCall::ofSource(R"(
def embed(out, table, ids):
    row = tl.program_id(0)
    i = tl.arange(0, 16)
    tl.store(out + row * 16 + i, tl.load(table + tl.load(ids + row) * 16 + i)))");
  call.floats(6 * 16).floats(4 * 16).indices({3, 3, 0, 3, 0, 3}).over(6);
  WorkCounts counts = expectEnclosedBytes(call);
  EXPECT_TRUE(counts.loadedBytes.isExact());
  EXPECT_EQ(counts.uniqueBytes.high, 4 * (6 * 16 + 4 * 16 + 6));
  EXPECT_THAT(counts.assumptions,
              ElementsAre(HasSubstr("kernel.py:7: the address depends on data")));
  expectExactBytes(call);
}

TEST(WorkCounts, LoadedBoundsGiveARange) {
  TestCall call = TestCall::ofSource(R"(
def segment_sum(out, x, edges):
    begin, end = tl.load(edges + tl.program_id(0)), tl.load(edges + tl.program_id(0) + 1)
    total = tl.zeros((8,), tl.float32)
    for start in range(begin, end, 8):
        i = start + tl.arange(0, 8)
        total += tl.load(x + i, mask=i < end, other=0.0)
    tl.store(out + tl.program_id(0), tl.sum(total)))");
  WorkCounts counts =
      expectEnclosedBytes(call.floats(2).floats(5000).indices({0, 0, 5000}).over(2));
  EXPECT_EQ(counts.loadedBytes.low, 16);
  EXPECT_EQ(counts.loadedBytes.expected, 16 + 2 * 4 * Slicer::kAssumedLoopExtent);
  EXPECT_THAT(counts.assumptions,
              testing::Contains(HasSubstr("number of iterations depends on data")));
  EXPECT_TRUE(counts.getRange());
  expectExactBytes(call);
}

std::vector<int32_t> draw(std::mt19937 &random, size_t count, int low, int high) {
  std::vector<int32_t> values(count);
  for (int32_t &value : values)
    value = low + static_cast<int>(random() % (high - low + 1));
  return values;
}

TEST(WorkCounts, FollowsIndexArraysThroughAnyArithmetic) {
  std::mt19937 random(1);
  // `a` is one index for each program, `b` one for each element, and `c` is masked.
  for (auto [position, mask] : std::initializer_list<std::pair<const char *, const char *>>{
           {"a + i", "i < a"},
           {"(a + i) // 3", "(a + i) % 5 != 0"},
           {"(a + 8 * k + i) % 16 * 7", "b > a"},
           {"a * i", "(b & 3) < k"},
           {"b * b + k", "(b >> k) < i"},
           {"tl.minimum(a, i) + tl.maximum(b, 9)", "(b - 20) // 3 < k - 2"},
           {"tl.where(b < 9, b, a + i)", "i % (a + 1) == 0"},
           {"tl.load(second + b + k) * 8 + i", "c >= 0"},
           {"(c + 1) ^ (1 << (a % 4))", "p * 3 + i < b"},
           {"tl.max(b) + i", "i < tl.sum(tl.where(c > 9, 1, 0))"}}) {
    SCOPED_TRACE(position);
    TestCall call = TestCall::ofSource(llvm::formatv(R"(
def mixed(out, x, first, second):
    p, i = tl.program_id(0), tl.arange(0, 8)
    a, b = tl.load(first + p), tl.load(second + p * 8 + i)
    for k in range(a % 4 + tl.program_id(1)):
        c = tl.load(second + p * 8 + i + 90, mask=p * 8 + i < 14, other=-1)
        tl.store(out + p * 8 + i, tl.load(x + ({0}), mask={1}, other=0.0) + (a + b + c)))",
                                                     position, mask)
                                           .str());
    call.floats(104).floats(2000).indices(draw(random, 13, 0, 30));
    expectExactBytes(call.indices(draw(random, 104, 0, 40)).over(13, 2));
  }
}

template <typename Integer>
void expectExactSegments(ElementType type) {
  SCOPED_TRACE(toString(type).str());
  TestCall call = TestCall::ofSource(R"(
def gather(out, x, edges, ids):
    begin, end = tl.load(edges + tl.program_id(0)), tl.load(edges + tl.program_id(0) + 1)
    for start in range(begin, end, 8):
        i = start + tl.arange(0, 8)
        at = tl.load(ids + i // 4, mask=i < end, other=0)
        tl.store(out + i, tl.load(x + at * 4 + i % 4, mask=i < end), mask=i < end))");
  call.floats(40).floats(40).data<Integer>(type, {0, 3, 3, 21, 38});
  expectExactBytes(call.data<Integer>(type, {9, 2, 2, 0, 7, 1, 4, 9, 5, 3}).over(4));
}

TEST(WorkCounts, FollowsIndicesOfEveryType) {
  expectExactSegments<uint8_t>(ElementType::U8);
  expectExactSegments<int16_t>(ElementType::I16);
  expectExactSegments<int32_t>(ElementType::I32);
  expectExactSegments<uint32_t>(ElementType::U32);
  expectExactSegments<int64_t>(ElementType::I64);
  expectExactSegments<uint64_t>(ElementType::U64);
}

TEST(WorkCounts, FollowsABinarySearch) {
  TestCall call = TestCall::ofSource(R"(
def tiles(out, x, first_tiles, lengths, n):
    low, high = 0, n
    while low + 1 < high:
        middle = (low + high) // 2
        if tl.load(first_tiles + middle) <= tl.program_id(0):
            low = middle
        else:
            high = middle
    i = (tl.program_id(0) - tl.load(first_tiles + low)) * 8 + tl.arange(0, 8)
    inside = i < tl.load(lengths + low)
    tl.store(out + low * 64 + i, tl.load(x + i, mask=inside), mask=inside))");
  call.floats(5 * 64).floats(64).indices({0, 3, 4, 11, 13}).indices({17, 8, 50, 9, 1});
  expectExactBytes(call.integers({5}).over(14));
}

TEST(WorkCounts, FollowsScansOfIndices) {
  for (const char *ends : {"tl.cumsum(tiles, 0)", "14 - tl.cumsum(tiles, 0, True) + tiles"}) {
    SCOPED_TRACE(ends);
    TestCall call = TestCall::ofSource(llvm::formatv(R"(
def tiles(out, x, lengths):
    e, p = tl.arange(0, 64), tl.program_id(0)
    tiles = tl.cdiv(tl.load(lengths + e, mask=e < 5, other=0), 8)
    ends = {0}
    group = tl.sum(tl.where(ends <= p, 1, 0))
    if group < 5:
        i = (p - tl.sum(tl.where(e < group, tiles, 0))) * 8 + tl.arange(0, 8)
        inside = i < tl.load(lengths + group)
        tl.store(out + group * 64 + i, tl.load(x + i, mask=inside), mask=inside)
    tl.store(out + e, 0.0, mask=ends == p))",
                                                     ends)
                                           .str());
    expectExactBytes(call.floats(320).floats(64).indices({17, 8, 50, 0, 20}).over(16));
  }
}

TEST(WorkCounts, GivesARangeWhereNestedLoopsAreTooLongToUnroll) {
  auto countNest = [](int size) {
    TestCall call = TestCall::ofSource(R"(
def nest(out, flags, n):
    total = 0
    for a in range(n):
        for b in range(n):
            total += tl.load(flags + (tl.program_id(0) * n + a) * n + b)
    tl.store(out + tl.arange(0, 1024), 1.0, mask=tl.arange(0, 1024) < total))");
    std::vector<int32_t> flags(2 * size * size);
    flags[3] = flags[4] = flags.back() = 1;
    IndexArrays arrays = TestCall::readHostMemory();
    return count(call.floats(1024).indices(flags).integers({size}).over(2), &arrays).storedBytes;
  };
  EXPECT_THAT(countNest(20), isExactly(4 * 3));
  EXPECT_THAT(countNest(250), encloses(4 * 3));
}

TEST(WorkCounts, CopiesOfALongTableOnlyWhatALaunchReads) {
  TestCall call = TestCall::ofSource(R"(
def gather(out, x, table):
    i = tl.arange(0, 1024)
    slots = tl.load(table + tl.program_id(0) * 100000000 + 4000 + i)
    tl.store(out + i, tl.load(x + slots)))");
  call.floats(1024).floats(4096).imaginary(ElementType::I32, 300000000).over(3);
  uint64_t copied = 0;
  IndexArrays arrays([&](ByteRange span, std::byte *copy) {
    copied += span.size();
    for (uint64_t at = 0; at < span.size(); at += 4) {
      int32_t slot = (span.begin + at) / 4 % 7;
      std::memcpy(copy + at, &slot, 4);
    }
    return true;
  });
  EXPECT_THAT(count(call, &arrays).uniqueBytes, isExactly(4 * (1024 + 7 + 3 * 1024)));
  EXPECT_LT(copied, 1 << 20);
}

TEST(WorkCounts, FollowsATableOfPointers) {
  TestCall call = TestCall::ofSource(R"(
def grouped(targets, sources, sizes, n, PROGRAMS: tl.constexpr):
    tile, done = tl.program_id(0), 0
    for group in range(n):
        size = tl.load(sizes + group)
        tiles = tl.cdiv(size, 8)
        while tile >= done and tile < done + tiles:
            source = tl.load(sources + group).to(tl.pointer_type(tl.float32))
            target = tl.load(targets + group).to(tl.pointer_type(tl.float32))
            i = (tile - done) * 8 + tl.arange(0, 8)
            tl.store(target + i, tl.load(source + i, mask=i < size), mask=i < size)
            tile += PROGRAMS
        done += tiles)");
  std::vector<float> memory(8000);
  auto at = [&](size_t i) { return reinterpret_cast<int64_t>(&memory[i]); };
  call.data<int64_t>(ElementType::I64, {at(0), at(1000), at(2000), at(3000)});
  call.data<int64_t>(ElementType::I64, {at(5000), at(5000), at(6000), at(7000)});
  call.indices({900, 5, 0, 77}).integers({4}).constants({3}).over(3);
  IndexArrays arrays = TestCall::readHostMemory();
  WorkCounts counts = count(call, &arrays);
  EXPECT_THAT(counts.storedBytes, isExactly(4 * (900 + 5 + 77)));
  // The first two groups share their source, and the third one's pointers are never loaded.
  EXPECT_THAT(counts.uniqueBytes, isExactly(4 * (982 + 977) + 4 * 4 + 2 * 3 * 8));
}

TEST(WorkCounts, AssumesWhatTheArraysCannotTell) {
  auto countFill = [](llvm::StringRef before, llvm::StringRef length) {
    TestCall call = TestCall::ofSource(llvm::formatv(R"(
def fill(out, lengths):
    p, i = tl.program_id(0), tl.arange(0, 8)
    {0}
    tl.store(out + p * 8 + i, 1.0, mask=i < tl.load(lengths + {1})))",
                                                     before, length)
                                           .str());
    IndexArrays arrays = TestCall::readHostMemory();
    return count(call.floats(24).indices({1, 2, 3}).over(3), &arrays);
  };
  EXPECT_THAT(countFill("pass", "p").storedBytes, isExactly(4 * 6));
  EXPECT_THAT(countFill("pass", "p").assumptions, ElementsAre());
  for (const WorkCounts &counts :
       {countFill("tl.store(lengths + p, 8)", "p"), countFill("pass", "p + 1")}) {
    EXPECT_THAT(counts.assumptions, ElementsAre(HasSubstr("the mask depends on data")));
    EXPECT_THAT(counts.storedBytes, encloses(4 * 24));
  }
}

TEST(WorkCounts, ReadsOnlyIndexArraysAndTrustsThemForNoReach) {
  TestCall call = TestCall::ofSource(R"(
def scatter(out, values, ids):
    i = tl.arange(0, 2)
    tl.store(out + tl.load(ids + i), tl.load(values + i)))");
  call.indices({0, 0}).indices({5, 6}).indices({0, 0}).over(1);
  std::vector<uint64_t> copied;
  IndexArrays arrays([&](ByteRange span, std::byte *copy) {
    copied.push_back(span.begin);
    std::memset(copy, 0, span.size());
    return true;
  });
  count(call, &arrays);
  WorkCounts counts = count(call, &arrays);
  EXPECT_THAT(copied, ElementsAre(call.launch().arguments[2].begin));
  EXPECT_FALSE(counts.staysInBuffers);
  EXPECT_FALSE(counts.reaches[0].written.isKnown);
}

TEST(WorkCounts, HashedAddressesGiveARange) {
  TestCall call = TestCall::ofSource(R"(
def scatter(out, x):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    hashed = (i * 1103515245 + 12345) ^ (i >> 3)
    tl.store(out + (hashed & 1023), tl.load(x + i), mask=hashed > 0))");
  WorkCounts counts = expectEnclosedBytes(call.floats(1024).floats(4096).over(16));
  EXPECT_NEAR(counts.storedBytes.expected, 2 * 4096, 600);
}

TEST(WorkCounts, RowsThatWrapAreUsefulOnlyWhereAnAtomicTakesThem) {
  TestCall call = TestCall::ofSource(R"(
def split_k(c, a, b, M, K):
    rows = tl.program_id(0) * 16 + tl.arange(0, 16)[:, None]
    i = tl.arange(0, 16)
    acc = tl.zeros((16, 16), tl.float32)
    for k in range(tl.program_id(1) * 16, K, 32):
        lhs = tl.load(a + rows % M * K + k + i[None, :])
        acc += tl.dot(lhs, tl.load(b + (k + i[:, None]) * 16 + i[None, :]))
    tl.atomic_add(c + rows * 16 + i[None, :], acc, mask=rows < M))");
  call.floats(20 * 16).floats(20 * 64).floats(64 * 16).integers({20, 64}).over(2, 2);
  EXPECT_THAT(count(call).useful[Pipe::TensorTF32], isExactly(2 * 20 * 16 * 64));
}

TEST(WorkCounts, KnowsWhetherAccessesStayInTheirBuffers) {
  auto stays = [](llvm::StringRef position, size_t size) {
    TestCall call = TestCall::ofSource(("def fill(out, ids, n):\n"
                                        "    i = tl.program_id(0) * 8 + tl.arange(0, 8)\n"
                                        "    tl.store(out + " +
                                        position + ", 1.0, mask=i < n)")
                                           .str());
    return count(call.floats(size).indices({0}).integers({20}).over(3)).staysInBuffers;
  };
  EXPECT_TRUE(stays("i", 20));
  EXPECT_TRUE(stays("19 - i", 20));
  EXPECT_FALSE(stays("i", 19));
  EXPECT_FALSE(stays("18 - i", 20));
  EXPECT_FALSE(stays("i + tl.load(ids)", 1000));
}

TEST(WorkCounts, AnEmptyGridDoesNothing) {
  WorkCounts counts = count(callMatmul(ElementType::F16, 0, 64, 64, {}));
  EXPECT_EQ(counts.programs, 0);
  EXPECT_EQ(counts.flops(), 0);
  EXPECT_THAT(counts.uniqueBytes, isExactly(0));
}

TEST(WorkCounts, ReachesHoldWhatEachArgumentAccesses) {
  TestCall call = TestCall::ofSource(R"(
def kernel(out, x, rows, n, stride):
    row, i = tl.program_id(0), tl.arange(0, 64)
    tl.store(out + row * stride + i, tl.load(x + tl.load(rows + row) + i), mask=i < n)
)");
  call.floats(100).floats(100).indices({0, 1, 2}).integers({50, 200}).over(3);
  std::vector<ArgumentReach> reaches = count(call).reaches;
  ASSERT_TRUE(reaches[0].written.isKnown && reaches[2].read.isKnown);
  EXPECT_THAT(measureUnion(reaches[0].written.sets), isExactly(3 * 50 * 4));
  EXPECT_THAT(measureUnion(reaches[2].read.sets), isExactly(3 * 4));
  EXPECT_TRUE(reaches[0].read.sets.empty());
  EXPECT_FALSE(reaches[1].read.isKnown);
}

} // namespace
} // namespace ridge::autotune
