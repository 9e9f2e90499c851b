// The PJRT plugin: one device, whose work all goes on its default stream. It sees Fusor only
// through the C API.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "fusor/fusor.h"
#include "xla/pjrt/c/pjrt_c_api.h"

struct PJRT_Error {
  PJRT_Error_Code code;
  std::string message;
};

namespace fusor::pjrt {

inline constexpr PJRT_Error* kOk = nullptr;

// Takes over an error of the C API, or null.
PJRT_Error* Adopt(fusor_error* error);

#define PJRT_TRY(...) \
  if (PJRT_Error* error = ::fusor::pjrt::Adopt(__VA_ARGS__)) return error

// Fills a pair of PJRT's output fields from what outlives the call.
template <typename Range, typename Pointer>
PJRT_Error* Show(Range&& range, Pointer& data, size_t& size) {
  data = range.data();
  size = range.size();
  return kOk;
}

// Makes a table entry of a function that may return nothing or run out of memory.
template <typename Args, typename Body>
void Define(PJRT_Error* (*&entry)(Args*), Body) {
  entry = [](Args* args) -> PJRT_Error* {
    try {
      if constexpr (std::is_same_v<decltype(Body()(*args)), PJRT_Error*>) {
        return Body()(*args);
      } else {
        Body()(*args);
        return kOk;
      }
    } catch (const std::bad_alloc&) {
      return new PJRT_Error{PJRT_Error_Code_RESOURCE_EXHAUSTED, "out of host memory"};
    }
  };
}

// The end of some work on the stream.
class Completion {
 public:
  // It owns the error that it gets.
  using Callback = std::function<void(PJRT_Error*)>;

  void Finish(const PJRT_Error* error);
  bool is_finished();
  void Then(Callback callback);
  PJRT_Error* Wait();

 private:
  PJRT_Error* CopyOfError() const { return error_ ? new PJRT_Error(*error_) : kOk; }

  std::mutex mutex_;
  std::condition_variable finished_;
  bool is_finished_ = false;
  std::optional<PJRT_Error> error_;
  std::vector<Callback> callbacks_;
};

// Waits for the stream on a thread of its own, so that JAX can run ahead of the device.
class Watcher {
 public:
  explicit Watcher(fusor_device* device);
  ~Watcher();

  // Of all that has been enqueued.
  std::shared_ptr<Completion> Mark();

 private:
  void Watch();

  fusor_device* device_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::shared_ptr<Completion>> pending_;
  bool is_closing_ = false;
  std::thread thread_;
};

// Freed in the stream's order, so it may be dropped while work still uses it.
using Memory = std::shared_ptr<void>;
PJRT_Error* Allocate(const PJRT_Memory& space, size_t bytes, Memory& memory);

// Of arrays and scratch.
struct MemoryUsage {
  std::atomic<int64_t> bytes = 0;
  std::atomic<int64_t> peak_bytes = 0;
};

PJRT_Buffer_Type ToPjrt(fusor_type type);

void DefineEvents(PJRT_Api& api);
void DefineClient(PJRT_Api& api);
void DefineBuffers(PJRT_Api& api);
void DefineExecutables(PJRT_Api& api);
void DefineDescriptions(PJRT_Api& api);

}  // namespace fusor::pjrt

struct PJRT_Event {
  std::shared_ptr<fusor::pjrt::Completion> completion;
};

struct PJRT_DeviceDescription {
  std::string kind;
};

struct PJRT_Memory {
  std::string_view kind() const { return is_pinned ? "pinned_host" : "device"; }

  PJRT_Client* client;
  bool is_pinned = false;
};

struct PJRT_Device {
  PJRT_Client* client;
  PJRT_DeviceDescription description;
};

struct PJRT_Client {
  explicit PJRT_Client(fusor_device* opened)
      : fusor(opened), device{this, {fusor_device_name(opened)}}, watcher(opened) {}

  fusor_device* fusor;
  PJRT_Device device;
  PJRT_Memory memory{this};
  PJRT_Memory pinned_memory{this, true};
  std::vector<PJRT_Device*> devices{&device};
  std::vector<PJRT_Memory*> memories{&memory, &pinned_memory};
  fusor::pjrt::Watcher watcher;
  // Memory may be freed after the client is gone.
  std::shared_ptr<fusor::pjrt::MemoryUsage> usage = std::make_shared<fusor::pjrt::MemoryUsage>();
  // Guards the `memory` of every buffer.
  std::mutex buffer_mutex;
};

struct PJRT_Executable {
  explicit PJRT_Executable(fusor_executable* compiled);
  const fusor_signature& signature() const { return *fusor_executable_signature(fusor.get()); }

  std::shared_ptr<fusor_executable> fusor;
  // The results' types and dimensions, and the costs, as PJRT lists them.
  std::vector<PJRT_Buffer_Type> types;
  std::vector<int64_t> dims;
  std::vector<size_t> ranks;
  std::vector<PJRT_NamedValue> costs;
};

struct PJRT_LoadedExecutable {
  PJRT_Client* client;
  PJRT_Executable executable;
  bool is_deleted = false;
};

struct PJRT_Buffer {
  fusor_shape shape() const { return {type, dims.size(), dims.data()}; }
  size_t bytes() const {
    const fusor_shape own = shape();
    return fusor_shape_bytes(&own);
  }
  // Null once it has been deleted or donated.
  fusor::pjrt::Memory Hold() const {
    const std::lock_guard lock(client->buffer_mutex);
    return memory;
  }
  fusor::pjrt::Memory Take() {
    const std::lock_guard lock(client->buffer_mutex);
    return std::move(memory);
  }

  PJRT_Client* client;
  fusor_type type;
  std::vector<int64_t> dims;
  fusor::pjrt::Memory memory;
  std::shared_ptr<fusor::pjrt::Completion> written;
  PJRT_Memory* space = &client->memory;
};
