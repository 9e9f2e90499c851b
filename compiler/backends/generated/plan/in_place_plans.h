// The plans of scatter-runs and sort-pass. Each is a kernel's only output, may overwrite an input,
// and leaves nothing to tune.

#pragma once

#include <string>

#include "compiler/backends/fusion_view.h"

namespace fusor {

// A thread takes one vector of one row of the updates. The first row of each run applies them all.
struct ScatterPlan {
  static constexpr int kThreads = 128;

  static ScatterPlan For(const Instruction& scatter);
  int64_t Blocks(const Instruction& scatter) const;
  std::string ToString() const;
  bool operator==(const ScatterPlan&) const = default;

  int lanes = 1;
};

// A thread holds 8 elements. To compare more bits than that, a block trades them in shared memory.
struct SortPlan {
  static SortPlan For(const Instruction& pass);
  std::string ToString() const;
  bool operator==(const SortPlan&) const = default;

  int threads = 0;
  bool uses_shared_memory = false;
};

}  // namespace fusor
