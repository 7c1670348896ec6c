// The corners of instructions that compilers' PTX seldom reaches, with results from the PTX manual.

#include "test/unit/emulator/Snippet.h"

namespace ridge::emulator {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

struct Example {
  const char *code;
  uint32_t r0;
};

constexpr Example kExamples[] = {
    {"shl.b32 %r0, 1, 32;", 0},
    {"shr.s32 %r0, -8, 100;", 0xFFFFFFFF},
    {"mov.b32 %r1, -8; shr.u32 %r0, %r1, 28;", 15},
    {"div.s32 %r0, -2147483648, -1;", 0x80000000},
    {"rem.s32 %r0, -7, 2;", 0xFFFFFFFF},
    {"add.sat.s32 %r0, 0x7FFFFFFF, 5;", 0x7FFFFFFF},
    {"add.s16x2 %r0, 0x0001FFFF, 0x00010001;", 0x00020000},
    {"sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 2;", 2},
    {"mad.lo.cc.u32 %r1, -1, -1, -1; madc.hi.u32 %r0, -1, -1, 0;", 0xFFFFFFFF},
    {"mul24.hi.u32 %r0, 0xFFFFFF, 0x100;", 0xFFFF},
    {"bfe.s32 %r0, 0xA0, 4, 4;", 0xFFFFFFFA},
    {"bfe.s32 %r0, 0x80000000, 40, 4;", 0xFFFFFFFF},
    {"bfe.u32 %r0, 0xF0000000, 28, 8;", 15},
    {"bfi.b32 %r0, 0xAB, 0x11111111, 28, 8;", 0xB1111111},
    {"bfind.s32 %r0, -5;", 2},
    {"bfind.shiftamt.u32 %r0, 0;", 0xFFFFFFFF},
    {"bmsk.wrap.b32 %r0, 1, 2;", 6},
    {"szext.clamp.s32 %r0, 0x1F, 5;", 0xFFFFFFFF},
    {"lop3.b32 %r0, 0xF0, 0xCC, 0xAA, 0x1A;", 0x1A},
    {"prmt.b32 %r0, 0x00008001, 0, 0x8910;", 0x00FF8001},
    {"prmt.b32.f4e %r0, 0x33221100, 0x77665544, 1;", 0x44332211},
    {"dp2a.hi.s32.u32 %r0, 0xFFFF0002, 0x04030000, 10;", 12},
    {"mov.b32 {%h0, %h1}, 0x12345678; mov.b32 %r0, {%h1, %h0};", 0x56781234},
    {"setp.lo.u32 %p0|%p1, 1, -1; setp.eq.and.s32 %p2, 1, 1, !%p1; selp.b32 %r0, 7, 9, %p2;", 7},
    {"set.ltu.f32.f32 %r0, 0f7FC00000, 1.0;", 0x3F800000},
    {"set.gt.u32.f16x2 %r0, 0x3C000000, 0;", 0xFFFF0000},
    {"slct.b32.f32 %r0, 7, 9, 0f80000000;", 7},
    {"testp.subnormal.f32 %p0, 0f00000001; selp.b32 %r0, 7, 9, %p0;", 7},
    {"min.f32 %r0, 0f00000000, 0f80000000;", 0x80000000},
    {"max.f32 %r0, 0f7FC00000, 2.0;", 0x40000000},
    {"max.NaN.f32 %r0, 0f7FC00000, 2.0;", 0x7FFFFFFF},
    {"add.ftz.f32 %r0, 0f00000001, 0f00000001;", 0},
    {"mul.sat.f32 %r0, 0f7F800000, 0f00000000;", 0},
    {"div.approx.f32 %r0, 0f7F000000, 0f7F000000;", 0},
    {"copysign.f32 %r0, -1.0, 2.0;", 0xC0000000},
    // 1.5 * 87 lies halfway between two bf16 values, and the tiny addend breaks the tie.
    {"fma.rn.bf16x2 %r0, 0x3FC0, 0x42AE, 0x0080;", 0x4303},
    {"cvt.rzi.s32.f32 %r0, 1e20;", 0x7FFFFFFF},
    {"cvt.rzi.u32.f32 %r0, -3.5;", 0},
    {"cvt.rni.s32.f32 %r0, 2.5;", 2},
    {"cvt.rzi.s32.f32 %r0, 0f7FC00000;", 0},
    {"cvt.sat.s8.s32 %r0, -300;", 0xFFFFFF80},
    {"cvt.pack.sat.u8.s32.b32 %r0, 300, -4, 0x1234;", 0x1234FF00},
    {"cvt.s32.s8 %r0, 0x180;", 0xFFFFFF80},
    {"cvt.rna.tf32.f32 %r0, 0f3F801000;", 0x3F802000},
    {"cvt.rn.relu.f16x2.f32 %r0, 1.0, -1.0;", 0x3C000000},
    {"cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -1.0; cvt.u32.u16 %r0, %h0;", 0x7EB8},
    {"st.shared.b8 [%s], 0x80; ld.shared.s8 %r0, [%s];", 0xFFFFFF80},
    {"cvta.shared.u64 %rd0, shared; st.b32 [%rd0+8], 5; ld.shared.b32 %r0, [shared+8];", 5},
    {"atom.global.inc.u32 %r1, [%in+12], 3; ld.global.u32 %r0, [%in+12];", 0},
    {"atom.global.dec.u32 %r1, [%in], 9; ld.global.u32 %r0, [%in];", 9},
    {"T: .branchtargets A, B; mov.b32 %r0, 4; brx.idx 1, T; A: mov.b32 %r0, 3; B:", 4},
    {"mov.b32 %r0, 1; { .reg .b32 %r0; mov.b32 %r0, 2; }", 1},
};

TEST(Instructions, FollowTheManual) {
  for (auto [code, expected] : kExamples) {
    Snippet snippet;
    snippet.run(std::string(code) + "st.global.b32 [%out], %r0;", 1);
    EXPECT_EQ(snippet.out(0), expected) << code;
  }
}

TEST(Instructions, MovmatrixTransposes) {
  Snippet snippet;
  snippet.run(
      "mad.lo.u32 %r0, %t, 0x20002, 0x10000; movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r0;"
      "st.global.b32 [%b], %r1;",
      32);
  for (uint32_t lane = 0; lane < 32; ++lane) {
    uint32_t first = lane % 4 * 16 + lane / 4;
    EXPECT_EQ(snippet.out(lane), first | (first + 8) << 16);
  }
}

TEST(Instructions, ALockIsHandedOnWithinAWarp) {
  Snippet snippet;
  snippet.run(
      R"(SPIN: atom.global.cas.b32 %r0, [%out], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra SPIN;
                 ld.global.u32 %r1, [%out+4]; add.u32 %r1, %r1, 1; st.global.u32 [%out+4], %r1;
                 st.release.gpu.global.u32 [%out], 0;)",
      40, 3);
  EXPECT_EQ(snippet.out(1), 120u);
}

TEST(Decoding, RejectsWhatItCannotRunAndSaysWhere) {
  std::pair<const char *, const char *> examples[] = {
      {"frobnicate.b32 %r0;", "<ptx>:9:1: error: unknown instruction 'frobnicate.b32'"},
      {"ret; add.rz.s32 %r0, 1, 2;", ":9:6: error: in 'add.rz.s32': '.rz' is unknown"},
      {"add.s32 %r0, 1;", "too few operands"},
      {"add.s32 %r0, 1, 2, 3;", "too many operands"},
      {"add.s32 %r0, %r16, 1;", ":9:14: error: '%r16' is not declared"},
      {"add.s32 %r0, %rd0, 1;", "'%rd0' is .b64; expected 32 bits"},
      {"@%r0 ret;", "expected a predicate"},
      {"mov.u32 %tid.x, 1;", "cannot be written"},
      {"bra NOWHERE;", "no label 'NOWHERE'"},
      {"ld.global.v4.b32 {%r0, %r1}, [%in];", "expected 4 elements, found 2"},
      {"ld.global.b32 %r0, [shared];", "another state space"},
      {"mov.b32 %r0, 0x;", "malformed number"},
      {"mov.b32 %r0, 1", ":10:1: error: expected ';', found '}'"},
      {"/* ret;", "never ends"},
  };
  for (auto [code, message] : examples)
    EXPECT_THAT([&] { Snippet().run(code); }, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST(Decoding, SurvivesDamagedText) {
  const std::string original =
      R"(ld.global.v2.b32 {%r0, %r1}, [%in+8]; setp.lt.and.u32 %p0|%p1, %t, 3, !%p2;
      @%p0 bra END; cvt.rn.f16x2.f32 %r2, 1.5, 0f3F800000; st.shared.b32 [%m], %r2;
      { .local .align 4 .b8 x[8]; st.local.b32 [x+4], 1; } shfl.sync.up.b32 %r3, %r2, 1, 0, 8; END:)";
  std::mt19937 random(3);
  int numRejected = 0;
  for (int i = 0; i < 1000; ++i) {
    std::string text = original;
    text.replace(random() % text.size(), random() % 4, original, random() % text.size(),
                 random() % 6);
    try {
      Snippet().run(text, 4);
    } catch (const Error &) {
      ++numRejected;
    }
  }
  EXPECT_GT(numRejected, 500);
}

TEST(Counters, CountTrafficByWidthSectorAndBank) {
  Counters total = Snippet()
                       .run(R"(
      mad.wide.u32 %rd0, %t, 16, %in; ld.global.v4.b32 {%r0, %r1, %r2, %r3}, [%rd0];
      mad.wide.u32 %rd1, %t, 64, %out; st.global.b32 [%rd1], %r0;
      mad.lo.u32 %r4, %t, 8, %s; st.shared.b32 [%r4], %r0; bar.sync 0; ld.shared.b32 %r5, [%s];
      setp.lt.u32 %p0, %t, 5; @%p0 fma.rn.f32 %r6, %r0, %r1, %r2;)",
                            32, 1)
                       .total;
  EXPECT_EQ(total.globalBytesLoadedByWidth[llvm::to_underlying(Width::B16)], 512u);
  EXPECT_EQ(total.globalBytesStoredByWidth[llvm::to_underlying(Width::B4)], 128u);
  EXPECT_EQ(total.sectorsLoaded, 16u);
  EXPECT_EQ(total.sectorsStored, 32u);
  EXPECT_EQ(total.sharedBytesLoaded, 128u);
  // A stride of two words takes two passes, and a broadcast one.
  EXPECT_EQ(total.bankConflicts, 1u);
  EXPECT_EQ(total.flops, 10u);
  EXPECT_EQ(total.instructions, 7u + 10 + 1);
}

TEST(Counters, AreKeptForEachSourceLineOverAllBlocks) {
  Profile profile = Snippet().run(R"(.file 1 "kernel.py"
      .loc 1 7 0
      mov.b32 %r0, 0;
      .loc 1 8 0
      LOOP: ld.global.b32 %r1, [%a]; add.u32 %r0, %r0, 1; setp.lt.u32 %p0, %r0, 3; @%p0 bra LOOP;
      .loc 1 9 0
      ret;)",
                                  64, 5);
  ASSERT_EQ(profile.lines.size(), 4u);
  const LineCounters &loop = profile.lines[2];
  EXPECT_EQ(loop.file + ":" + std::to_string(loop.line), "kernel.py:8");
  EXPECT_EQ(loop.counters.instructions, 5u * 2 * 3 * 4);
  EXPECT_EQ(loop.counters.globalBytesLoaded, 5u * 64 * 3 * 4);
  EXPECT_THAT(formatProfile(profile), testing::ContainsRegex("kernel.py:8 +120 +0 +3,840"));
}

} // namespace
} // namespace ridge::emulator
