#include "bindings/c/boundary.h"
#include "bindings/c/op_cache.h"
#include "bindings/c/options.h"

using namespace fusor;

struct fusor_op_stream {
  fusor_device* device;
  OpCache ops;
  // The first failure, after which calls are skipped.
  absl::Status status;
  // For the narrow side of a quantized copy.
  DeviceBuffer staging;
  int64_t staging_bytes = 0;
  std::unique_ptr<Stream> stream;
};

namespace {

absl::StatusOr<std::vector<Tensor>> TensorsAt(const fusor_tensor* first, size_t count) {
  ASSIGN_OR_RETURN(const auto given, ListAt("tensors", first, count));
  std::vector<Tensor> tensors;
  for (const fusor_tensor& tensor : given) {
    ASSIGN_OR_RETURN(Shape shape, FromC(tensor.shape));
    tensors.push_back({tensor.data, std::move(shape)});
  }
  return tensors;
}

fusor_error* Step(fusor_op_stream* ops, std::string_view name,
                  absl::FunctionRef<absl::Status()> work) {
  return GuardOn(ops != nullptr ? ops->device : nullptr, [&] {
    if (!ops->status.ok()) return ops->status;
    const absl::Status status = work();
    // An op's own checks have named it already.
    return ops->status = status.message().starts_with(name) ? status : At(name, status);
  });
}

absl::Status Copy(Stream& stream, void* target, const void* source, const Shape& shape) {
  if (shape.count() > 0 && (target == nullptr || source == nullptr))
    return InvalidArgument("the address of ", shape, " is null");
  return stream.Copy(target, source, shape.bytes());
}

absl::StatusOr<Tensor> Stage(fusor_op_stream& ops, const Tensor& wide,
                             const fusor_quantization& quantization) {
  ASSIGN_OR_RETURN(const Type type, FromC(quantization.type));
  const Shape shape = wide.shape.WithType(type);
  if (shape.bytes() > ops.staging_bytes) {
    RETURN_IF_ERROR(ops.stream->Synchronize());
    ASSIGN_OR_RETURN(ops.staging, ops.device->device->Allocate(shape.bytes()));
    ops.staging_bytes = shape.bytes();
  }
  return Tensor{ops.staging.get(), shape};
}

absl::Status Convert(fusor_op_stream& ops, std::string_view op, const Tensor& source,
                     const Tensor& target, const fusor_quantization& quantization) {
  return ops.ops.Enqueue(
      *ops.stream, op, {source}, {target},
      {{"type", NameOf(target.shape.type())}, {"range", {quantization.min, quantization.max}}});
}

}  // namespace

fusor_error* fusor_op_stream_create(fusor_device* device, void* const* stream, const char* options,
                                    fusor_op_stream** ops) {
  return GuardOn(device, [&] {
    REQUIRE_NOT_NULL(ops);
    ASSIGN_OR_RETURN(const UserOptions user, UserOptions::Parse(options));
    Device& owner = *device->device;
    ASSIGN_OR_RETURN(std::unique_ptr<Stream> queue,
                     stream != nullptr ? owner.Borrow(*stream) : owner.CreateStream());
    const CompileOptions target = {.device = owner.description(),
                                   .dnn = user.dnn.value_or(DnnRoute::kAuto),
                                   .allow_tf32 = user.allow_tf32};
    *ops = new fusor_op_stream{
        .device = device, .ops = {owner, target, user.autotune}, .stream = std::move(queue)};
    return absl::OkStatus();
  });
}

void fusor_op_stream_free(fusor_op_stream* ops) {
  if (ops == nullptr) return;
  fusor_error_free(GuardOn(ops->device, [&] {
    const std::unique_ptr<fusor_op_stream> owned(ops);
    return owned->stream->Synchronize();
  }));
}

fusor_error* fusor_op_stream_run(fusor_op_stream* ops, const char* name, const fusor_tensor* inputs,
                                 size_t input_count, const fusor_tensor* outputs,
                                 size_t output_count, const char* options) {
  return Step(ops, absl::NullSafeStringView(name), [&] {
    REQUIRE_NOT_NULL(name);
    ASSIGN_OR_RETURN(const auto read, TensorsAt(inputs, input_count));
    ASSIGN_OR_RETURN(const auto written, TensorsAt(outputs, output_count));
    ASSIGN_OR_RETURN(const OpOptions parsed, ParseOpOptions(absl::NullSafeStringView(options)));
    return ops->ops.Enqueue(*ops->stream, name, read, written, parsed);
  });
}

fusor_error* fusor_op_stream_upload(fusor_op_stream* ops, const void* host,
                                    const fusor_quantization* quantization,
                                    const fusor_tensor* target) {
  return Step(ops, "copy to device", [&] {
    ASSIGN_OR_RETURN(const auto tensors, TensorsAt(target, 1));
    if (quantization == nullptr) return Copy(*ops->stream, tensors[0].data, host, tensors[0].shape);
    ASSIGN_OR_RETURN(const Tensor narrow, Stage(*ops, tensors[0], *quantization));
    RETURN_IF_ERROR(Copy(*ops->stream, narrow.data, host, narrow.shape));
    return Convert(*ops, "dequantize", narrow, tensors[0], *quantization);
  });
}

fusor_error* fusor_op_stream_download(fusor_op_stream* ops, const fusor_tensor* source,
                                      const fusor_quantization* quantization, void* host) {
  return Step(ops, "copy to host", [&] {
    ASSIGN_OR_RETURN(const auto tensors, TensorsAt(source, 1));
    if (quantization == nullptr) return Copy(*ops->stream, host, tensors[0].data, tensors[0].shape);
    ASSIGN_OR_RETURN(const Tensor narrow, Stage(*ops, tensors[0], *quantization));
    RETURN_IF_ERROR(Convert(*ops, "quantize", tensors[0], narrow, *quantization));
    return Copy(*ops->stream, host, narrow.data, narrow.shape);
  });
}

fusor_error* fusor_op_stream_follow(fusor_op_stream* ops, fusor_op_stream* leader) {
  return Step(ops, "wait", [&] {
    REQUIRE_NOT_NULL(leader);
    if (leader->device != ops->device) return InvalidArgument("the leader is on another device");
    RETURN_IF_ERROR(At("the leader", leader->status));
    ASSIGN_OR_RETURN(const std::unique_ptr<Event> event, leader->stream->RecordUntimed());
    return ops->stream->WaitFor(*event);
  });
}

fusor_error* fusor_op_stream_wait(fusor_op_stream* ops) {
  return GuardOn(ops != nullptr ? ops->device : nullptr, [&] {
    // Work from before a failure still runs, so a failed stream waits too.
    ops->status.Update(ops->stream->Synchronize());
    return ops->status;
  });
}
