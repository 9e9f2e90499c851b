#include "ir/serialization/attention_calls.h"

#include "absl/strings/match.h"
#include "google/protobuf/json/json.h"
#include "google/protobuf/struct.pb.h"
#include "support/status.h"

namespace fusor {
namespace {

using google::protobuf::Value;

const Value& Member(const Value& object, std::string_view name) {
  const auto& members = object.struct_value().fields();
  const auto found = members.find(name);
  return found != members.end() ? found->second : Value::default_instance();
}

struct Config {
  OpOptions options;
  // What makes an operand [batch, heads, length, depth]. The results are that already.
  Dims order;
};

absl::StatusOr<Config> ReadConfig(std::string_view json, bool is_gradient) {
  Value whole;
  if (!google::protobuf::json::JsonStringToMessage(json, &whole).ok())
    return InvalidArgument("its backend_config is not JSON");
  const Value& config = Member(whole, "cudnn_fmha_backend_config");
  const std::string_view mask = Member(config, "mask_type").string_value();
  const double window = Member(config, "sliding_window_length").number_value();
  const bool is_causal = mask == "CAUSAL" || mask == "PADDING_CAUSAL";
  const bool is_padded = mask == "PADDING" || mask == "PADDING_CAUSAL";
  const Value& product = Member(
      config, is_gradient ? "bmm2_grad_gemm2_dot_dimension_numbers" : "bmm1_dot_dimension_numbers");
  const auto& batch = Member(product, "lhs_batch_dimensions").list_value().values();
  if (batch.size() != 2 || !Member(config, "fmha_scale").has_number_value() || mask.empty())
    return InvalidArgument("its backend_config lacks the scale, the mask or the dimensions");
  if (Member(config, "max_seg_per_batch").number_value() > 1 ||
      Member(config, "dropout_rate").number_value() > 0 ||
      Member(config, "is_paged_attention").bool_value() ||
      (!is_causal && (window > 0 || (!is_padded && mask != "NO_MASK")))) {
    return Unimplemented(
        "this attention is packed or paged, or has dropout, ALiBi or a window that is ",
        "not causal");
  }
  Config read = {{{"scale", Member(config, "fmha_scale").number_value()},
                  {"causal", is_causal},
                  {"padded", is_padded}},
                 batch[1].string_value() == "1" ? Dims{0, 1, 2, 3} : Dims{0, 2, 1, 3}};
  if (window > 0) read.options["window"] = window;
  return read;
}

}  // namespace

absl::StatusOr<Instruction*> TranslateAttentionCall(const Instruction& call,
                                                    std::string_view target,
                                                    std::string_view backend_config, Builder& b) {
  const bool is_gradient = target.ends_with("Backward");
  const bool has_bias = absl::StrContains(target, "Bias");
  ASSIGN_OR_RETURN(Config config, ReadConfig(backend_config, is_gradient));
  Arrays operands = call.operands;
  // The last is a workspace.
  std::vector<Shape> results = call.shape.elements();
  if (operands.size() < (is_gradient ? 6U : 3U) + (has_bias ? 1 : 0) ||
      results.size() < (is_gradient ? 4 : 2) || results[0].rank() != 4 || results.back().is_tuple())
    return InvalidArgument("it has too few operands or results for an attention");
  const Shape workspace = results.back();
  results.pop_back();
  const size_t wanted = results.size();
  if (is_gradient) {
    // (q, k, v, log-sum-exp, dy, bias, y, ...)
    const auto y = operands.begin() + (has_bias ? 6 : 5);
    std::rotate(operands.begin() + 3, y, y + 1);
    if (wanted > 3) config.options["bias_gradient"] = true;
  } else if (wanted == 1) {
    results.emplace_back(Type::kF32, Pick(results[0].dims(), Dims{0, 1, 2}));
  }
  for (const int64_t i : is_gradient ? Dims{0, 1, 2, 3, 5} : Dims{0, 1, 2})
    operands[i] = b.Transpose(operands[i], config.order);
  config.options["bias"] = has_bias;
  Arrays arrays = b.Unpack(
      b.Emit({.opcode = Opcode::kCustomCall,
              .shape = Shape::Tuple(results),
              .operands = operands,
              .attributes = NamedOp{is_gradient ? "attention_grad" : "attention", config.options},
              .name = call.name,
              .source = call.source}));
  RETURN_IF_ERROR(b.status());
  arrays.resize(wanted);
  arrays.push_back(b.Splat(workspace, 0));
  return b.Tuple(arrays);
}

}  // namespace fusor
