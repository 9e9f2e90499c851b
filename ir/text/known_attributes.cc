#include "ir/text/known_attributes.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ir/attributes.h"
#include "ir/serialization/dialects.h"

namespace fusor {
namespace {

// Each is a list of words.
struct Row {
  std::string_view opcodes;
  std::string_view required;
  std::string_view optional;
  // Hints, promises, and the names of older XLA. An error does not suggest them.
  std::string_view others;
};

constexpr std::string_view kOnAnyInstruction =
    "backend_config control-predecessors frontend_attributes metadata origin original_value "
    "outer_dimension_partitions parameter_replication sharding statistics";

constexpr auto kRows = std::to_array<Row>({
    {"acos acosh asin asinh atanh cbrt cosh cosine erf exponential exponential-minus-one log "
     "log-plus-one logistic rsqrt sine sinh sqrt tan tanh",
     "", "", "result_accuracy"},
    {"all-gather all-reduce all-to-all collective-broadcast cross-replica-sum reduce-scatter", "",
     "dimensions replica_groups to_apply",
     "all_reduce_id barrier channel_id constrain_layout mode use_global_device_ids"},
    {"batch-norm-grad batch-norm-inference batch-norm-training", "epsilon feature_index"},
    {"broadcast concatenate get-dimension-size transpose", "", "dimensions"},
    {"call", "", "to_apply", "is_composite output_to_operand_aliasing"},
    {"cholesky", "", "lower"},
    {"collective-permute", "", "source_target_pairs", "channel_id"},
    {"compare", "", "direction order type"},
    {"conditional", "", "branch_computations false_computation true_computation"},
    {"convolution", "",
     "algorithm batch_group_count dim_labels feature_group_count operand_precision window"},
    {"custom-call", "", "custom_call_target",
     "api_version custom_call_has_side_effect operand_layout_constraints "
     "output_to_operand_aliasing schedule"},
    {"domain", "", "", "domain"},
    {"dot", "",
     "algorithm lhs_batch_dims lhs_contracting_dims operand_precision rhs_batch_dims "
     "rhs_contracting_dims"},
    {"dynamic-slice", "", "dynamic_slice_sizes"},
    {"fft", "fft_length fft_type"},
    {"fusion", "", "calls", "kind output_to_operand_aliasing"},
    {"gather", "index_vector_dim",
     "collapsed_slice_dims offset_dims operand_batching_dims slice_sizes start_index_map "
     "start_indices_batching_dims",
     "elided_window_dims gather_dims_to_operand_dims indices_are_sorted output_window_dims "
     "window_bounds"},
    {"get-tuple-element", "index"},
    {"iota", "", "iota_dimension"},
    {"map", "", "to_apply", "dimensions"},
    {"pad", "", "padding"},
    {"reduce", "dimensions", "to_apply"},
    {"reduce-precision", "exponent_bits mantissa_bits"},
    {"reduce-window", "", "to_apply window"},
    {"reshape", "", "", "inferred_dimension"},
    {"reverse", "dimensions"},
    {"rng-bit-generator", "", "algorithm"},
    {"scan", "", "dimensions is_reverse num_carries to_apply", "is_associative"},
    {"scatter", "index_vector_dim",
     "input_batching_dims inserted_window_dims scatter_dims_to_operand_dims "
     "scatter_indices_batching_dims to_apply unique_indices update_window_dims",
     "indices_are_sorted"},
    {"select-and-scatter", "", "scatter select window"},
    {"slice", "", "slice"},
    {"sort", "", "dimensions to_apply", "is_stable"},
    {"topk", "k", "largest", "is_stable"},
    {"triangular-solve", "", "left_side lower transpose_a unit_diagonal"},
    {"while", "", "body condition"},
});

std::vector<std::string_view> Words(std::string_view list) {
  return absl::StrSplit(list, ' ', absl::SkipEmpty());
}

bool Lists(std::string_view list, std::string_view word) {
  return absl::c_linear_search(absl::StrSplit(list, ' '), word);
}

Row RowOf(std::string_view opcode) {
  static const auto* const kByOpcode = [] {
    auto* rows = new absl::flat_hash_map<std::string_view, Row>;
    for (const Row& row : kRows) {
      for (const std::string_view name : Words(row.opcodes)) rows->emplace(name, row);
    }
    return rows;
  }();
  const auto found = kByOpcode->find(opcode);
  return found != kByOpcode->end() ? found->second : Row{};
}

}  // namespace

std::optional<std::string_view> MissingAttribute(std::string_view opcode,
                                                 const AttributeNames& given) {
  for (const std::string_view name : Words(RowOf(opcode).required)) {
    if (!given.contains(name)) return name;
  }
  return std::nullopt;
}

std::optional<std::string> WhyUnknown(std::string_view attribute,
                                      const proto::HloInstructionProto& instruction) {
  const std::string& opcode = instruction.opcode();
  const Row row = RowOf(opcode);
  for (const std::string_view list : {row.required, row.optional, row.others, kOnAnyInstruction}) {
    if (Lists(list, attribute)) return std::nullopt;
  }
  if (instruction.custom_call_target().starts_with(NamedOp::kPrefix)) {
    return absl::StrCat("an op's options are JSON, as in backend_config={\"", attribute,
                        "\": ...}");
  }
  const bool is_call = opcode == "custom-call" && !instruction.custom_call_target().empty();
  const std::optional<Opcode> own = OpcodeNamed(opcode);
  if (!NeedsTranslation(instruction) && (is_call || !own || IsInternal(*own))) return std::nullopt;
  // XLA's TopK names the comparator that it stands for.
  if (is_call && Lists("called_computations to_apply", attribute)) return std::nullopt;
  const std::string known = absl::StrJoin(Joined(Words(row.required), Words(row.optional)), ", ");
  return absl::StrCat(opcode, " has no attribute ", attribute, known.empty() ? "" : ", only ",
                      known);
}

bool IsIgnoredOnAModule(std::string_view attribute) {
  return Lists(
      "alias_passthrough_params allow_spmd_sharding_propagation_to_output "
      "allow_spmd_sharding_propagation_to_parameters debug_attributes frontend_attributes "
      "is_scheduled origin_recovery_table",
      attribute);
}

bool IsIgnoredOnAComputation(std::string_view attribute) { return attribute == "execution_thread"; }

}  // namespace fusor
