#pragma once

#include "autotune/search/Comparison.h"

#include <map>
#include <set>

namespace ridge::search {

/// Decides which output is the right one when configurations disagree.
///
/// The reference interpreter shows that a candidate was compiled right, but not that its
/// configuration is: a block too small for its row gives the same wrong result in both. So outputs
/// are also compared with each other, and those that agree form an *answer*. The leading answer is
/// the one whose candidates touch the most data, then the one that most specialisations give, and
/// then the one that takes the most arithmetic, since a mistake more often leaves work out.
class Ballot {
public:
  struct Answer {
    /// How the results store knows it.
    std::string name;
    /// The caller's number for the first candidate that gave it.
    size_t founder = 0;
    /// Nothing if it comes from the store and has not been needed since.
    std::optional<std::vector<Output>> outputs;
    /// How it departs from other answers, by their index.
    std::map<size_t, std::string> differences;
    /// The digests of the specialisations that give it.
    std::set<std::string> voters;
    /// See `RankedCandidate::coverage`.
    double coverage = 0;
    double flops = 0;
  };

  /// Runs a founder again; nothing if that fails.
  using Rerun = llvm::function_ref<std::optional<std::vector<Output>>(size_t founder)>;

  /// The answer that `outputs` agree with, if there is one.
  std::optional<size_t> find(llvm::ArrayRef<Output> outputs, const Tolerance &tolerance,
                             Rerun rerun);
  /// Adds one that agrees with no other, and returns its index.
  size_t add(Answer answer, const Tolerance &tolerance = {});
  std::optional<size_t> findNamed(llvm::StringRef name) const;
  void vote(size_t answer, const std::string &voter, double coverage, double flops);

  bool empty() const { return answers.empty(); }
  const Answer &operator[](size_t index) const { return answers[index]; }

  std::optional<size_t> getLeader() const;
  /// Whether the leader rests on a single vote, or another answer has as many.
  bool isInDoubt() const;
  bool hasVoted(const std::string &voter) const;

private:
  std::vector<Answer> answers;
};

} // namespace ridge::search
