// Fusor for C++17: owners for the C API's handles, a graph builder and the stream interface.
// docs/embedding.md is the guide. A failure throws fusor::Error, except where it sticks in a
// stream.
#ifndef FUSOR_FUSOR_HPP_
#define FUSOR_FUSOR_HPP_

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "fusor.h"

namespace fusor {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  explicit Error(const fusor_error* error)
      : std::runtime_error(fusor_error_message(error)), code_(fusor_error_code(error)) {}
  fusor_code code() const { return code_; }

 private:
  fusor_code code_;
};

namespace internal {

template <typename T>
using Owner = std::unique_ptr<T, void (*)(T*)>;

inline void Check(fusor_error* error) {
  const Owner<fusor_error> owner(error, fusor_error_free);
  if (error != nullptr) throw Error(error);
}

}  // namespace internal

struct Shape {
  fusor_type type;
  std::vector<int64_t> dims;

  static Shape Of(const fusor_shape& c) { return {c.type, {c.dims, c.dims + c.rank}}; }
  fusor_shape c() const { return {type, dims.size(), dims.data()}; }
  size_t bytes() const {
    const fusor_shape shape = c();
    return fusor_shape_bytes(&shape);
  }
};

// An array in device memory, which it does not own.
struct Tensor {
  void* data;
  Shape shape;
};

class Device {
 public:
  using Memory = std::shared_ptr<void>;

  explicit Device(const std::string& name = "auto") {
    internal::Check(fusor_device_get(name.c_str(), &device_));
  }

  fusor_device* get() const { return device_; }
  std::string name() const { return fusor_device_name(device_); }

  // For any stream. It must outlive the work that uses it.
  Memory Allocate(size_t bytes) const {
    void* address = nullptr;
    internal::Check(fusor_allocate(device_, nullptr, bytes, &address));
    Memory memory(address, [device = device_](void* freed) {
      fusor_error_free(fusor_free(device, nullptr, freed));
    });
    Synchronize();
    return memory;
  }
  void Copy(void* target, const void* source, size_t bytes, void* stream = nullptr) const {
    internal::Check(fusor_copy(device_, stream, target, source, bytes));
  }
  void Synchronize(void* stream = nullptr) const {
    internal::Check(fusor_synchronize(device_, stream));
  }

 private:
  fusor_device* device_ = nullptr;
};

class Executable {
 public:
  Executable(const Device& device, std::string_view bytes, const std::string& options = "") {
    fusor_executable* made = nullptr;
    internal::Check(
        fusor_compile(device.get(), bytes.data(), bytes.size(), options.c_str(), &made));
    executable_.reset(made);
  }

  const fusor_signature& signature() const {
    return *fusor_executable_signature(executable_.get());
  }

  void Enqueue(const std::vector<void*>& arguments, const std::vector<void*>& results,
               void* stream = nullptr, void* scratch = nullptr) const {
    if (arguments.size() != signature().argument_count ||
        results.size() != signature().result_count) {
      throw std::invalid_argument("the executable has " +
                                  std::to_string(signature().argument_count) + " arguments and " +
                                  std::to_string(signature().result_count) + " results");
    }
    internal::Check(
        fusor_execute(executable_.get(), stream, arguments.data(), results.data(), scratch));
  }

  std::string Serialize() const {
    const void* bytes = nullptr;
    size_t size = 0;
    internal::Check(fusor_executable_serialize(executable_.get(), &bytes, &size));
    return {static_cast<const char*>(bytes), size};
  }

 private:
  internal::Owner<fusor_executable> executable_{nullptr, fusor_executable_free};
};

class Builder {
 public:
  using Value = int64_t;
  using Values = std::vector<Value>;

  explicit Builder(const std::string& name = "graph") {
    fusor_builder* made = nullptr;
    internal::Check(fusor_builder_create(name.c_str(), &made));
    builder_.reset(made);
  }

  Value Parameter(const Shape& shape) {
    const fusor_shape c = shape.c();
    Value value = 0;
    internal::Check(fusor_builder_parameter(builder_.get(), &c, &value));
    return value;
  }

  Value Constant(const Shape& shape, const void* data) {
    const fusor_shape c = shape.c();
    Value value = 0;
    internal::Check(fusor_builder_constant(builder_.get(), &c, data, &value));
    return value;
  }

  Values Op(const std::string& name, const Values& operands, const std::string& options = "") {
    fusor_values results;
    internal::Check(fusor_builder_op(builder_.get(), name.c_str(), operands.data(), operands.size(),
                                     options.c_str(), &results));
    return List(results);
  }

  Values Hlo(const std::string& opcode, const Values& operands,
             const std::string& attributes = "") {
    return Instruction(opcode, operands, attributes, nullptr);
  }
  Values Hlo(const std::string& opcode, const Values& operands, const std::string& attributes,
             const Shape& shape) {
    const fusor_shape c = shape.c();
    return Instruction(opcode, operands, attributes, &c);
  }

  Shape ShapeOf(Value value) const {
    fusor_shape shape;
    internal::Check(fusor_builder_shape(builder_.get(), value, &shape));
    return Shape::Of(shape);
  }

  // The module's bytes.
  std::string Build(const Values& results) { return Build(results, Values(results.size(), -1)); }
  // `donors` has, for each result, the position of the parameter that it may overwrite, or -1.
  std::string Build(const Values& results, const std::vector<int64_t>& donors) {
    if (donors.size() != results.size())
      throw std::invalid_argument("each result needs a donor, or -1");
    const void* bytes = nullptr;
    size_t size = 0;
    internal::Check(fusor_builder_build(builder_.get(), results.data(), results.size(),
                                        donors.data(), &bytes, &size));
    return {static_cast<const char*>(bytes), size};
  }

 private:
  static Values List(fusor_values results) {
    Values values(results.count);
    for (Value& value : values) value = results.first++;
    return values;
  }

  Values Instruction(const std::string& opcode, const Values& operands,
                     const std::string& attributes, const fusor_shape* shape) {
    fusor_values results;
    internal::Check(fusor_builder_hlo(builder_.get(), opcode.c_str(), operands.data(),
                                      operands.size(), attributes.c_str(), shape, &results));
    return List(results);
  }

  internal::Owner<fusor_builder> builder_{nullptr, fusor_builder_free};
};

// The first failure sticks: later calls are skipped, and Wait throws it.
class OpStream {
 public:
  // With `stream`, it enqueues on the cudaStream_t that it points to.
  explicit OpStream(const Device& device, const std::string& options = "",
                    void* const* stream = nullptr) {
    fusor_op_stream* made = nullptr;
    internal::Check(fusor_op_stream_create(device.get(), stream, options.c_str(), &made));
    ops_.reset(made);
  }

  OpStream& Then(const std::string& op, const std::vector<Tensor>& inputs,
                 const std::vector<Tensor>& outputs, const std::string& options = "") {
    return Step(fusor_op_stream_run(ops_.get(), op.c_str(), List(inputs).data(), inputs.size(),
                                    List(outputs).data(), outputs.size(), options.c_str()));
  }
  OpStream& ThenCopyToDevice(const void* host, const Tensor& target,
                             const fusor_quantization* quantization = nullptr) {
    const fusor_tensor c = {target.data, target.shape.c()};
    return Step(fusor_op_stream_upload(ops_.get(), host, quantization, &c));
  }
  OpStream& ThenCopyToHost(const Tensor& source, void* host,
                           const fusor_quantization* quantization = nullptr) {
    const fusor_tensor c = {source.data, source.shape.c()};
    return Step(fusor_op_stream_download(ops_.get(), &c, quantization, host));
  }
  OpStream& ThenWaitFor(OpStream& leader) {
    return Step(fusor_op_stream_follow(ops_.get(), leader.ops_.get()));
  }

  bool ok() const { return ok_; }
  void Wait() {
    fusor_error* error = fusor_op_stream_wait(ops_.get());
    ok_ = error == nullptr;
    internal::Check(error);
  }

 private:
  static std::vector<fusor_tensor> List(const std::vector<Tensor>& tensors) {
    std::vector<fusor_tensor> list;
    list.reserve(tensors.size());
    for (const Tensor& tensor : tensors) list.push_back({tensor.data, tensor.shape.c()});
    return list;
  }

  OpStream& Step(fusor_error* error) {
    ok_ = error == nullptr;
    fusor_error_free(error);
    return *this;
  }

  internal::Owner<fusor_op_stream> ops_{nullptr, fusor_op_stream_free};
  bool ok_ = true;
};

}  // namespace v1
}  // namespace fusor

#endif  // FUSOR_FUSOR_HPP_
