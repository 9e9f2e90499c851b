#include "bindings/op_stream.h"

#include "absl/functional/overload.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "compiler/thunks/thunk_printer.h"
#include "ops/named_ops.h"
#include "support/status.h"

namespace fusor {
namespace {

using Tensors = absl::Span<const Tensor>;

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

std::string Describe(Tensors tensors) {
  return absl::StrJoin(tensors, ", ", [](std::string* out, const Tensor& tensor) {
    absl::StrAppendFormat(out, "%v at %p", tensor.shape, tensor.data);
  });
}

absl::Status CheckArray(const void* address, const Shape& shape) {
  if (shape.is_tuple()) return InvalidArgument("a tensor must be an array; got ", shape);
  RETURN_IF_ERROR(shape.Validate());
  return address == nullptr && shape.count() > 0
             ? InvalidArgument("the address of ", shape, " is null")
             : absl::OkStatus();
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

OpOptions ConversionTo(Type type, const Quantization& quantization) {
  return {{"type", NameOf(type)}, {"range", {quantization.min, quantization.max}}};
}

}  // namespace

OpStream::OpStream(Device& device, OpStreamOptions options, std::unique_ptr<Stream> stream)
    : device_(device), options_(std::move(options)), stream_(std::move(stream)) {
  if (stream_ != nullptr) return;
  absl::StatusOr<std::unique_ptr<Stream>> created = device.CreateStream();
  status_ = created.status();
  if (created.ok()) stream_ = *std::move(created);
}

OpStream::~OpStream() { Wait().IgnoreError(); }

// Work from before a failure still runs, so a failed stream waits too.
absl::Status OpStream::Wait() {
  if (stream_ != nullptr) status_.Update(stream_->Synchronize());
  return status_;
}

OpStream& OpStream::Step(std::string_view name, absl::FunctionRef<std::string()> describe,
                         absl::FunctionRef<absl::Status()> work) {
  if (options_.log != nullptr)
    *options_.log << name << "(" << describe() << (ok() ? ")\n" : "): skipped\n");
  if (!ok()) return *this;
  status_ = work();
  // An op's own checks have named it already.
  if (!ok() && !status_.message().starts_with(name)) status_ = At(name, status_);
  return *this;
}

OpStream& OpStream::Then(std::string_view op, Tensors inputs, Tensors outputs,
                         const OpOptions& options) {
  return Step(
      op,
      [&] {
        return absl::StrCat(Describe(inputs), " -> ", Describe(outputs), "; ", ToJson(options));
      },
      [&] { return Enqueue(op, inputs, outputs, options); });
}

absl::Status OpStream::Enqueue(std::string_view op, Tensors inputs, Tensors outputs,
                               const OpOptions& options) {
  addresses_.clear();
  for (const Tensors tensors : {inputs, outputs}) {
    for (const Tensor& tensor : tensors)
      RETURN_IF_ERROR(CheckArray(addresses_.emplace_back(tensor.data), tensor.shape));
  }
  WriteKey(op, inputs, options, key_);
  auto found = executables_.find(key_);
  if (found == executables_.end()) {
    ASSIGN_OR_RETURN(Executable executable, CompileCall(op, inputs, options));
    found = executables_.emplace(key_, std::move(executable)).first;
  }
  Executable& executable = found->second;
  RETURN_IF_ERROR(CheckOutputs(inputs, outputs, executable.result_shapes()));
  const auto addresses = absl::MakeConstSpan(addresses_);
  return executable.Enqueue(*stream_, addresses.first(inputs.size()),
                            addresses.last(outputs.size()));
}

absl::StatusOr<Executable> OpStream::CompileCall(std::string_view op, Tensors inputs,
                                                 const OpOptions& options) {
  Module module(op);
  Computation& entry = module.AppendComputation("main");
  Builder b(module, entry);
  Arrays parameters;
  for (const Tensor& input : inputs)
    parameters.push_back(b.Parameter(std::ssize(parameters), input.shape));
  ASSIGN_OR_RETURN(Instruction * results, CallOp(b, op, parameters, options));
  entry.set_root(results);

  const CompileOptions target = {
      .device = device_.description(), .dnn = options_.dnn, .allow_tf32 = options_.allow_tf32};
  ASSIGN_OR_RETURN(const proto::Executable program,
                   CompileFor(device_, module, target, options_.autotune));
  if (options_.log != nullptr) *options_.log << DescribeThunks(program);
  return Executable::Load(device_, program, options_.log);
}

absl::Status OpStream::Copy(void* target, const void* source, const Shape& shape) {
  RETURN_IF_ERROR(CheckArray(target, shape));
  RETURN_IF_ERROR(CheckArray(source, shape));
  return stream_->Copy(target, source, shape.bytes());
}

OpStream& OpStream::ThenCopyToDevice(const void* host, const Tensor& target) {
  return Step(
      "copy to device", [&] { return absl::StrFormat("%p -> %s", host, Describe({target})); },
      [&] { return Copy(target.data, host, target.shape); });
}

OpStream& OpStream::ThenCopyToHost(const Tensor& source, void* host) {
  return Step(
      "copy to host", [&] { return absl::StrFormat("%s -> %p", Describe({source}), host); },
      [&] { return Copy(host, source.data, source.shape); });
}

absl::StatusOr<Tensor> OpStream::Stage(const Shape& shape) {
  RETURN_IF_ERROR(shape.Validate());
  if (shape.bytes() > staging_bytes_) {
    RETURN_IF_ERROR(stream_->Synchronize());
    ASSIGN_OR_RETURN(staging_, device_.Allocate(shape.bytes()));
    staging_bytes_ = shape.bytes();
  }
  return Tensor{staging_.get(), shape};
}

OpStream& OpStream::ThenCopyToDevice(const void* host, Quantization quantization,
                                     const Tensor& target) {
  return Step(
      "quantized copy to device",
      [&] { return absl::StrFormat("%p -> %s", host, Describe({target})); },
      [&] {
        ASSIGN_OR_RETURN(const Tensor narrow, Stage(target.shape.WithType(quantization.type)));
        RETURN_IF_ERROR(Copy(narrow.data, host, narrow.shape));
        return Enqueue("dequantize", {narrow}, {target},
                       ConversionTo(target.shape.type(), quantization));
      });
}

OpStream& OpStream::ThenCopyToHost(const Tensor& source, Quantization quantization, void* host) {
  return Step(
      "quantized copy to host",
      [&] { return absl::StrFormat("%s -> %p", Describe({source}), host); },
      [&] {
        ASSIGN_OR_RETURN(const Tensor narrow, Stage(source.shape.WithType(quantization.type)));
        RETURN_IF_ERROR(
            Enqueue("quantize", {source}, {narrow}, ConversionTo(quantization.type, quantization)));
        return Copy(host, narrow.data, narrow.shape);
      });
}

OpStream& OpStream::ThenRecord(std::unique_ptr<Event>& event) {
  event = nullptr;
  return Step(
      "record", [] { return ""; },
      [&] {
        ASSIGN_OR_RETURN(event, stream_->Record());
        return absl::OkStatus();
      });
}

OpStream& OpStream::ThenWaitFor(const std::unique_ptr<Event>& event) {
  return Step(
      "wait", [] { return ""; },
      [&] {
        return event != nullptr
                   ? stream_->WaitFor(*event)
                   : InvalidArgument("the event was never recorded; its stream may have failed");
      });
}

}  // namespace fusor
