#include "runtime/thunks/callbacks.h"

#include "bindings/c/boundary.h"
#include "ir/serialization/module_file.h"

using namespace fusor;

namespace {

std::vector<fusor_tensor> TensorsOf(absl::Span<Literal> arrays) {
  std::vector<fusor_tensor> tensors;
  for (Literal& array : arrays) tensors.push_back({array.data(), ToC(array.shape())});
  return tensors;
}

absl::Status Call(fusor_callback callback, void* context, absl::Span<Literal> arguments,
                  absl::Span<Literal> results) {
  const std::vector<fusor_tensor> inputs = TensorsOf(arguments);
  const std::vector<fusor_tensor> outputs = TensorsOf(results);
  const ForkBarrier::Pause pause;
  const char* message =
      callback(context, inputs.data(), inputs.size(), outputs.data(), outputs.size());
  return message == nullptr ? absl::OkStatus() : Internal(message);
}

absl::StatusOr<std::string> Convert(fusor_converter converter, std::string_view stablehlo) {
  const void* module = "";
  size_t size = 0;
  const ForkBarrier::Pause pause;
  if (const char* message = converter(stablehlo.data(), stablehlo.size(), &module, &size))
    return InvalidArgument(message);
  return std::string(static_cast<const char*>(module), size);
}

}  // namespace

fusor_error* fusor_callback_set(const char* name, fusor_callback callback, void* context) {
  return Guard([&] {
    REQUIRE_NOT_NULL(name);
    SetCallback(name,
                callback != nullptr ? std::bind_front(Call, callback, context) : HostFunction());
    return absl::OkStatus();
  });
}

fusor_error* fusor_converter_set(fusor_converter converter) {
  return Guard([&] {
    SetStableHloConverter(converter != nullptr ? std::bind_front(Convert, converter)
                                               : StableHloConverter());
    return absl::OkStatus();
  });
}
