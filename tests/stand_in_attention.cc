#include "tests/stand_in_attention.h"

#include "ir/evaluator/evaluator.h"
#include "ir/serialization/shape_proto.h"
#include "ops/named_ops.h"
#include "support/status.h"

namespace fusor {
namespace {

using Array = proto::CudnnAttention::Array;

// Between a dense array and its buffer, in which it has the strides of `layout` if there is one.
void Transfer(Literal& dense, const Array* layout, void* buffer, bool reads) {
  const int64_t width = ByteWidth(dense.shape().type());
  for (int64_t i = 0; i < dense.shape().count(); ++i) {
    int64_t place = layout != nullptr ? layout->offset() : i;
    for (int64_t d = 3, rest = i; layout != nullptr && d >= 0; rest /= dense.shape().dim(d--))
      place += rest % dense.shape().dim(d) * layout->strides(static_cast<int>(d));
    char* there = static_cast<char*>(buffer) + place * width;
    char* here = reinterpret_cast<char*>(dense.data()) + i * width;
    std::memcpy(reads ? here : there, reads ? there : here, width);
  }
}

}  // namespace

absl::Status RunAttention(const proto::CudnnAttention& config, absl::Span<void* const> buffers) {
  const bool is_gradient = config.outputs_size() > 1;
  Module module("attention");
  Computation& entry = module.AppendComputation("entry");
  Builder b(module, entry);
  Arrays operands;
  const auto read = [&](const Shape& shape, const Array* layout = nullptr) {
    Literal dense(shape);
    Transfer(dense, layout, buffers[operands.size()], /*reads=*/true);
    operands.push_back(b.Constant(std::move(dense)));
  };
  const auto& q = config.inputs(0).dims();
  for (int i = 0; const Array& input : config.inputs()) {
    if (input.strides(3) != 1 || input.strides(2) % 8 != 0 || input.offset() % 8 != 0)
      return Internal("cuDNN would misread input ", i);
    read({*FromProto(config.type()), Dims(input.dims().begin(), input.dims().end())}, &input);
    if (i++ == 3 && is_gradient) read({Type::kF32, {q[0], q[1], q[2]}});
  }
  for (int i = 0; i < 2 && config.is_padded(); ++i) read({Type::kS32, {q[0]}});
  if (config.dropout() > 0) read({Type::kS64, {}});

  OpOptions options = {{"scale", config.scale()},
                       {"dropout", config.dropout()},
                       {"causal", config.is_causal()},
                       {"padded", config.is_padded()},
                       {"bias", config.inputs_size() > (is_gradient ? 5 : 3)}};
  if (config.window() > 0) options["window"] = config.window();
  if (config.outputs_size() > 3) options["bias_gradient"] = true;
  ASSIGN_OR_RETURN(Instruction * call,
                   CallOp(b, is_gradient ? "attention_grad" : "attention", operands, options));
  entry.set_root(call);
  RETURN_IF_ERROR(ExpandNamedOps(module).status());
  ASSIGN_OR_RETURN(Leaves results, Evaluate(entry, {}));
  const auto outputs = buffers.last(config.outputs_size() + (config.gives_log_sum_exp() ? 1 : 0));
  for (int i = 0; i < std::ssize(outputs); ++i) {
    const Array* layout = i < config.outputs_size() ? &config.outputs(i) : nullptr;
    Transfer(results[i], layout, outputs[i], /*reads=*/false);
  }
  return absl::OkStatus();
}

}  // namespace fusor
