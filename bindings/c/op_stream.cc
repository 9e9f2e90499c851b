#include "bindings/op_stream.h"

#include "bindings/c/boundary.h"

using namespace fusor;

struct fusor_op_stream {
  fusor_device* device;
  OpStream stream;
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

absl::StatusOr<Quantization> QuantizationOf(const fusor_quantization& given) {
  ASSIGN_OR_RETURN(const Type type, FromC(given.type));
  return Quantization{type, given.min, given.max};
}

// A bad argument sticks like any other failure.
fusor_error* Step(fusor_op_stream* ops, absl::FunctionRef<absl::Status(OpStream&)> call) {
  return GuardOn(ops != nullptr ? ops->device : nullptr,
                 [&] { return ops->stream.Fail(call(ops->stream)).status(); });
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
    *ops = new fusor_op_stream{
        device,
        OpStream(owner, {user.dnn.value_or(DnnRoute::kAuto), user.allow_tf32, user.autotune},
                 std::move(queue))};
    return absl::OkStatus();
  });
}

void fusor_op_stream_free(fusor_op_stream* ops) {
  if (ops == nullptr) return;
  fusor_error_free(GuardOn(ops->device, [&] {
    delete ops;
    return absl::OkStatus();
  }));
}

fusor_error* fusor_op_stream_run(fusor_op_stream* ops, const char* name, const fusor_tensor* inputs,
                                 size_t input_count, const fusor_tensor* outputs,
                                 size_t output_count, const char* options) {
  return Step(ops, [&](OpStream& stream) {
    REQUIRE_NOT_NULL(name);
    ASSIGN_OR_RETURN(const auto read, At(name, TensorsAt(inputs, input_count)));
    ASSIGN_OR_RETURN(const auto written, At(name, TensorsAt(outputs, output_count)));
    ASSIGN_OR_RETURN(const OpOptions parsed,
                     At(name, ParseOpOptions(absl::NullSafeStringView(options))));
    return stream.Then(name, read, written, parsed).status();
  });
}

fusor_error* fusor_op_stream_upload(fusor_op_stream* ops, const void* host,
                                    const fusor_quantization* quantization,
                                    const fusor_tensor* target) {
  return Step(ops, [&](OpStream& stream) {
    ASSIGN_OR_RETURN(const auto tensors, TensorsAt(target, 1));
    if (quantization == nullptr) return stream.ThenCopyToDevice(host, tensors[0]).status();
    ASSIGN_OR_RETURN(const Quantization narrow, QuantizationOf(*quantization));
    return stream.ThenCopyToDevice(host, narrow, tensors[0]).status();
  });
}

fusor_error* fusor_op_stream_download(fusor_op_stream* ops, const fusor_tensor* source,
                                      const fusor_quantization* quantization, void* host) {
  return Step(ops, [&](OpStream& stream) {
    ASSIGN_OR_RETURN(const auto tensors, TensorsAt(source, 1));
    if (quantization == nullptr) return stream.ThenCopyToHost(tensors[0], host).status();
    ASSIGN_OR_RETURN(const Quantization narrow, QuantizationOf(*quantization));
    return stream.ThenCopyToHost(tensors[0], narrow, host).status();
  });
}

fusor_error* fusor_op_stream_follow(fusor_op_stream* ops, fusor_op_stream* leader) {
  return Step(ops, [&](OpStream& stream) {
    REQUIRE_NOT_NULL(leader);
    if (leader->device != ops->device) return InvalidArgument("the leader is on another device");
    std::unique_ptr<Event> event;
    RETURN_IF_ERROR(At("the leader", leader->stream.ThenRecord(event).status()));
    return stream.ThenWaitFor(event).status();
  });
}

fusor_error* fusor_op_stream_wait(fusor_op_stream* ops) {
  return Step(ops, [](OpStream& stream) { return stream.Wait(); });
}
