// The interpreter on IR that the front end does not make. test/cases covers what it does make.

#include "lib/reference/Interpreter.h"

#include "dialect/ridge/Ops.h"
#include "lib/core/Error.h"
#include "lib/reference/Arithmetic.h"
#include "lib/reference/Numbers.h"

#include "mlir/IR/Builders.h"
#include "mlir/Parser/Parser.h"

#include <gmock/gmock.h>

#include <random>

using namespace mlir;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

namespace ridge::reference {
namespace {

class InterpreterTest : public testing::Test {
protected:
  InterpreterTest() { context.loadDialect<RidgeDialect>(); }

  /// Runs a kernel whose parameters `%in` and `%out` point to the two arrays.
  void run(const std::string &body, AccessObserver observer = nullptr) {
    std::string text =
        "func.func @kernel(%in: !ridge.ptr<i32>, %out: !ridge.ptr<i32>) {\n" + body + "\nreturn }";
    auto module = parseSourceString<ModuleOp>(text, &context, "kernel.mlir");
    ASSERT_TRUE(module);
    auto describe = [](std::vector<int32_t> &array) {
      return Argument::ofBuffer(reinterpret_cast<uint64_t>(array.data()), array.size() * 4);
    };
    runProgram(*module->getOps<func::FuncOp>().begin(), {{}, {describe(in), describe(out)}}, 0,
               observer);
  }

  /// Checks an op against MLIR's own folder on awkward and random operands.
  void compareWithFolder(StringRef name, unsigned arity, Type from, Type to,
                         ArrayRef<NamedAttribute> attributes = {});

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OpBuilder builder{&context};
  std::vector<int32_t> in = {10, 11, 12, 13, 14, 15, 16, 17};
  std::vector<int32_t> out = std::vector<int32_t>(8, -1);
};

TypedAttr makeAttribute(Type type, uint64_t bits) {
  APInt value(type.getIntOrFloatBitWidth(), bits);
  if (auto floating = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat(floating.getFloatSemantics(), value));
  return IntegerAttr::get(type, value);
}

uint64_t drawBits(std::mt19937_64 &random, Type type) {
  unsigned width = type.getIntOrFloatBitWidth();
  uint64_t sign = uint64_t{1} << (width - 1), all = llvm::maskTrailingOnes<uint64_t>(width);
  uint64_t choices[] = {0, 1, 3, all, sign, sign - 1, random(), random(), random() >> 40};
  return choices[random() % std::size(choices)] & all;
}

void InterpreterTest::compareWithFolder(StringRef name, unsigned arity, Type from, Type to,
                                        ArrayRef<NamedAttribute> attributes) {
  Block block;
  for (unsigned i = 0; i < arity; ++i)
    block.addArgument(from, builder.getUnknownLoc());
  builder.setInsertionPointToEnd(&block);
  Operation *op = builder.create(builder.getUnknownLoc(), builder.getStringAttr(name),
                                 block.getArguments(), to, attributes);
  std::mt19937_64 random(1);
  int compared = 0;
  for (int round = 0; round < 200; ++round) {
    SmallVector<Attribute> constants;
    SmallVector<SharedTile> tiles;
    for (unsigned i = 0; i < arity; ++i) {
      uint64_t bits = drawBits(random, from);
      constants.push_back(makeAttribute(from, bits));
      tiles.push_back(std::make_shared<Tile>(Tile{{bits}}));
    }
    TypedAttr actual = makeAttribute(to, evaluateElementwise(op, tiles)[0]);
    SmallVector<OpFoldResult> folded;
    if (failed(op->fold(constants, folded)) || folded.empty() || !isa<Attribute>(folded[0]))
      continue;
    ++compared;
    auto expected = cast<Attribute>(folded[0]);
    auto isNaN = [](Attribute a) {
      return isa<FloatAttr>(a) && cast<FloatAttr>(a).getValue().isNaN();
    };
    EXPECT_TRUE(actual == expected || (isNaN(actual) && isNaN(expected)))
        << llvm::formatv("{0}({1:$[, ]}) gave {2}, not {3}", name,
                         llvm::make_range(constants.begin(), constants.end()), Attribute(actual),
                         expected)
               .str();
  }
  EXPECT_GT(compared, 10) << name.str();
}

TEST_F(InterpreterTest, IntegerOpsAgreeWithTheFolder) {
  for (unsigned width : {8, 32, 64}) {
    Type type = builder.getIntegerType(width);
    for (const char *name :
         {"addi",      "subi",      "muli",       "divsi", "divui", "remsi", "remui",
          "ceildivsi", "ceildivui", "floordivsi", "andi",  "ori",   "xori",  "shli",
          "shrsi",     "shrui",     "maxsi",      "minsi", "maxui", "minui"})
      compareWithFolder(std::string("arith.") + name, 2, type, type);
    for (const char *name : {"math.absi", "math.ctlz", "math.cttz", "math.ctpop"})
      compareWithFolder(name, 1, type, type);
    for (uint64_t i = 0; i <= arith::getMaxEnumValForCmpIPredicate(); ++i)
      compareWithFolder("arith.cmpi", 2, type, builder.getI1Type(),
                        builder.getNamedAttr("predicate", builder.getI64IntegerAttr(i)));
  }
}

TEST_F(InterpreterTest, FloatOpsAgreeWithTheFolder) {
  for (Type type :
       {builder.getF16Type(), builder.getBF16Type(), builder.getF32Type(), builder.getF64Type()}) {
    for (const char *name : {"arith.addf", "arith.subf", "arith.mulf", "arith.divf", "arith.remf",
                             "arith.maximumf", "arith.minimumf", "math.copysign"})
      compareWithFolder(name, 2, type, type);
    for (const char *name : {"arith.negf", "math.absf", "math.floor", "math.ceil"})
      compareWithFolder(name, 1, type, type);
    for (const char *name : {"arith.sitofp", "arith.uitofp"})
      compareWithFolder(name, 1, builder.getI64Type(), type);
    compareWithFolder("arith.fptosi", 1, type, builder.getI32Type());
    for (uint64_t i = 0; i <= arith::getMaxEnumValForCmpFPredicate(); ++i)
      compareWithFolder("arith.cmpf", 2, type, builder.getI1Type(),
                        builder.getNamedAttr("predicate", builder.getI64IntegerAttr(i)));
  }
}

TEST_F(InterpreterTest, EightBitFloatsRoundToEvenAndSaturate) {
  FloatFormat e4m3(Float8E4M3FNType::get(&context)), e5m2(Float8E5M2Type::get(&context));
  auto round = [](const FloatFormat &format, double x) { return format.decode(format.encode(x)); };
  EXPECT_EQ(round(e4m3, 17), 16);
  EXPECT_EQ(round(e4m3, 19), 20);
  EXPECT_EQ(round(e4m3, 1e6), 448);
  EXPECT_EQ(round(e5m2, -INFINITY), -57344);
  EXPECT_TRUE(std::isnan(round(e4m3, NAN)));
}

TEST_F(InterpreterTest, AViewMasksByItsBoundsAndReportsRunsOfBytes) {
  std::vector<std::pair<int64_t, uint64_t>> loads;
  run(R"(
    %s1 = arith.constant 1 : i64
    %s3 = arith.constant 3 : i64
    %s4 = arith.constant 4 : i64
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %c4 = arith.constant 4 : i32
    %ones = arith.constant dense<1> : tensor<2x4xi32>
    %from = ridge.view %in strides [%s3, %s1] from [%c0, %c1] to [%c2, %c3]
        offsets %ones : tensor<2x4xi32> : !ridge.view<tensor<2x4xi32>>
    %x = ridge.load %from else %ones : !ridge.view<tensor<2x4xi32>>
    %to = ridge.view %out strides [%s4, %s1] from [%c0, %c0] to [%c2, %c4]
        : !ridge.view<tensor<2x4xi32>>
    ridge.store %to, %x : !ridge.view<tensor<2x4xi32>>)",
      [&](const MemoryAccess &access) {
        if (access.kind == MemoryAccess::Kind::Load)
          loads.emplace_back(access.address - reinterpret_cast<uint64_t>(in.data()), access.bytes);
      });
  EXPECT_THAT(out, ElementsAre(1, 12, 13, 1, 1, 15, 16, 1));
  EXPECT_THAT(loads, ElementsAre(std::pair(8, 8), std::pair(20, 8)));
}

TEST_F(InterpreterTest, AnAccessThatLandsInAnotherArgumentFaults) {
  int64_t distance = out.data() - in.data();
  auto stray = [&] {
    run(llvm::formatv("%n = arith.constant {0} : i64\n"
                      "%p = ridge.addptr %in, %n : !ridge.ptr<i32>, i64\n"
                      "%x = ridge.load %p : !ridge.ptr<i32>",
                      distance));
  };
  EXPECT_THAT(stray, ThrowsMessage<KernelFault>(testing::AllOf(
                         HasSubstr("kernel.mlir:4:"), HasSubstr("out-of-bounds load"),
                         HasSubstr("spans elements [0, 8)"))));
}

TEST_F(InterpreterTest, ACombinerMayBranch) {
  run(R"(
    %i = ridge.arange : tensor<8xi32>
    %running = ridge.scan %i axis 0 reverse : tensor<8xi32> to tensor<8xi32> {
    ^bb0(%a: i32, %b: i32):
      %odd = arith.trunci %b : i32 to i1
      %latest = scf.if %odd -> i32 { scf.yield %b : i32 } else { scf.yield %a : i32 }
      ridge.yield %latest : i32
    }
    %base = ridge.splat %out : tensor<8x!ridge.ptr<i32>>
    %p = ridge.addptr %base, %i : tensor<8x!ridge.ptr<i32>>, tensor<8xi32>
    ridge.store %p, %running : tensor<8x!ridge.ptr<i32>>)");
  EXPECT_THAT(out, ElementsAre(1, 1, 3, 3, 5, 5, 7, 7));
}

TEST_F(InterpreterTest, RefusesAnOpThatItDoesNotKnow) {
  std::string start = "%x = arith.constant 1.5 : f32\n";
  EXPECT_THAT([&] { run(start + "%s, %c = math.sincos %x : f32"); },
              ThrowsMessage<Error>(HasSubstr("cannot run math.sincos")));
  EXPECT_THAT([&] { run(start + "%h = arith.truncf %x toward_zero : f32 to f16"); },
              ThrowsMessage<Error>(HasSubstr("cannot run arith.truncf")));
}

TEST_F(InterpreterTest, ALoopCounterDoesNotWrapOnItsLastStep) {
  run(R"(
    %from = arith.constant 2147483640 : i32
    %to = arith.constant 2147483647 : i32
    %step = arith.constant 5 : i32
    scf.for %i = %from to %to step %step : i32 {
      ridge.store %out, %i : !ridge.ptr<i32>
    })");
  EXPECT_EQ(out[0], 2147483645);
}

} // namespace
} // namespace ridge::reference
