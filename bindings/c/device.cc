#include <atomic>
#include <iostream>
#include <map>
#include <mutex>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "bindings/c/boundary.h"
#include "runtime/cuda/cuda_device.h"
#include "runtime/host/host_device.h"

namespace fusor {
namespace {

constexpr int kHost = -1;

absl::StatusOr<fusor_device*> OpenOnce(int ordinal) {
  // Never closed: at exit, a framework may still be freeing memory or executables.
  static auto* const kOpen = new std::map<int, fusor_device>;
  static auto* const kMutex = new std::mutex;
  const std::lock_guard lock(*kMutex);
  if (!kOpen->contains(ordinal)) {
    ASSIGN_OR_RETURN(
        std::unique_ptr<Device> device,
        ordinal == kHost ? OpenHostDevice() : OpenCudaDevice(ordinal, /*makes_current=*/false));
    kOpen->emplace(ordinal, fusor_device{std::move(device), ordinal});
  }
  return &kOpen->at(ordinal);
}

absl::StatusOr<fusor_device*> Find(std::string_view name) {
  if (name == "host") return OpenOnce(kHost);
  int ordinal = 0;
  std::string_view number = name;
  if (name != "auto" && name != "cuda" &&
      !(absl::ConsumePrefix(&number, "cuda:") && absl::SimpleAtoi(number, &ordinal) &&
        ordinal >= 0))
    return InvalidArgument("a device is auto, cuda, cuda:N or host; got '", name, "'");
  absl::StatusOr<fusor_device*> gpu = OpenOnce(ordinal);
  // A GPU that is there but full should not quietly become a thousand times slower.
  if (gpu.ok() || absl::IsResourceExhausted(gpu.status())) return gpu;
  if (name != "auto")
    return absl::FailedPreconditionError(absl::StrCat(name, ": ", gpu.status().message()));
  static std::atomic_flag has_said;
  if (!absl::IsNotFound(gpu.status()) && !has_said.test_and_set()) {
    std::cerr << "fusor: running on the CPU, which is slow, because the GPU cannot be used: "
              << gpu.status().message() << "\n";
  }
  return OpenOnce(kHost);
}

absl::StatusOr<int64_t> ByteCount(size_t bytes) {
  if (bytes > 8 * kMaxElements)
    return absl::ResourceExhaustedError(absl::StrCat("no device has ", bytes, " bytes"));
  return static_cast<int64_t>(bytes);
}

}  // namespace
}  // namespace fusor

using namespace fusor;

fusor_error* fusor_device_get(const char* name, fusor_device** device) {
  return Guard([&] {
    REQUIRE_NOT_NULL(name);
    REQUIRE_NOT_NULL(device);
    ASSIGN_OR_RETURN(*device, Find(name));
    return absl::OkStatus();
  });
}

const char* fusor_device_name(const fusor_device* device) {
  return device != nullptr ? device->device->description().name.c_str() : "";
}

int fusor_device_ordinal(const fusor_device* device) {
  return device != nullptr ? device->ordinal : kHost;
}

fusor_error* fusor_allocate(fusor_device* device, void* stream, size_t bytes, void** memory) {
  return GuardOn(device, [&] {
    REQUIRE_NOT_NULL(memory);
    ASSIGN_OR_RETURN(const int64_t count, ByteCount(bytes));
    ASSIGN_OR_RETURN(*memory,
                     device->device->AllocateInOrder(*device->device->Borrow(stream), count));
    return absl::OkStatus();
  });
}

fusor_error* fusor_free(fusor_device* device, void* stream, void* memory) {
  if (memory == nullptr) return nullptr;
  return GuardOn(
      device, [&] { return device->device->FreeInOrder(*device->device->Borrow(stream), memory); });
}

fusor_error* fusor_allocate_pinned(fusor_device* device, size_t bytes, void** memory) {
  return GuardOn(device, [&] {
    REQUIRE_NOT_NULL(memory);
    ASSIGN_OR_RETURN(const int64_t count, ByteCount(bytes));
    ASSIGN_OR_RETURN(*memory, device->device->AllocatePinned(count));
    return absl::OkStatus();
  });
}

fusor_error* fusor_free_pinned(fusor_device* device, void* stream, void* memory) {
  if (memory == nullptr) return nullptr;
  return GuardOn(device, [&] {
    RETURN_IF_ERROR(device->device->Borrow(stream)->Synchronize());
    return device->device->FreePinned(memory);
  });
}

fusor_error* fusor_copy(fusor_device* device, void* stream, void* target, const void* source,
                        size_t bytes) {
  return GuardOn(device, [&] {
    if (bytes == 0) return absl::OkStatus();
    REQUIRE_NOT_NULL(target);
    REQUIRE_NOT_NULL(source);
    ASSIGN_OR_RETURN(const int64_t count, ByteCount(bytes));
    return device->device->Borrow(stream)->Copy(target, source, count);
  });
}

fusor_error* fusor_synchronize(fusor_device* device, void* stream) {
  return GuardOn(device, [&] { return device->device->Borrow(stream)->Synchronize(); });
}
