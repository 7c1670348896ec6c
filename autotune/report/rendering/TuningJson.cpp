#include "autotune/report/rendering/TuningJson.h"

#include "autotune/report/rendering/Json.h"

namespace ridge::report {

using llvm::json::OStream;
using tuner::Outcome;
using tuner::Status;

void writeConfig(OStream &json, llvm::StringRef key, const tuner::Config &config) {
  json.attributeBegin(key);
  config.writeJson(json);
  json.attributeEnd();
}

static void writePrediction(OStream &json, const Outcome &outcome) {
  tuner::Prediction model = outcome.prediction.value_or(tuner::Prediction{});
  bool isCounted = outcome.prediction.has_value(), hasTimes = model.estimate > 0;
  auto figure = [&](llvm::StringRef key, bool isKnown, double value) {
    json.attribute(key, isKnown ? toJsonNumber(value) : nullptr);
  };
  figure("flops", isCounted, model.flops);
  json.attributeObject("bytes", [&] {
    if (!isCounted)
      json.attribute("dram", nullptr);
    for (const auto &[level, bytes] : model.bytes)
      figure(level, true, bytes);
  });
  figure("intensity", isCounted, model.flops / model.dramBytes());
  figure("bound_s", hasTimes, model.bound);
  json.attribute("bound_limit", hasTimes ? toJsonText(model.boundLimit) : nullptr);
  figure("ceiling_flops", hasTimes, model.ceiling());
  figure("estimate_s", hasTimes, model.estimate);
  figure("roof_s", hasTimes, hasTimes ? model.roofline().seconds : 0);
  json.attribute("limit", hasTimes ? toJsonText(model.limit) : nullptr);
  if (model.registers > 0) {
    json.attribute("shared_bytes", model.sharedBytes);
    json.attribute("registers", model.registers);
    json.attribute("programs_per_sm", model.programsPerSm);
  }
  if (outcome.spillBytes)
    json.attribute("spill_bytes", *outcome.spillBytes);
  if (model.range)
    json.attribute("range", toJsonRange(*model.range));
  if (!model.assumptions.empty())
    json.attribute("assumptions",
                   llvm::json::Array(llvm::map_range(model.assumptions, toJsonText)));
}

static void writeOutcome(OStream &json, const Outcome &outcome) {
  writeConfig(json, "config", outcome.config);
  json.attribute("status", toString(outcome.status));
  json.attribute("reason", toJsonText(outcome.reason));
  if (outcome.original)
    writeConfig(json, "same_as", *outcome.original);
  if (outcome.cut != tuner::Cut::None)
    json.attribute("cut", outcome.cut == tuner::Cut::Proven ? "proven" : "heuristic");
  json.attribute("grid", llvm::json::Array(outcome.grid.size));
  writePrediction(json, outcome);
  json.attribute("time_s", outcome.timing ? toJsonNumber(outcome.timing->median) : nullptr);
  if (outcome.isKept())
    json.attribute("checked", outcome.isChecked);
  if (!outcome.timing)
    return;
  json.attribute("spread", outcome.timing->spread());
  json.attribute("repeats", outcome.timing->repeats);
  json.attribute("tied", outcome.isTied);
  json.attribute("stored", outcome.isStored);
}

static void writeHeading(OStream &json, const tuner::Tuning &tuning) {
  json.attribute("kernel", toJsonText(tuning.kernel));
  json.attribute("device", toJsonText(tuning.device));
  json.attribute("model", toJsonText(tuning.model));
  writeConfig(json, "problem", tuning.problem);
  json.attribute("measured", tuning.isMeasured);
  json.attribute("caches", tuning.hasColdCaches ? "cold" : "warm");
  json.attribute("elapsed_s", tuning.elapsedSeconds);
  json.attribute("warnings", llvm::json::Array(llvm::map_range(tuning.warnings, toJsonText)));
}

std::string toJson(const tuner::Tuning &tuning) {
  return writeJsonDocument([&](OStream &json) {
    writeHeading(json, tuning);
    json.attribute("payback_launches", tuning.paybackLaunches());
    if (tuning.best)
      json.attributeObject("best", [&] { writeOutcome(json, tuning.outcomes[*tuning.best]); });
    else
      json.attribute("best", nullptr);
    json.attributeArray("configs", [&] {
      for (const Outcome &outcome : tuning.outcomes)
        json.object([&] { writeOutcome(json, outcome); });
    });
  });
}

std::string toRunJson(const tuner::Tuning &run) {
  const Outcome &outcome = run.outcomes.front();
  return writeJsonDocument([&](OStream &json) {
    writeHeading(json, run);
    writeOutcome(json, outcome);
    bool isKnown = outcome.isChecked || outcome.status == Status::Wrong;
    json.attribute("correct", isKnown ? llvm::json::Value(outcome.isChecked) : nullptr);
    json.attribute("checked_programs", outcome.interpretedPrograms);
    if (outcome.profile)
      json.attribute("counters", emulator::toJson(*outcome.profile));
  });
}

} // namespace ridge::report
