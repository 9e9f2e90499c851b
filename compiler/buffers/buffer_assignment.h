#pragma once

#include <string>
#include <vector>

#include "compiler/schedule/alias_analysis.h"
#include "proto/executable.pb.h"

namespace fusor {

struct StepNeeds {
  // Needed only while the step runs.
  int64_t scratch_bytes = 0;
  // On another stream. Its arrays then get their memory a few steps early and keep it a few steps
  // longer, so that the steps around it need not wait for that memory.
  bool runs_aside = false;
};

// Where every array of a scheduled computation lies. A result is computed where the caller wants
// it; other buffers share the arena, each from its first writer to its last reader.
struct BufferAssignment {
  using Slices = std::vector<proto::BufferSlice>;

  Slices SlicesOf(const std::vector<int>& numbers) const;

  // By array, and by step.
  Slices arrays;
  Slices scratch;
  int64_t arena_bytes = 0;
};

// `needs` is by step. Appends the computation's constants to `constants`.
BufferAssignment AssignBuffers(const Computation& computation, const AliasAnalysis& analysis,
                               absl::Span<const StepNeeds> needs, std::string& constants);

}  // namespace fusor
