#pragma once

#include <string>
#include <vector>

#include "compiler/backends/generated/kernel_compiler.h"

namespace fusor {

// One kernel, which may serve several identical fusions.
struct KernelChoice {
  const Instruction* fusion;
  int uses = 0;
  // The best estimate first.
  std::vector<Candidate> candidates;
};

// One of several programs that compute the same thing.
struct Rival {
  std::string description;
  proto::Executable program;
  // Multiplies its time.
  double handicap = 1;
};

struct TimedCall {
  proto::Thunk call;
  // Infinite if it was not timed, or did not run.
  double microseconds;
};

// Makes the compiler's choices. This one goes by estimates, and the autotuner by measurements.
class Tuner {
 public:
  virtual ~Tuner() = default;

  // Leaves the candidates that are worth compiling, at least one for each kernel.
  virtual void Narrow(absl::Span<KernelChoice> choices);
  // The position of the one to keep, among two or more with the best estimate first.
  virtual absl::StatusOr<size_t> Choose(absl::Span<const Rival>) { return 0; }
  virtual absl::StatusOr<TimedCall> ChooseLibraryCall(const Instruction& op);
  virtual bool times_library_calls() const { return false; }
};

}  // namespace fusor
