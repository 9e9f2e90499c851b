#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/backends/backend.h"

namespace fusor {

// The offers for a fusion, and for any others that are identical to it.
struct Choice {
  bool CallsLibrary() const { return candidates[0].search != LibrarySearch::kNoLibrary; }

  const Instruction* fusion;
  // In one call of the module, with every trip of a loop.
  double uses = 0;
  // The best estimate first.
  std::vector<Candidate> candidates;
  // For a product: the kernels if the candidates call a library, and otherwise the calls. They are
  // compiled only if a candidate measures slower than they promise to be.
  std::vector<Candidate> rivals;
  // The first of these needs no library.
  std::vector<Candidate> fallbacks;
};

// One of several programs that compute the same thing.
struct Contender {
  // Its one call to a library, if `search` says that it has one.
  proto::Thunk& call();

  std::string description;
  proto::Executable program;
  // These two are as in its Candidate.
  LibrarySearch search = LibrarySearch::kNoLibrary;
  bool needs_trial = false;
  // Its time counts for this many times as much.
  double time_weight = 1;
  // Set if it has been timed, and then it is not timed again.
  std::optional<double> microseconds;
};

// What tuning one step came to.
struct TunedStep {
  proto::Executable program;
  std::optional<double> microseconds;
  // What was decided against the estimates, for people to read.
  std::vector<std::string> remarks;
};

// Makes the compiler's choices. This one goes by estimates, and the autotuner by measurements.
class Tuner {
 public:
  virtual ~Tuner() = default;

  // Leaves the candidates that are worth compiling, at least one for each choice.
  virtual void Narrow(absl::Span<Choice> choices);
  // The one to keep, among one or more with the best estimate first. Unimplemented if their
  // libraries have no kernel for any.
  virtual absl::StatusOr<Contender> Choose(std::vector<Contender> contenders) {
    return std::move(contenders[0]);
  }

  // The key spells out a step and its candidates.
  virtual std::optional<TunedStep> Recall(const std::string& /*key*/) const { return std::nullopt; }
  virtual void Remember(const std::string& /*key*/, const TunedStep&) {}
};

}  // namespace fusor
