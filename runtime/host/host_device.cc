#include "runtime/host/host_device.h"

#include <algorithm>
#include <chrono>

#include "runtime/host/object_loader.h"
#include "support/host_memory.h"
#include "support/status.h"

namespace fusor {
namespace {

struct HostEvent : Event {
  absl::Status Synchronize() const override { return absl::OkStatus(); }
  absl::StatusOr<double> MicrosecondsSince(const Event& start) const override {
    return std::chrono::duration<double, std::micro>(time -
                                                     static_cast<const HostEvent&>(start).time)
        .count();
  }

  std::chrono::steady_clock::time_point time = std::chrono::steady_clock::now();
};

class HostRecording : public Recording {
 public:
  explicit HostRecording(std::function<absl::Status(Stream&)> work) : work_(std::move(work)) {}
  absl::Status Replay(Stream& stream) override { return work_(stream); }
  absl::StatusOr<bool> Patch(absl::FunctionRef<absl::Status(Stream&)>) override { return false; }

 private:
  std::function<absl::Status(Stream&)> work_;
};

class HostStream : public Stream {
 public:
  absl::Status Copy(void* target, const void* source, int64_t bytes) override {
    std::copy_n(static_cast<const char*>(source), bytes, static_cast<char*>(target));
    return absl::OkStatus();
  }
  absl::Status Zero(void* target, int64_t bytes) override {
    std::fill_n(static_cast<char*>(target), bytes, 0);
    return absl::OkStatus();
  }
  absl::StatusOr<std::unique_ptr<Event>> Record() override { return std::make_unique<HostEvent>(); }
  absl::Status RecordAgain(Event&) override { return absl::OkStatus(); }
  absl::Status WaitFor(const Event&) override { return absl::OkStatus(); }
  absl::Status Synchronize() override { return absl::OkStatus(); }
  absl::StatusOr<std::unique_ptr<Recording>> Capture(
      std::function<absl::Status(Stream&)> work) override {
    return std::make_unique<HostRecording>(std::move(work));
  }
  void* native_handle() const override { return nullptr; }
  absl::StatusOr<uint64_t> Id() const override { return 0; }
};

class EmulatedKernel : public LoadedKernel {
 public:
  EmulatedKernel(LoadedObject code, proto::LaunchShape launch)
      : code_(std::move(code)), launch_(std::move(launch)) {}

  absl::Status Launch(Stream&, absl::Span<void* const> arguments, bool) override {
    return RunGrid(code_.entry, launch_, arguments);
  }

 private:
  LoadedObject code_;
  proto::LaunchShape launch_;
};

class HostDevice : public Device {
 public:
  explicit HostDevice(DeviceDescription description) : description_(std::move(description)) {
    description_.arch = kHostArch;
  }

  const DeviceDescription& description() const override { return description_; }

  absl::StatusOr<DeviceBuffer> Allocate(int64_t bytes) override {
    DeviceBuffer buffer(TryAllocateHost(bytes, kBufferAlignment).release(), FreeHostMemory());
    if (buffer == nullptr) return absl::ResourceExhaustedError(OutOfHostMemory(bytes).what());
    std::fill_n(buffer.get(), bytes, '\xFF');  // NaNs, so that an element nobody wrote shows.
    return buffer;
  }

  absl::StatusOr<std::unique_ptr<Stream>> CreateStream() override {
    return std::make_unique<HostStream>();
  }

  absl::StatusOr<std::unique_ptr<LoadedKernel>> Load(const proto::Kernel& kernel) override {
    ASSIGN_OR_RETURN(LoadedObject code, LoadObject(kernel.image(), kernel.name()));
    return std::make_unique<EmulatedKernel>(std::move(code), kernel.launch());
  }

  absl::Status Enter(absl::FunctionRef<absl::Status()> work) override { return work(); }
  std::unique_ptr<Stream> Borrow(void*) override { return std::make_unique<HostStream>(); }

  absl::StatusOr<void*> AllocatePinned(int64_t bytes) override {
    ASSIGN_OR_RETURN(DeviceBuffer buffer, Allocate(bytes));
    return buffer.release();
  }
  absl::Status FreePinned(void* memory) override {
    FreeHostMemory()(static_cast<char*>(memory));
    return absl::OkStatus();
  }
  absl::StatusOr<void*> AllocateInOrder(Stream&, int64_t bytes) override {
    return AllocatePinned(bytes);
  }
  absl::Status FreeInOrder(Stream&, void* memory) override { return FreePinned(memory); }

 private:
  DeviceDescription description_;
};

}  // namespace

std::unique_ptr<Device> OpenHostDevice() { return OpenHostDevice(*DescribeArch(kHostArch)); }

std::unique_ptr<Device> OpenHostDevice(DeviceDescription description) {
  return std::make_unique<HostDevice>(std::move(description));
}

}  // namespace fusor
