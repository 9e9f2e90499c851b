#include "bindings/c/op_cache.h"

#include "absl/functional/overload.h"
#include "compiler/thunks/thunk_printer.h"
#include "ops/named_ops.h"
#include "support/status.h"

namespace fusor {
namespace {

using Tensors = OpCache::Tensors;

// Appends a length and then the bytes, so that different calls never have the same key.
template <typename T>
void AppendToKey(absl::Span<const T> values, std::string& key) {
  const size_t count = values.size();
  key.append(reinterpret_cast<const char*>(&count), sizeof(count));
  key.append(reinterpret_cast<const char*>(values.data()), count * sizeof(T));
}

void WriteKey(std::string_view op, Tensors inputs, const OpOptions& options, std::string& key) {
  key.clear();
  AppendToKey<char>(op, key);
  AppendToKey<size_t>({inputs.size()}, key);
  for (const Tensor& input : inputs) {
    key += static_cast<char>(input.shape.type());
    AppendToKey<int64_t>(input.shape.dims(), key);
  }
  for (const auto& [name, option] : options) {
    AppendToKey<char>(name, key);
    key += static_cast<char>(option.value.index());
    std::visit(
        absl::Overload([&](double number) { AppendToKey<double>({number}, key); },
                       [&](const std::string& word) { AppendToKey<char>(word, key); },
                       [&](const std::vector<double>& list) { AppendToKey<double>(list, key); }),
        option.value);
  }
}

bool Overlap(const Tensor& a, const Tensor& b) {
  const auto start = [](const Tensor& tensor) { return reinterpret_cast<intptr_t>(tensor.data); };
  return std::max(start(a), start(b)) <
         std::min(start(a) + a.shape.bytes(), start(b) + b.shape.bytes());
}

absl::Status CheckOutputs(Tensors inputs, Tensors outputs, const std::vector<Shape>& expected) {
  if (outputs.size() != expected.size())
    return InvalidArgument("it gives ", Shape::Tuple(expected), "; got ", outputs.size(),
                           " output(s)");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& output = outputs[i];
    if (output.shape != expected[i])
      return InvalidArgument("output ", i, " must be ", expected[i], "; got ", output.shape);
    const auto overlaps = [&](const Tensor& other) { return Overlap(output, other); };
    if (std::ranges::any_of(inputs, overlaps) || std::ranges::any_of(outputs.first(i), overlaps)) {
      return InvalidArgument("output ", i, " overlaps another array of the call");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Tensor::Validate() const {
  RETURN_IF_ERROR(shape.Validate());
  return data == nullptr && shape.count() > 0
             ? InvalidArgument("the address of ", shape, " is null")
             : absl::OkStatus();
}

absl::Status OpCache::Enqueue(Stream& stream, std::string_view op, Tensors inputs, Tensors outputs,
                              const OpOptions& options) {
  addresses_.clear();
  for (const Tensors tensors : {inputs, outputs}) {
    for (const Tensor& tensor : tensors) {
      RETURN_IF_ERROR(tensor.Validate());
      addresses_.push_back(tensor.data);
    }
  }
  WriteKey(op, inputs, options, key_);
  auto found = executables_.find(key_);
  if (found == executables_.end()) {
    ASSIGN_OR_RETURN(Executable executable, Compile(op, inputs, options));
    found = executables_.emplace(key_, std::move(executable)).first;
  }
  Executable& executable = found->second;
  RETURN_IF_ERROR(CheckOutputs(inputs, outputs, executable.result_shapes()));
  const auto addresses = absl::MakeConstSpan(addresses_);
  return executable.Enqueue(stream, addresses.first(inputs.size()), addresses.last(outputs.size()));
}

absl::StatusOr<Executable> OpCache::Compile(std::string_view op, Tensors inputs,
                                            const OpOptions& options) {
  Module module(op);
  Computation& entry = module.AppendComputation("main");
  Builder b(module, entry);
  Arrays parameters;
  for (const Tensor& input : inputs)
    parameters.push_back(b.Parameter(std::ssize(parameters), input.shape));
  ASSIGN_OR_RETURN(Instruction * results, CallOp(b, op, parameters, options));
  entry.set_root(results);

  ASSIGN_OR_RETURN(const proto::Executable program,
                   CompileFor(device_, module, options_, autotune_));
  if (autotune_.log != nullptr) *autotune_.log << DescribeThunks(program);
  return Executable::Load(device_, program);
}

}  // namespace fusor
