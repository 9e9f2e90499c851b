#include "compiler/passes/pass.h"

#include <filesystem>

#include "ir/text/printer.h"
#include "ir/verifier.h"
#include "support/file.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::StatusOr<bool> Rewrite(Module& module, const std::vector<Computation*>& computations,
                             Rule rule) {
  bool changed = false;
  for (Computation* computation : computations) {
    Builder builder(module, *computation);
    const Instruction* last = nullptr;
    changed |= computation->Rewrite([&](Instruction& op) -> Instruction* {
      if (!builder.status().ok()) return nullptr;
      last = &op;
      return rule(op, builder);
    });
    // An expansion can outgrow a limit that its instruction kept to. Any other failure is ours.
    if (absl::IsUnimplemented(builder.status()))
      return At("instruction " + last->name + " is too large to compile", builder.status());
    if (!builder.status().ok()) return Internal(builder.status().message());
  }
  return changed;
}

}  // namespace

absl::StatusOr<bool> RewriteScheduled(Module& module, Rule rule) {
  return Rewrite(module, module.ScheduledComputations(), rule);
}

absl::StatusOr<bool> RewriteAll(Module& module, Rule rule) {
  return Rewrite(module, module.computations(), rule);
}

bool IsNameOfADump(std::string_view name) {
  const size_t digits = name.find_first_not_of("0123456789");
  return name.ends_with(".hlo") && digits >= 3 && name[digits] == '.' && name.rfind('.') > digits;
}

absl::StatusOr<bool> Pipeline::RunOnce(std::initializer_list<Pass> passes) {
  bool any_changed = false;
  for (const Pass& pass : passes) {
    RETURN_IF_ERROR(options_.CheckCancelled());
    ASSIGN_OR_RETURN(const bool changed, pass.run(module_));
    if (!changed) continue;
    any_changed = true;
    RETURN_IF_ERROR(Dump(pass.name));
    if (const absl::Status valid = Verify(module_); !valid.ok()) {
      return Internal("pass ", pass.name, " broke the module: ", valid.message());
    }
  }
  return any_changed;
}

absl::Status Pipeline::RunToFixedPoint(std::initializer_list<Pass> passes) {
  constexpr int kMaxRounds = 50;
  for (int round = 0; round < kMaxRounds; ++round) {
    ASSIGN_OR_RETURN(const bool changed, RunOnce(passes));
    if (!changed) return absl::OkStatus();
  }
  return Internal("the passes from ", passes.begin()->name, " keep changing the module");
}

absl::Status Pipeline::Dump(std::string_view label) {
  if (options_.dump_directory.empty()) return absl::OkStatus();
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(options_.dump_directory, reported_by_the_write);
  return WriteFile(absl::StrCat(options_.dump_directory, "/", absl::Dec(dumps_++, absl::kZeroPad3),
                                ".", label, ".hlo"),
                   ToString(module_));
}

}  // namespace fusor
