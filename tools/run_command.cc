#include <iostream>

#include "absl/strings/match.h"
#include "runtime/executable.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/arguments.h"
#include "tools/array_file.h"
#include "tools/compare.h"
#include "tools/input.h"
#include "tools/npy.h"
#include "tools/reference.h"

namespace fusor {
namespace {

// One for each set of arguments.
using Results = absl::StatusOr<std::vector<Leaves>>;

Results ForEachSet(const std::vector<Leaves>& sets,
                   absl::FunctionRef<absl::StatusOr<Leaves>(const Leaves&)> run) {
  std::vector<Leaves> results;
  for (const Leaves& arguments : sets) {
    ASSIGN_OR_RETURN(results.emplace_back(), run(arguments));
  }
  return results;
}

Results RunReference(const Input& input, const std::vector<Leaves>& sets, const Flags& flags) {
  return At(flags.module,
            ForEachSet(sets, std::bind_front(EvaluateModule, std::cref(input.file.module))));
}

Results Execute(Input& input, const std::vector<Leaves>& sets, const Flags& flags) {
  if (flags.device == "reference") return RunReference(input, sets, flags);
  ASSIGN_OR_RETURN(const std::unique_ptr<Device> device, OpenDevice(flags.device));
  ASSIGN_OR_RETURN(const proto::Executable program, input.ProgramFor(*device, flags));
  ASSIGN_OR_RETURN(Executable executable, At(flags.module, Executable::Load(*device, program)));
  return At(flags.module, ForEachSet(sets, std::bind_front(&Executable::Run, &executable)));
}

bool WantsOneArray(const Flags& flags) { return absl::EndsWithIgnoreCase(flags.outputs, ".npy"); }

absl::Status Report(const Leaves& results, const Flags& flags) {
  if (WantsOneArray(flags)) return WriteFile(flags.outputs, EncodeNpy(results[0]));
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
  const size_t count = input.file.module.entry().root()->shape.Leaves().size();
  if (WantsOneArray(flags) && count != 1) {
    return InvalidArgument(flags.outputs, ": a .npy holds one array, and ", flags.module, " gives ",
                           count, "; name a .npz");
  }
  ASSIGN_OR_RETURN(const std::vector<Leaves> sets, ReadArgumentSets(input.file, flags));
  std::vector<Leaves> expected;
  if (flags.check) {
    ASSIGN_OR_RETURN(expected, RunReference(input, sets, flags));
  }
  ASSIGN_OR_RETURN(const std::vector<Leaves> results, Execute(input, sets, flags));
  RETURN_IF_ERROR(Report(results[0], flags));
  if (!flags.check) return absl::OkStatus();
  for (size_t i = 0; i < sets.size(); ++i) {
    RETURN_IF_ERROR(At(absl::StrCat(flags.module, ": differs from the reference evaluator",
                                    i > 0 ? " on a second draw" : ""),
                       CompareArrays(results[i], expected[i])));
  }
  std::cout << "check: matches the reference evaluator\n";
  return absl::OkStatus();
}

}  // namespace fusor
