#include "ir/text/attribute_mistakes.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ir/attributes.h"

namespace fusor {
namespace {

using Names = std::vector<std::string_view>;

Names Required(std::string_view opcode) {
  if (opcode.starts_with("batch-norm")) return {"epsilon", "feature_index"};
  if (opcode == "get-tuple-element") return {"index"};
  if (opcode == "reduce" || opcode == "reverse") return {"dimensions"};
  if (opcode == "gather" || opcode == "scatter") return {"index_vector_dim"};
  if (opcode == "topk") return {"k"};
  if (opcode == "reduce-precision") return {"exponent_bits", "mantissa_bits"};
  return {};
}

Names Defaulted(std::string_view opcode) {
  if (opcode == "cholesky") return {"lower"};
  if (opcode == "compare") return {"type"};
  if (opcode == "convolution")
    return {"window", "feature_group_count", "batch_group_count", "operand_precision"};
  if (opcode == "custom-call") return {"backend_config"};
  if (opcode == "dot") {
    return {"lhs_batch_dims",       "rhs_batch_dims",    "lhs_contracting_dims",
            "rhs_contracting_dims", "operand_precision", "algorithm"};
  }
  if (opcode == "rng-bit-generator") return {"algorithm"};
  if (opcode == "scan") return {"is_reverse"};
  if (opcode == "topk") return {"largest"};
  if (opcode == "triangular-solve") return {"left_side", "lower", "unit_diagonal", "transpose_a"};
  return {};
}

// Whether the two differ in case, or in one short stretch.
bool Resembles(std::string_view written, std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(written);
  const size_t shared = absl::FindLongestCommonPrefix(lower, name).size() +
                        absl::FindLongestCommonSuffix(lower, name).size();
  return shared + std::max<size_t>(2, name.size() / 3) >= name.size();
}

bool BelongsOnACustomCall(std::string_view name) {
  static const AttributeNames kNames = {"api_version",
                                        "control-predecessors",
                                        "custom_call_has_side_effect",
                                        "custom_call_target",
                                        "frontend_attributes",
                                        "metadata",
                                        "operand_layout_constraints",
                                        "origin",
                                        "output_to_operand_aliasing",
                                        "schedule",
                                        "sharding",
                                        "statistics"};
  return kNames.contains(name);
}

}  // namespace

std::optional<std::string_view> MissingAttribute(std::string_view opcode,
                                                 const AttributeNames& given) {
  for (const std::string_view name : Required(opcode)) {
    if (!given.contains(name)) return name;
  }
  return std::nullopt;
}

std::optional<std::string> MistakeIn(std::string_view attribute,
                                     const proto::HloInstructionProto& instruction,
                                     const AttributeNames& given) {
  const Names defaulted = Defaulted(instruction.opcode());
  if (absl::c_linear_search(defaulted, attribute)) return std::nullopt;
  for (const std::string_view name : defaulted) {
    if (!given.contains(name) && Resembles(attribute, name)) {
      return absl::StrCat(instruction.opcode(), " has no attribute ", attribute, "; is it ", name,
                          "?");
    }
  }
  if (instruction.custom_call_target().starts_with(NamedOp::kPrefix) &&
      !given.contains("backend_config") && !BelongsOnACustomCall(attribute)) {
    return absl::StrCat("an op's options are JSON, as in backend_config={\"", attribute,
                        "\": ...}");
  }
  return std::nullopt;
}

}  // namespace fusor
