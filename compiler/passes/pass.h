// A pass is a name and a function. The pipeline does the chores: it verifies and dumps.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "compiler/options.h"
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

// Whether a pipeline might give this name to a file in its dump directory.
bool IsNameOfADump(std::string_view name);

class Pipeline {
 public:
  // With a dump directory, the module is written there after each pass that changes it.
  Pipeline(Module& module, const CompileOptions& options) : module_(module), options_(options) {}

  absl::Status Run(std::initializer_list<Pass> passes) { return RunOnce(passes).status(); }
  // Says whether any changed the module.
  absl::StatusOr<bool> RunOnce(std::initializer_list<Pass> passes);
  absl::Status RunToFixedPoint(std::initializer_list<Pass> passes);
  absl::Status Dump(std::string_view label);

 private:
  Module& module_;
  const CompileOptions& options_;
  int dumps_ = 0;
};

}  // namespace fusor
