#include "compiler/backends/generated/plan/bundle_plan.h"

#include "absl/strings/str_cat.h"

namespace fusor {

std::string BundlePlan::ToString() const {
  return absl::StrCat("bundle of ", parts.size(), " loops");
}

std::vector<int> ArgumentsOfPart(const FusionView& bundle, size_t part) {
  std::vector<int> arguments;
  for (const Instruction* parameter : bundle.outputs[part]->operands)
    arguments.push_back(static_cast<int>(parameter->position()));
  size_t next = bundle.inputs.size();
  for (size_t i = 0; i <= part; ++i) {
    for (size_t left = bundle.outputs[i]->shape.Leaves().size(); left > 0; --left, ++next) {
      if (i == part) arguments.push_back(static_cast<int>(next));
    }
  }
  return arguments;
}

}  // namespace fusor
