#include "runtime/thunks/callbacks.h"

#include <cmath>
#include <map>
#include <mutex>

#include "absl/strings/escaping.h"
#include "ir/serialization/shape_proto.h"
#include "support/status.h"

namespace fusor {
namespace {

struct Registry {
  static Registry& Get() {
    static auto* const kRegistry = new Registry;
    return *kRegistry;
  }

  HostFunction Find(const std::string& name) {
    const std::lock_guard lock(mutex);
    const auto found = functions.find(name);
    return found != functions.end() ? found->second : nullptr;
  }

  std::mutex mutex;
  std::map<std::string, HostFunction> functions;
};

struct CallbackThunk : Thunk {
  absl::Status Enqueue(Stream& stream, absl::Span<void* const> buffers) override {
    const HostFunction function = Registry::Get().Find(name);
    if (function == nullptr)
      return InvalidArgument("no callback is named '", absl::CHexEscape(name), "'");
    std::vector<Literal> arguments(argument_shapes.begin(), argument_shapes.end());
    std::vector<Literal> results(result_shapes.begin(), result_shapes.end());
    // Even after a failure, no copy may outlive these arrays.
    absl::Status status;
    for (size_t i = 0; i < arguments.size(); ++i)
      status.Update(stream.Copy(arguments[i].data(), buffers[i], argument_shapes[i].bytes()));
    status.Update(stream.Synchronize());
    RETURN_IF_ERROR(status);
    RETURN_IF_ERROR(function(absl::MakeSpan(arguments), absl::MakeSpan(results)));
    for (size_t i = 0; i < results.size(); ++i)
      status.Update(stream.Copy(buffers[inputs + i], results[i].data(), result_shapes[i].bytes()));
    status.Update(stream.Synchronize());
    return status;
  }

  double recorded_launches() const override { return INFINITY; }

  std::string name;
  std::vector<Shape> argument_shapes;
  std::vector<Shape> result_shapes;
  size_t inputs = 0;
};

}  // namespace

void SetCallback(const std::string& name, HostFunction function) {
  Registry& registry = Registry::Get();
  const std::lock_guard lock(registry.mutex);
  registry.functions.erase(name);
  if (function != nullptr) registry.functions.emplace(name, std::move(function));
}

absl::StatusOr<std::unique_ptr<Thunk>> MakeCallbackThunk(const proto::Thunk& description) {
  auto thunk = std::make_unique<CallbackThunk>();
  thunk->name = description.callback().name();
  thunk->inputs = description.inputs_size();
  for (const proto::ShapeProto& shape : description.callback().arguments()) {
    ASSIGN_OR_RETURN(thunk->argument_shapes.emplace_back(), FromProto(shape));
  }
  for (const proto::ShapeProto& shape : description.callback().results()) {
    ASSIGN_OR_RETURN(thunk->result_shapes.emplace_back(), FromProto(shape));
  }
  return thunk;
}

}  // namespace fusor
