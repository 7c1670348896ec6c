#include "autotune/search/Ballot.h"

namespace ridge::search {

/// Only so many answers keep their outputs, since each holds a copy of the buffers.
static constexpr size_t kMaxAnswersKept = 6;

std::optional<size_t> Ballot::find(llvm::ArrayRef<Output> outputs, const Tolerance &tolerance,
                                   Rerun rerun) {
  for (size_t index = 0; index < std::min(answers.size(), kMaxAnswersKept); ++index) {
    Answer &answer = answers[index];
    if (!answer.outputs)
      answer.outputs = rerun(answer.founder);
    if (answer.outputs &&
        findDifference(outputs, *answer.outputs, Extent::Everything, tolerance).empty())
      return index;
  }
  return std::nullopt;
}

size_t Ballot::add(Answer answer, const Tolerance &tolerance) {
  for (auto [index, other] : llvm::enumerate(answers)) {
    if (!other.outputs)
      continue;
    answer.differences[index] =
        findDifference(*answer.outputs, *other.outputs, Extent::Everything, tolerance);
    other.differences[answers.size()] =
        findDifference(*other.outputs, *answer.outputs, Extent::Everything, tolerance);
  }
  if (answers.size() >= kMaxAnswersKept)
    answer.outputs.reset();
  answers.push_back(std::move(answer));
  return answers.size() - 1;
}

std::optional<size_t> Ballot::findNamed(llvm::StringRef name) const {
  auto found = llvm::find_if(answers, [&](const Answer &answer) { return answer.name == name; });
  return found == answers.end() ? std::nullopt : std::optional<size_t>(found - answers.begin());
}

void Ballot::vote(size_t answer, const std::string &voter, double coverage, double flops) {
  answers[answer].voters.insert(voter);
  answers[answer].coverage = std::max(answers[answer].coverage, coverage);
  answers[answer].flops = std::max(answers[answer].flops, flops);
}

std::optional<size_t> Ballot::getLeader() const {
  auto leader = llvm::max_element(answers, [](const Answer &a, const Answer &b) {
    if (a.coverage > 0 && b.coverage > 0 && a.coverage != b.coverage)
      return a.coverage < b.coverage;
    return std::pair(a.voters.size(), a.flops) < std::pair(b.voters.size(), b.flops);
  });
  return leader == answers.end() ? std::nullopt : std::optional<size_t>(leader - answers.begin());
}

bool Ballot::isInDoubt() const {
  if (answers.empty())
    return false;
  size_t votes = answers[*getLeader()].voters.size();
  return votes == 1 ||
         llvm::count_if(answers, [&](auto &answer) { return answer.voters.size() == votes; }) > 1;
}

bool Ballot::hasVoted(const std::string &voter) const {
  return llvm::any_of(answers, [&](const Answer &answer) { return answer.voters.contains(voter); });
}

} // namespace ridge::search
