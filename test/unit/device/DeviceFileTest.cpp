#include "autotune/device/DeviceFile.h"

#include "autotune/device/Catalogue.h"
#include "lib/core/Error.h"

#include <gmock/gmock.h>

namespace ridge::autotune {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr llvm::StringRef kCpuFile = R"(format = 1
name = "box"
target = "cpu"
units = 8
clock_hz = 3e9

[peak]
fp32 = 1e12

[[memory]]
name = "l1"
capacity = 262144
bandwidth = 1600e9
private = true

[[memory]]
name = "dram"
bandwidth = 50e9
)";

void expectRejected(std::string text, llvm::StringRef from, llvm::StringRef to,
                    const std::string &message) {
  text.replace(text.find(from), from.size(), to);
  EXPECT_THAT([&] { parseDeviceFile(text, "box.toml"); }, ThrowsMessage<Error>(HasSubstr(message)));
}

TEST(DeviceFile, FillsInWhatIsLeftOut) {
  DeviceDescription device = parseDeviceFile(kCpuFile, "box.toml");
  EXPECT_EQ(device.memory.front().unitBandwidth, 200e9);
  EXPECT_EQ(device.dram().unitBandwidth, 50e9);
  EXPECT_EQ(device.resolve(Pipe::TensorBF16), Pipe::F32);
}

TEST(DeviceFile, TakesWhatItLeavesOutFromTheCardThatItIsLike) {
  DeviceDescription device = parseDeviceFile(R"(format = 1
name = "mine"
like = "h100-sxm"
peak = { fp32 = 60e12 }
memory = [{ name = "dram", bandwidth = 3900e9 }]
)",
                                             "mine.toml");
  EXPECT_EQ(device.units, 132);
  EXPECT_EQ(device.product, "");
  EXPECT_EQ(device.resolve(Pipe::TensorF16), Pipe::F32);
  EXPECT_EQ(device.findLevel("l2")->capacity, 50 << 20);
  EXPECT_EQ(device.dram().bandwidth, 3900e9);
}

TEST(DeviceFile, NamesThePlaceAndTheCauseOfEachMistake) {
  std::string cpu = kCpuFile.str();
  expectRejected(cpu, "units", "unit",
                 "box.toml:4:1: error: unknown key 'unit'; did you mean 'units'?\nunit = 8\n^");
  expectRejected(cpu, "bandwidth = 50e9", "bandwith = 50e9", "did you mean 'bandwidth'?");
  expectRejected(cpu, "format = 1", "format = 2", "only device files of format 1");
  expectRejected(cpu, "format = 1", "", "must state 'format = 1'");
  expectRejected(cpu, "units = 8", "units = 0", "4:9: error: 'units' must be a positive integer");
  expectRejected(cpu, "units = 8", "units = 2.5", "'units' must be a positive integer");
  expectRejected(cpu, "units = 8", "units = 99999999999", "'units' must be a positive integer");
  expectRejected(cpu, "units = 8", "units = 8\nheadroom = 0.5", "'headroom' must be at least 1");
  expectRejected(cpu, "\"box\"", "\"\"", "'name' must not be empty");
  expectRejected(cpu, "1e12", "nan", "'fp32' must be a positive number");
  expectRejected(cpu, "fp32 = 1e12", "fp64 = 1e12", "missing key 'fp32'");
  expectRejected(cpu, "\"cpu\"", "\"sm_8\"", "3:10: error: unknown target 'sm_8'");
  expectRejected(cpu, "\"dram\"", "\"l1\"", "two levels named 'l1'");
  expectRejected(cpu, "capacity = 262144", "", "level 'l1' needs a 'capacity'");
  expectRejected(cpu, "[peak]", "[=", "box.toml:7:");
  expectRejected(cpu, "[peak]", "[peak", "box.toml:7:");
  expectRejected(cpu, "\"cpu\"", "\"sm_80\"", "a GPU's levels must be");

  std::string gpu = writeDeviceFile(*findCard("l4"));
  expectRejected(gpu, "[costs]", "[costs]\nlike = \"h100-sx\"", "did you mean 'h100-sxm'?");
  expectRejected(gpu, "\nload_clocks", "\n# ", "missing key 'load_clocks'");
}

TEST(DeviceFile, AnOptionalCostComesFromACardOfTheSameArchitecture) {
  std::string text = writeDeviceFile(*findCard("h200-sxm"));
  text.insert(text.find("miss_clocks"), "# ");
  EXPECT_EQ(parseDeviceFile(text, "card.toml").costs.missClocks,
            findCard("h100-sxm")->costs.missClocks);
}

TEST(DeviceFile, EveryCardSurvivesBeingWritten) {
  for (const std::string &name : getCardNames()) {
    DeviceDescription card = *findCard(name);
    EXPECT_EQ(card.name, name);
    EXPECT_EQ(toJSON(parseDeviceFile(writeDeviceFile(card), name)), toJSON(card)) << name;
  }
}

TEST(DeviceFile, AnyNameSurvivesBeingWritten) {
  DeviceDescription card = *findCard("l4");
  card.product = "a\"b'c\\d\ne\tf\x01\x7f# é";
  EXPECT_EQ(parseDeviceFile(writeDeviceFile(card), "card").product, card.product);
}

// A constant that a fit drives to the edge of what is plausible stands in for a missing term.
TEST(Cards, NoCostSitsAtTheEdgeOfItsRange) {
  for (const std::string &name : getCardNames()) {
    GpuCosts costs = findCard(name)->costs;
    for (const GpuCosts::Constant &constant : GpuCosts::getConstants()) {
      double place =
          std::log(costs.*constant.member / constant.min) / std::log(constant.max / constant.min);
      EXPECT_NEAR(place, 0.5, 0.45) << name << " " << constant.key.str();
    }
  }
}

TEST(Cards, PeaksAreWholeRatesOfTheirSms) {
  for (const std::string &name : getCardNames()) {
    DeviceDescription card = *findCard(name);
    double lanes = card.peak[Pipe::F32] / 2 / card.units / card.clockHz;
    EXPECT_NEAR(lanes, card.target.computeCapability == 80 ? 64 : 128, 1) << name;
  }
}

TEST(Catalogue, FindsCardsAndWhatTheEmulatorStandsFor) {
  EXPECT_EQ(describeDevice("h100-sxm").peak[Pipe::TensorF16], 989.4e12);
  EXPECT_EQ(describeDevice("emu:sm_80").name, "a100-sxm-80gb");
  EXPECT_EQ(describeDevice("emu:sm_90").name, "h100-sxm");
  EXPECT_EQ(describeDevice("autotune/device/cards/a10.toml").units, 72);
  EXPECT_THAT([] { describeDevice("h100-sxn"); },
              ThrowsMessage<Error>(HasSubstr("did you mean 'h100-sxm'?")));
  EXPECT_THAT([] { describeDevice("missing.toml"); },
              ThrowsMessage<Error>(HasSubstr("missing.toml: error: cannot read the device file")));
}

} // namespace
} // namespace ridge::autotune
