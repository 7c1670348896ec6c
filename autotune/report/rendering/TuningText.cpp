#include "autotune/report/rendering/TuningText.h"

#include "autotune/report/Units.h"
#include "autotune/report/analysis/Verdict.h"
#include "autotune/report/rendering/TextTable.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace ridge::report {

using llvm::formatv;
using tuner::Cut;
using tuner::Outcome;
using tuner::Status;
using tuner::Tuning;

static constexpr size_t kMaxShortlistRows = 20;

/// The first line of a reason, which for a diagnostic leaves out the source.
static std::string summarise(llvm::StringRef reason) { return reason.split('\n').first.str(); }

static std::string formatHeading(const Tuning &tuning) {
  std::string text = formatv("{0} on {1} ({2})", tuning.kernel, tuning.device, tuning.model);
  return text + (tuning.problem.empty() ? "" : ", " + tuning.problem.str()) + "\n";
}

static std::string describeStanding(const Tuning &tuning, const Outcome &outcome, Detail detail) {
  std::vector<std::string> words;
  if (detail == Detail::EveryConfiguration)
    words.push_back(toString(outcome.status).str());
  if (outcome.cut != Cut::None)
    words.emplace_back(outcome.cut == Cut::Proven ? "proven" : "heuristic");
  if (tuning.best && &outcome == &tuning.outcomes[*tuning.best])
    words.emplace_back("best");
  if (outcome.isTied)
    words.emplace_back("tied");
  if (outcome.isStored)
    words.emplace_back("stored");
  return llvm::join(words, ", ") + (outcome.reason.empty() ? "" : ": " + summarise(outcome.reason));
}

static std::string formatIntensity(const Outcome &outcome, size_t level) {
  const auto &model = outcome.prediction;
  return model && model->estimate > 0 ? formatNumber(model->flops / model->bytes[level].second)
                                      : "";
}

/// Adds a column for each level at which the intensities differ, or else for DRAM, and returns
/// their indices.
static std::vector<size_t> addIntensityColumns(std::vector<std::string> &titles,
                                               llvm::ArrayRef<const Outcome *> outcomes) {
  auto modelled = llvm::filter_to_vector(
      outcomes, [](const Outcome *outcome) { return !formatIntensity(*outcome, 0).empty(); });
  if (modelled.empty())
    return {};
  const auto &bytes = modelled.front()->prediction->bytes;
  std::vector<size_t> levels;
  for (size_t level = 0; level < bytes.size(); ++level)
    if (!llvm::all_equal(llvm::map_to_vector(
            modelled, [&](const Outcome *outcome) { return formatIntensity(*outcome, level); })))
      levels.push_back(level);
  if (levels.empty())
    levels.push_back(0);
  for (size_t level : levels)
    titles.push_back((level == levels.front() ? "FLOP/B at " : "") + bytes[level].first);
  return levels;
}

static std::string formatOutcomes(const Tuning &tuning, llvm::ArrayRef<const Outcome *> outcomes,
                                  Detail detail) {
  tuner::Config knobs;
  for (const Outcome *outcome : outcomes)
    knobs.update(outcome->config);

  std::vector<std::string> titles = knobs.names();
  llvm::append_values(titles, tuning.isMeasured ? "time" : "", tuning.isMeasured ? "spread" : "",
                      "estimate", "<limit", "bound", "ceiling", "<set by");
  std::vector<size_t> levels = addIntensityColumns(titles, outcomes);
  titles.emplace_back("<");
  TextTable table(titles);

  for (const Outcome *outcome : outcomes) {
    std::vector<std::string> row;
    for (const std::string &name : knobs.names())
      row.push_back(outcome->config.find(name) ? tuner::spell(*outcome->config.find(name)) : "-");
    row.push_back(outcome->timing ? formatSeconds(outcome->timing->median) : "");
    row.push_back(outcome->timing ? formatPercent(outcome->timing->spread()) : "");
    if (const auto &model = outcome->prediction; model && model->estimate > 0)
      llvm::append_values(row, formatSeconds(model->estimate), model->limit,
                          formatSeconds(model->bound), formatQuantity(model->ceiling(), "FLOP/s"),
                          model->boundLimit);
    else
      row.resize(row.size() + 5);
    for (size_t level : levels)
      row.push_back(formatIntensity(*outcome, level));
    row.push_back(describeStanding(tuning, *outcome, detail));
    table.addRow(row);
  }
  return table.render("  ");
}

static std::string formatFates(const Tuning &tuning) {
  auto example = [&](Status status) {
    auto found = llvm::find_if(tuning.outcomes, [&](auto &o) { return o.status == status; });
    return found == tuning.outcomes.end() ? "" : "such as: " + summarise(found->reason);
  };
  bool isChecked = llvm::any_of(tuning.outcomes, std::mem_fn(&Outcome::isChecked));

  TextTable table({"", "<", "<"});
  auto add = [&](size_t count, const char *fate, const std::string &why) {
    if (count > 0)
      table.addRow({std::to_string(count), fate, why});
  };
  add(tuning.count(Status::Timed), "timed",
      formatv("{0}medians, with {1} caches", isChecked ? "outputs checked; " : "",
              tuning.hasColdCaches ? "cold" : "warm"));
  add(tuning.count(Status::Kept), "kept",
      isChecked ? "run and checked, but ranked by estimate"
                : formatv("the best estimates, for {0} caches; none was run",
                          tuning.hasColdCaches ? "cold" : "warm")
                      .str());
  add(tuning.count(Cut::Proven), "pruned (proven)", "the bound exceeds the best time");
  add(tuning.count(Cut::Heuristic), "pruned (heuristic)", "the budget went to more promising ones");
  add(tuning.count(Status::Duplicate), "duplicate", "the same code as another");
  add(tuning.count(Status::Invalid), "invalid", example(Status::Invalid));
  add(tuning.count(Status::Wrong), "wrong", example(Status::Wrong));
  return formatCount(static_cast<int64_t>(tuning.outcomes.size()), "configuration") + ":\n" +
         table.render("  ");
}

static std::string formatShareOfRoof(const tuner::Prediction &model, double seconds) {
  autotune::RooflinePoint roof = model.roofline();
  std::string text =
      formatv("  {0} of the roof, which at {1} FLOP/B is {2}",
              formatPercent(roof.seconds / seconds), formatNumber(roof.intensity),
              roof.isComputeBound ? "the peak rate, " + formatQuantity(roof.peakFlops, "FLOP/s")
                                  : "DRAM's " + formatQuantity(model.peakBandwidth, "B/s"));
  return text +
         (!roof.isComputeBound && roof.seconds > seconds ? " (caches serve a part of it)\n" : "\n");
}

/// "6.10 ms measured (spread 1.2%): 352 GFLOP/s, 2.06 GB/s; 76% of the roof, which is ..."
static std::string formatSpeed(const Outcome &outcome) {
  const tuner::Prediction &model = *outcome.prediction;
  if (outcome.grid.numPrograms() == 0)
    return "  no work: the grid is empty\n";
  double seconds = outcome.timing ? outcome.timing->median : model.estimate;
  std::string text =
      formatv("  {0} {1}: {2}, {3}\n", formatSeconds(seconds),
              outcome.timing ? "measured (spread " + formatPercent(outcome.timing->spread()) + ")"
                             : "predicted, not measured",
              formatQuantity(model.flops / seconds, "FLOP/s"),
              formatQuantity(model.dramBytes() / seconds, "B/s"));

  text += model.range ? "  no verdict: by values that could not be followed, it does " +
                            describeRange(*model.range) + "\n"
                      : formatShareOfRoof(model, seconds);
  for (const std::string &assumption : model.assumptions)
    text += "  assumed: " + summarise(assumption) + "\n";
  return text;
}

static std::string formatWinner(const Tuning &tuning) {
  const Outcome &winner = tuning.outcomes[*tuning.best];
  std::string text = formatv("Best{0}: {1}\n{2}", tuning.isMeasured ? "" : " (predicted)",
                             winner.config.empty() ? "the only configuration" : winner.config.str(),
                             formatSpeed(winner));
  text += "Tuning took " + formatSeconds(tuning.elapsedSeconds);
  if (std::optional<int64_t> launches = tuning.paybackLaunches())
    text += formatv(", which the lead over the median timed configuration repays in {0}",
                    formatCount(*launches, "launch", "launches"));
  return text + ".\n";
}

std::string formatTuning(const Tuning &tuning, Detail detail) {
  std::vector<const Outcome *> rows = tuning.getShortlist();
  size_t numHidden = rows.size() - std::min(rows.size(), kMaxShortlistRows);
  rows.resize(rows.size() - numHidden);
  if (detail == Detail::EveryConfiguration) {
    auto all = llvm::make_pointer_range(tuning.outcomes);
    rows.assign(all.begin(), all.end());
    numHidden = 0;
  }

  std::string text = formatHeading(tuning) + "\n";
  if (!rows.empty())
    text += formatOutcomes(tuning, rows, detail);
  if (numHidden > 0)
    text += formatv("  ... and {0} more, which --explain shows\n", numHidden);
  text += (rows.empty() ? "" : "\n") + formatFates(tuning);
  return tuning.best ? text + "\n" + formatWinner(tuning) : text;
}

std::string formatRun(const Tuning &run) {
  const Outcome &outcome = run.outcomes.front();
  const tuner::Prediction &model = *outcome.prediction;
  std::string text = formatHeading(run);
  if (!outcome.config.empty())
    text += "  " + outcome.config.str() + "\n";

  int64_t total = outcome.grid.numPrograms();
  if (outcome.isChecked)
    text += formatv("  correct: it agrees with the reference interpreter on {0} of {1}\n",
                    outcome.interpretedPrograms, formatCount(total, "program"));
  else
    text += "  not checked\n";
  text += formatSpeed(outcome);
  text += formatv("  {0}; bound {1}, estimate {2}, limited by {3}\n",
                  formatQuantity(model.flops, "FLOP"), formatSeconds(model.bound),
                  formatSeconds(model.estimate), model.limit);
  std::vector<std::string> traffic;
  for (const auto &[level, bytes] : model.bytes)
    traffic.push_back(level + " " + formatQuantity(bytes, "B"));
  text += "  modelled traffic: " + llvm::join(traffic, ", ") + "\n";
  return outcome.profile ? text + "\n" + emulator::formatProfile(*outcome.profile) : text;
}

} // namespace ridge::report
