#include <iostream>

#include "absl/strings/str_join.h"
#include "ir/evaluator/evaluator.h"
#include "ir/module_proto.h"
#include "ops/named_ops.h"
#include "runtime/executable.h"
#include "runtime/random_arrays.h"
#include "support/status.h"
#include "tools/compare.h"
#include "tools/input.h"
#include "tools/npz.h"

namespace fusor {
namespace {

absl::StatusOr<Leaves> ReadArguments(const ModuleFile& file, const Flags& flags) {
  std::vector<Shape> shapes;
  std::vector<std::string> owners;
  for (const Instruction* parameter : file.module.entry().Parameters()) {
    for (const Shape& leaf : parameter->shape.Leaves()) shapes.push_back(leaf);
    owners.resize(shapes.size(), absl::StrCat("parameter ", parameter->name, " of ", flags.module));
  }
  if (flags.inputs.empty() && !file.arguments) return RandomArrays(shapes);
  if (flags.inputs.empty()) {
    std::vector<Shape> recorded;
    for (const Literal& argument : *file.arguments) recorded.push_back(argument.shape());
    if (recorded == shapes) return *file.arguments;
    return InvalidArgument(flags.module, ": the snapshot's arguments are ", Shape::Tuple(recorded),
                           ", but its module takes ", Shape::Tuple(shapes));
  }

  ASSIGN_OR_RETURN(NamedArrays arrays, ReadNpz(flags.inputs));
  const auto names = [&] {
    return absl::StrJoin(arrays, ", ",
                         [](std::string* out, const auto& entry) { *out += entry.first; });
  };
  const std::string all_names = arrays.empty() ? "no arrays" : names();
  Leaves arguments;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const std::string key = absl::StrCat("arg", i);
    const auto found = arrays.extract(key);
    if (found.empty())
      return InvalidArgument(flags.inputs, ": ", key, " is missing, for ", owners[i], " (",
                             shapes[i], "); the file has ", all_names);
    if (found.mapped().shape() != shapes[i]) {
      return InvalidArgument(flags.inputs, ": ", key, " is ", found.mapped().shape(), ", but ",
                             owners[i], " is ", shapes[i]);
    }
    arguments.push_back(found.mapped());
  }
  if (!arrays.empty())
    return InvalidArgument(flags.inputs, ": ", flags.module, " takes ", shapes.size(),
                           " array(s), and has no use for ", names());
  return arguments;
}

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
  return flags.outputs.empty() ? absl::OkStatus() : WriteNpz(flags.outputs, named);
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
