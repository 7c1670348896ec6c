#include "lib/emulator/Counters.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

namespace ridge::emulator {

static constexpr std::pair<const char *, uint64_t Counters::*> kTotals[] = {
    {"instructions", &Counters::instructions},
    {"thread_instructions", &Counters::threadInstructions},
    {"flops", &Counters::flops},
    {"tensor_flops", &Counters::tensorFlops},
    {"global_bytes_loaded", &Counters::globalBytesLoaded},
    {"global_bytes_stored", &Counters::globalBytesStored},
    {"sectors_loaded", &Counters::sectorsLoaded},
    {"sectors_stored", &Counters::sectorsStored},
    {"shared_bytes_loaded", &Counters::sharedBytesLoaded},
    {"shared_bytes_stored", &Counters::sharedBytesStored},
    {"bank_conflicts", &Counters::bankConflicts},
};
static constexpr std::array<const char *, kNumPipes> kPipeNames = {
    "integer", "float", "double", "special", "tensor", "memory", "shuffle", "control"};
static constexpr std::array<const char *, kNumWidths> kWidthNames = {"1", "2",  "4",
                                                                     "8", "16", "bulk"};

static void addEach(llvm::MutableArrayRef<uint64_t> sums, llvm::ArrayRef<uint64_t> counts) {
  for (auto [sum, count] : llvm::zip_equal(sums, counts))
    sum += count;
}

Counters &Counters::operator+=(const Counters &other) {
  for (auto [name, total] : kTotals)
    this->*total += other.*total;
  addEach(instructionsByPipe, other.instructionsByPipe);
  addEach(globalBytesLoadedByWidth, other.globalBytesLoadedByWidth);
  addEach(globalBytesStoredByWidth, other.globalBytesStoredByWidth);
  return *this;
}

static llvm::json::Object toJson(llvm::ArrayRef<const char *> names,
                                 llvm::ArrayRef<uint64_t> counts) {
  llvm::json::Object object;
  for (auto [name, count] : llvm::zip_equal(names, counts))
    object[name] = count;
  return object;
}

static llvm::json::Object toJson(const Counters &counters) {
  llvm::json::Object object;
  for (auto [name, total] : kTotals)
    object[name] = counters.*total;
  object["instructions_by_pipe"] = toJson(kPipeNames, counters.instructionsByPipe);
  object["global_bytes_loaded_by_width"] = toJson(kWidthNames, counters.globalBytesLoadedByWidth);
  object["global_bytes_stored_by_width"] = toJson(kWidthNames, counters.globalBytesStoredByWidth);
  return object;
}

llvm::json::Object toJson(const Profile &profile) {
  llvm::json::Array lines;
  for (const LineCounters &line : profile.lines) {
    llvm::json::Object entry = toJson(line.counters);
    entry["file"] = llvm::json::isUTF8(line.file) ? line.file : llvm::json::fixUTF8(line.file);
    entry["line"] = line.line;
    lines.push_back(std::move(entry));
  }
  llvm::json::Object object = toJson(profile.total);
  object["lines"] = std::move(lines);
  return object;
}

/// "name: count" for each count that is not zero.
static std::string formatShares(llvm::ArrayRef<const char *> names,
                                llvm::ArrayRef<uint64_t> counts) {
  std::vector<std::string> shares;
  for (auto [name, count] : llvm::zip_equal(names, counts))
    if (count)
      shares.push_back(llvm::formatv("{0}: {1:N}", name, count));
  return shares.empty() ? "none" : llvm::join(shares, "; ");
}

static constexpr const char *kRowFormat = "{0,-28} {1,13:N} {2,15:N} {3,13:N} {4,13:N} {5,11:N} "
                                          "{6,13:N} {7,10:N}\n";

static std::string formatRow(llvm::StringRef label, const Counters &counters) {
  return llvm::formatv(
      kRowFormat, label, counters.instructions, counters.flops, counters.globalBytesLoaded,
      counters.globalBytesStored, counters.sectorsLoaded + counters.sectorsStored,
      counters.sharedBytesLoaded + counters.sharedBytesStored, counters.bankConflicts);
}

std::string formatProfile(const Profile &profile) {
  std::string text = llvm::formatv("{0,-28} {1,13} {2,15} {3,13} {4,13} {5,11} {6,13} {7,10}\n",
                                   "line", "instructions", "FLOPs", "global read", "global write",
                                   "sectors", "shared bytes", "conflicts");
  for (const LineCounters &line : profile.lines) {
    std::string place = llvm::formatv("{0}:{1}", llvm::sys::path::filename(line.file), line.line);
    text += formatRow(line.line ? place : "(no line)", line.counters);
  }
  const Counters &total = profile.total;
  return text + formatRow("total", total) + "\ninstructions by pipe     " +
         formatShares(kPipeNames, total.instructionsByPipe) + "\nbytes read by width      " +
         formatShares(kWidthNames, total.globalBytesLoadedByWidth) + "\nbytes written by width   " +
         formatShares(kWidthNames, total.globalBytesStoredByWidth) + "\n";
}

} // namespace ridge::emulator
