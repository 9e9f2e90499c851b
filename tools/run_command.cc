#include <iostream>

#include "ir/evaluator/evaluator.h"
#include "ir/module_proto.h"
#include "ops/named_ops.h"
#include "runtime/executable.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/arguments.h"
#include "tools/array_file.h"
#include "tools/compare.h"
#include "tools/input.h"

namespace fusor {
namespace {

// The evaluator knows named ops only by their expansions, and the compiler wants to see them whole.
absl::StatusOr<Leaves> EvaluateCopy(const Module& module, const Leaves& arguments,
                                    const Flags& flags) {
  ASSIGN_OR_RETURN(Module copy, FromProto(ToProto(module)));
  RETURN_IF_ERROR(At(flags.module, ExpandNamedOps(copy).status()));
  return Evaluate(copy.entry(), arguments);
}

absl::StatusOr<Leaves> Execute(Input& input, const Leaves& arguments, const Flags& flags) {
  if (flags.device == "reference") return EvaluateCopy(input.file.module, arguments, flags);
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, OpenDevice(flags.device));
  ASSIGN_OR_RETURN(const proto::Executable program, input.ProgramFor(*device, flags));
  ASSIGN_OR_RETURN(Executable executable,
                   At(flags.module, Executable::Load(*device, program, flags.autotune.log)));
  return At(flags.module, executable.Run(arguments));
}

absl::Status Report(const Leaves& results, const Flags& flags) {
  NamedArrays named;
  for (const Literal& result : results) {
    const std::string name = absl::StrCat("out", named.size());
    named.emplace(name, result);
    if (!flags.outputs.empty()) continue;
    constexpr int64_t kShown = 6;
    std::cout << name << ": " << result.shape().ToString();
    for (int64_t i = 0; i < std::min(result.shape().count(), kShown); ++i)
      std::cout << " " << FormatScalar(result.type(), result.Get(i));
    std::cout << (result.shape().count() > kShown ? " ...\n" : "\n");
  }
  if (flags.outputs.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string archive, At(flags.outputs, EncodeNpz(named)));
  return WriteFile(flags.outputs, archive);
}

}  // namespace

absl::Status RunCommand(const Flags& flags) {
  ASSIGN_OR_RETURN(Input input, Input::Read(flags.module));
  ASSIGN_OR_RETURN(const Leaves arguments, ReadArguments(input.file, flags));
  Leaves expected;
  if (flags.check) {
    ASSIGN_OR_RETURN(expected, EvaluateCopy(input.file.module, arguments, flags));
  }
  ASSIGN_OR_RETURN(const Leaves results, Execute(input, arguments, flags));
  RETURN_IF_ERROR(Report(results, flags));
  if (!flags.check) return absl::OkStatus();
  RETURN_IF_ERROR(At(flags.module + ": differs from the reference evaluator",
                     CompareArrays(results, expected)));
  std::cout << "check: matches the reference evaluator\n";
  return absl::OkStatus();
}

}  // namespace fusor
