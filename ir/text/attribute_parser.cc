#include "ir/text/attribute_parser.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "ir/serialization/attributes_proto.h"

namespace fusor {
namespace {

using Target = proto::HloInstructionProto;

// `1_2x3_4` gives {{1, 2}, {3, 4}}. Each group has `least` to `most` numbers.
std::vector<Dims> ParseGroups(Scanner& scanner, size_t least, size_t most) {
  std::vector<Dims> groups;
  do {
    Dims& group = groups.emplace_back();
    do {
      group.push_back(scanner.Integer());
    } while (group.size() < most && scanner.AcceptAdjacent('_'));
    if (group.size() < least) scanner.Fail("expected padding such as 1_1");
    group.resize(most);
  } while (scanner.AcceptAdjacent('x'));
  return groups;
}

void ParseWindow(Scanner& scanner, Target& target) {
  static const absl::flat_hash_map<std::string_view, int64_t WindowDim::*> kFields = {
      {"size", &WindowDim::size},
      {"stride", &WindowDim::stride},
      {"pad", &WindowDim::low},
      {"lhs_dilate", &WindowDim::base_dilation},
      {"rhs_dilate", &WindowDim::dilation},
      {"rhs_reversal", nullptr}};
  Window window;
  std::vector<Dims> reversals;
  scanner.Expect("{");
  while (!scanner.AtEnd() && !scanner.Peek("}")) {
    const std::string_view name = scanner.Word("a window field");
    scanner.Expect("=");
    const size_t numbers = name == "pad" ? 2 : 1;
    const std::vector<Dims> groups = ParseGroups(scanner, numbers, numbers);
    if (window.empty()) window.resize(groups.size());
    const auto field = kFields.find(name);
    if (field == kFields.end()) {
      scanner.FailAt(name, absl::StrCat("a window has no field '", name, "'"));
    } else if (groups.size() != window.size()) {
      scanner.FailAt(name, absl::StrCat(name, " needs ", window.size(), " dimensions"));
    } else if (field->second == nullptr) {
      reversals = groups;
    } else {
      for (size_t d = 0; d < window.size(); ++d) {
        window[d].*field->second = groups[d][0];
        if (name == "pad") window[d].high = groups[d][1];
      }
    }
  }
  scanner.Expect("}");
  WriteAttributes(window, target);
  for (int d = 0; d < std::ssize(reversals); ++d)
    target.mutable_window()->mutable_dimensions(d)->set_window_reversal(reversals[d][0] != 0);
}

Padding ParsePadding(Scanner& scanner) {
  Padding padding;
  for (const Dims& dim : ParseGroups(scanner, 2, 3)) padding.push_back({dim[0], dim[1], dim[2]});
  return padding;
}

Slice ParseSlice(Scanner& scanner) {
  Slice slice;
  scanner.List("{", "}", [&] {
    SliceDim& dim = slice.emplace_back();
    scanner.Expect("[");
    dim.start = scanner.Integer();
    scanner.Expect(":");
    dim.limit = scanner.Integer();
    if (scanner.Accept(":")) dim.stride = scanner.Integer();
    scanner.Expect("]");
  });
  return slice;
}

float ParseFloat(Scanner& scanner) {
  const std::string_view word = scanner.Word("a number");
  float value = 0;
  if (!absl::SimpleAtof(word, &value)) scanner.FailAt(word, "expected a number");
  return value;
}

int ParseBitCount(Scanner& scanner) {
  return static_cast<int>(std::clamp<int64_t>(scanner.Integer(), -1, 64));
}

bool ParseBool(Scanner& scanner) {
  if (scanner.AcceptWord("true")) return true;
  if (!scanner.AcceptWord("false")) scanner.Fail("expected true or false");
  return false;
}

// Text spells an enumerator as the proto does, in either case.
template <typename Enum>
Enum ParseEnum(Scanner& scanner, std::string_view prefix = "") {
  const std::string_view word = scanner.Word("a name");
  const auto* value = google::protobuf::GetEnumDescriptor<Enum>()->FindValueByName(absl::StrCat(
      prefix, absl::AsciiStrToUpper(absl::StripPrefix(word, absl::AsciiStrToLower(prefix)))));
  if (value == nullptr)
    scanner.FailAt(word, absl::StrCat("'", word, "' is not a value of this attribute"));
  return static_cast<Enum>(value == nullptr ? 0 : value->number());
}

// `b01f_01io->b01f`.
void ParseDimensionLabels(Scanner& scanner, Target& target) {
  const std::string_view operands = scanner.Word("labels such as b01f_01io->b01f");
  scanner.Expect(">");
  const std::pair<std::string_view, std::string_view> pair =
      absl::StrSplit(absl::StripSuffix(operands, "-"), absl::MaxSplits('_', 1));
  const auto order_of = [&](std::string_view labels, std::string names) {
    for (size_t d = 2; d < labels.size(); ++d) names.push_back(static_cast<char>('0' + d - 2));
    if (!absl::c_is_permutation(labels, names))
      scanner.FailAt(operands, absl::StrCat("'", labels, "' must have each of '", names, "' once"));
    Dims order;
    for (const char name : names) order.push_back(static_cast<int64_t>(labels.find(name)));
    return order;
  };
  WriteDimensionNumbers({order_of(pair.first, "bf"), order_of(pair.second, "oi"),
                         order_of(scanner.Word("the result's labels"), "bf")},
                        *target.mutable_convolution_dimension_numbers());
}

void ParseReplicaGroups(Scanner& scanner, Target& target) {
  if (scanner.Peek("{")) {
    return scanner.List("{", "}", [&] {
      const Dims ids = scanner.IntegerList();
      target.add_replica_groups()->mutable_replica_ids()->Assign(ids.begin(), ids.end());
    });
  }
  // The compact forms, `[1,1]<=[1]` and `mesh[...] {...}`.
  if (!scanner.Peek("[1,1]")) target.mutable_mesh_axes_replica_group_list();
  scanner.SkipValue();
  if (scanner.Peek("{")) scanner.SkipValue();
}

void ParsePairs(Scanner& scanner, Target& target) {
  scanner.List("{", "}", [&] {
    const Dims ids = scanner.IntegerList();
    if (ids.size() != 2) return scanner.Fail("expected a source and a target");
    proto::SourceTarget& pair = *target.add_source_target_pairs();
    pair.set_source(ids[0]);
    pair.set_target(ids[1]);
  });
}

// The field of an attribute that is a list of integers. Some have an older name too.
google::protobuf::RepeatedField<int64_t>* ListField(std::string_view name, Target& target) {
  const auto dot = [&] { return target.mutable_dot_dimension_numbers(); };
  const auto gather = [&] { return target.mutable_gather_dimension_numbers(); };
  const auto scatter = [&] { return target.mutable_scatter_dimension_numbers(); };
  if (name == "dimensions") return target.mutable_dimensions();
  if (name == "dynamic_slice_sizes") return target.mutable_dynamic_slice_sizes();
  if (name == "fft_length") return target.mutable_fft_length();
  if (name == "lhs_batch_dims") return dot()->mutable_lhs_batch_dimensions();
  if (name == "rhs_batch_dims") return dot()->mutable_rhs_batch_dimensions();
  if (name == "lhs_contracting_dims") return dot()->mutable_lhs_contracting_dimensions();
  if (name == "rhs_contracting_dims") return dot()->mutable_rhs_contracting_dimensions();
  if (name == "slice_sizes" || name == "window_bounds") return target.mutable_gather_slice_sizes();
  if (name == "offset_dims" || name == "output_window_dims") return gather()->mutable_offset_dims();
  if (name == "collapsed_slice_dims" || name == "elided_window_dims")
    return gather()->mutable_collapsed_slice_dims();
  if (name == "start_index_map" || name == "gather_dims_to_operand_dims")
    return gather()->mutable_start_index_map();
  if (name == "operand_batching_dims") return gather()->mutable_operand_batching_dims();
  if (name == "start_indices_batching_dims") return gather()->mutable_start_indices_batching_dims();
  if (name == "update_window_dims") return scatter()->mutable_update_window_dims();
  if (name == "inserted_window_dims") return scatter()->mutable_inserted_window_dims();
  if (name == "scatter_dims_to_operand_dims")
    return scatter()->mutable_scatter_dims_to_operand_dims();
  if (name == "input_batching_dims") return scatter()->mutable_input_batching_dims();
  if (name == "scatter_indices_batching_dims")
    return scatter()->mutable_scatter_indices_batching_dims();
  return nullptr;
}

// Attributes whose field depends on the opcode. Returns whether `name` is one.
bool ParseSharedName(Scanner& scanner, std::string_view name, Target& target) {
  const std::string& opcode = target.opcode();
  if (name == "index_vector_dim" && opcode == "gather") {
    target.mutable_gather_dimension_numbers()->set_index_vector_dim(scanner.Integer());
  } else if (name == "index_vector_dim") {
    target.mutable_scatter_dimension_numbers()->set_index_vector_dim(scanner.Integer());
  } else if (name == "lower" && opcode == "cholesky") {
    target.mutable_cholesky_options()->set_lower(ParseBool(scanner));
  } else if (name == "lower") {
    target.mutable_triangular_solve_options()->set_lower(ParseBool(scanner));
  } else if (name == "algorithm" && opcode == "rng-bit-generator") {
    target.set_rng_algorithm(ParseEnum<proto::RandomAlgorithm>(scanner));
  } else if (name == "algorithm") {
    target.mutable_precision_config()->set_algorithm(
        ParseEnum<proto::PrecisionConfig::Algorithm>(scanner, "ALG_"));
  } else {
    return false;
  }
  return true;
}

void ParseMetadata(Scanner& scanner, Target& target) {
  scanner.Expect("{");
  while (!scanner.AtEnd() && !scanner.Peek("}")) {
    const std::string_view field = scanner.Word("a field");
    scanner.Expect("=");
    if (!scanner.Peek("\"")) {
      scanner.SkipValue();
    } else if (std::string text = scanner.QuotedString(); field == "op_name") {
      target.mutable_metadata()->set_op_name(std::move(text));
    }
    scanner.Accept(",");
  }
  scanner.Expect("}");
}

}  // namespace

void ParseAttribute(Scanner& scanner, std::string_view name, Target& target) {
  const auto write = [&](const Attributes& value) { WriteAttributes(value, target); };
  const auto solve = [&] { return target.mutable_triangular_solve_options(); };
  if (auto* field = ListField(name, target)) {
    const Dims values = scanner.IntegerList();
    return field->Assign(values.begin(), values.end());
  }
  if (name == "iota_dimension") return write(Dims{scanner.Integer()});
  if (name == "index") return write(Position{scanner.Integer()});
  if (name == "window") return ParseWindow(scanner, target);
  if (name == "padding") return write(ParsePadding(scanner));
  if (name == "slice") return write(ParseSlice(scanner));
  if (name == "direction") return target.set_comparison_direction(scanner.Word("a direction"));
  if (name == "type") return target.set_comparison_type(scanner.Word("a comparison type"));
  if (name == "order") return target.set_comparison_order(scanner.Word("an order"));
  if (name == "epsilon") return target.set_epsilon(ParseFloat(scanner));
  if (name == "feature_index") return target.set_feature_index(scanner.Integer());
  if (name == "exponent_bits") return target.set_exponent_bits(ParseBitCount(scanner));
  if (name == "mantissa_bits") return target.set_mantissa_bits(ParseBitCount(scanner));
  if (name == "custom_call_target") return target.set_custom_call_target(scanner.QuotedString());
  if (name == "dim_labels") return ParseDimensionLabels(scanner, target);
  if (name == "feature_group_count") return target.set_feature_group_count(scanner.Integer());
  if (name == "batch_group_count") return target.set_batch_group_count(scanner.Integer());
  if (name == "unique_indices") return target.set_unique_indices(ParseBool(scanner));
  if (name == "backend_config" && target.opcode() == "custom-call") {
    return target.set_backend_config(scanner.Peek("\"") ? scanner.QuotedString()
                                                        : std::string(scanner.SkipValue()));
  }
  if (name == "metadata") return ParseMetadata(scanner, target);
  if (name == "num_carries") return target.set_num_carries(scanner.Integer());
  if (name == "is_reverse") return target.set_is_reverse(ParseBool(scanner));
  if (name == "fft_type") return target.set_fft_type(ParseEnum<proto::FftType>(scanner));
  if (name == "k") return target.set_k(scanner.Integer());
  if (name == "largest") return target.set_largest(ParseBool(scanner));
  if (name == "left_side") return solve()->set_left_side(ParseBool(scanner));
  if (name == "unit_diagonal") return solve()->set_unit_diagonal(ParseBool(scanner));
  if (name == "transpose_a")
    return solve()->set_transpose_a(ParseEnum<proto::TriangularSolveOptions::Transpose>(scanner));
  if (name == "replica_groups") return ParseReplicaGroups(scanner, target);
  if (name == "source_target_pairs") return ParsePairs(scanner, target);
  if (name == "operand_precision") {
    return scanner.List("{", "}", [&] {
      target.mutable_precision_config()->add_operand_precision(
          ParseEnum<proto::PrecisionConfig::Precision>(scanner));
    });
  }
  if (!ParseSharedName(scanner, name, target)) scanner.SkipValue();
}

}  // namespace fusor
