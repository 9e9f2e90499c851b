#pragma once

#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/backends/fusion_view.h"
#include "compiler/index/index.h"

namespace fusor {

// A dry run of the elemental emitter: it follows the same indices and shares the same elements,
// but only counts. It stops at inputs, and at reductions, of which a product is one.
class Trace {
 public:
  struct Read {
    const Instruction* source;
    Index index;
    double repeats;
  };

  // One that compares several `steps` of a loop has room for each.
  Trace(const FusionView& view, VariablePool& variables, int lanes, int steps = 1)
      : view_(view), variables_(variables), lanes_(lanes), most_elements_(steps * kStepElements) {}

  void Visit(const Instruction* op, const Index& index, double repeats = 1);

  const std::vector<Read>& loads() const { return loads_; }
  const std::vector<Read>& reduction_reads() const { return reduction_reads_; }
  const absl::flat_hash_set<IndexExpr>& conditions() const { return conditions_; }
  // Run by one thread.
  double instructions() const { return instructions_; }
  // Written out in the kernel, where a loop's body counts once.
  double code_size() const { return code_size_; }
  // Whether the trace gave up because the code would be too long to compile. Its counts then fall
  // short.
  bool overflowed() const { return visited_.size() > most_elements_; }

 private:
  static constexpr size_t kStepElements = 20000;

  const FusionView& view_;
  VariablePool& variables_;
  int lanes_;
  size_t most_elements_;
  absl::flat_hash_set<std::pair<const Instruction*, Index>> visited_;
  std::vector<Read> loads_;
  std::vector<Read> reduction_reads_;
  absl::flat_hash_set<IndexExpr> conditions_;
  double instructions_ = 0;
  double code_size_ = 0;
};

}  // namespace fusor
