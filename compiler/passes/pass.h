// A pass is a name and a function. The pipeline does the chores: it verifies and dumps.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/builder.h"

namespace fusor {

struct Pass {
  std::string_view name;
  // Returns whether it changed the module.
  std::function<absl::StatusOr<bool>(Module&)> run;
};

// Returns what should replace the instruction, or null; see Computation::Rewrite.
using Rule = absl::FunctionRef<Instruction*(Instruction&, Builder&)>;

// Leaves out the functions of reductions and the like; see Module::ScheduledComputations.
absl::StatusOr<bool> RewriteScheduled(Module& module, Rule rule);
absl::StatusOr<bool> RewriteAll(Module& module, Rule rule);

class Pipeline {
 public:
  // With a directory, the module is written there after each pass that changes it.
  Pipeline(Module& module, std::string dump_directory)
      : module_(module), dump_directory_(std::move(dump_directory)) {}

  absl::Status Run(std::initializer_list<Pass> passes) { return RunOnce(passes).status(); }
  absl::Status RunToFixedPoint(std::initializer_list<Pass> passes);
  absl::Status Dump(std::string_view label);

 private:
  absl::StatusOr<bool> RunOnce(std::initializer_list<Pass> passes);

  Module& module_;
  std::string dump_directory_;
  int dumps_ = 0;
};

}  // namespace fusor
