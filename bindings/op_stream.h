// The stream interface: named ops on device buffers, one call at a time.
//
//   stream.Then("pool", {x}, {y}, {{"mode", "max"}, {"window", 2}})
//       .Then("activation", {y}, {z}, {{"mode", "relu"}})
//       .ThenCopyToHost(z, host);
//   absl::Status status = stream.Wait();
//
// Each call is a graph of one op, compiled the first time that it is seen. docs/ops.md lists the
// ops.

#pragma once

#include <memory>
#include <ostream>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "compiler/jit.h"
#include "ir/op_options.h"
#include "runtime/executable.h"

namespace fusor {

// A row-major array in device memory, aligned to 16 bytes.
struct Tensor {
  void* data = nullptr;
  Shape shape;
};

// How numbers in [min, max] are kept as u8, u16 or u32.
struct Quantization {
  Type type = Type::kU8;
  double min = 0;
  double max = 1;
};

struct OpStreamOptions {
  DnnRoute dnn = DnnRoute::kAuto;
  bool allow_tf32 = true;
  AutotuneOptions autotune;
  // If set, gets each call with its arguments, and the thunks of each new one.
  std::ostream* log = nullptr;
};

// The first failure sticks: later calls are skipped, and `status` and `Wait` report it. Memory must
// stay valid until the work that uses it is done. One thread at a time may use a stream.
class OpStream {
 public:
  // Without `stream`, it creates its own. The device must outlive it.
  explicit OpStream(Device& device, OpStreamOptions options = {},
                    std::unique_ptr<Stream> stream = nullptr);
  // Waits for the work that is left.
  ~OpStream();

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  absl::Status Wait();
  // Takes a failure of the caller's as the stream's own, unless it has one.
  OpStream& Fail(const absl::Status& status) {
    status_.Update(status);
    return *this;
  }

  // No output may overlap another array of the call.
  OpStream& Then(std::string_view op, absl::Span<const Tensor> inputs,
                 absl::Span<const Tensor> outputs, const OpOptions& options = {});

  // With memory from Device::AllocatePinned, these return before the copy is done.
  OpStream& ThenCopyToDevice(const void* host, const Tensor& target);
  OpStream& ThenCopyToHost(const Tensor& source, void* host);
  // The host's side is quantized. The device converts, so only the narrow bytes cross the bus.
  OpStream& ThenCopyToDevice(const void* host, Quantization quantization, const Tensor& target);
  OpStream& ThenCopyToHost(const Tensor& source, Quantization quantization, void* host);

  // A stream that has failed leaves `event` null, and a stream that waits for null fails too.
  OpStream& ThenRecord(std::unique_ptr<Event>& event);
  OpStream& ThenWaitFor(const std::unique_ptr<Event>& event);

 private:
  // Runs a call unless the stream has failed. `describe` gives its arguments for the log.
  OpStream& Step(std::string_view name, absl::FunctionRef<std::string()> describe,
                 absl::FunctionRef<absl::Status()> work);
  absl::Status Enqueue(std::string_view op, absl::Span<const Tensor> inputs,
                       absl::Span<const Tensor> outputs, const OpOptions& options);
  absl::StatusOr<Executable> CompileCall(std::string_view op, absl::Span<const Tensor> inputs,
                                         const OpOptions& options);
  absl::Status Copy(void* target, const void* source, const Shape& shape);
  // Device memory for the narrow side of a quantized copy.
  absl::StatusOr<Tensor> Stage(const Shape& shape);

  Device& device_;
  OpStreamOptions options_;
  absl::Status status_;
  absl::flat_hash_map<std::string, Executable> executables_;
  // Kept between calls, so that a cached one allocates nothing.
  std::string key_;
  std::vector<void*> addresses_;
  DeviceBuffer staging_;
  int64_t staging_bytes_ = 0;
  std::unique_ptr<Stream> stream_;
};

}  // namespace fusor
