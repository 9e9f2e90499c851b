#include "runtime/libraries/libraries.h"

#include <mutex>

#include "runtime/cuda/cuda_device.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::StatusOr<LibraryLoader> LoaderOf(const std::string& name) {
  const auto found = LibraryRegistration::All().find(name);
  if (found == LibraryRegistration::All().end()) return Internal("there is no library ", name);
  return found->second;
}

// Destroying a handle waits for the whole device, which spoils any capture in progress. So one that
// is dropped waits for its next user.
absl::StatusOr<std::shared_ptr<Library>> Lease(const std::string& name,
                                               const DeviceDescription& device) {
  using Key = std::pair<std::string, const void*>;
  static auto* const kIdle = new std::multimap<Key, std::unique_ptr<Library>>;
  static auto* const kMutex = new std::mutex;
  ASSIGN_OR_RETURN(const LibraryLoader loader, LoaderOf(name));
  ASSIGN_OR_RETURN(const std::string version, loader.version());
  const Key key = {version, CurrentCudaContext()};
  const std::lock_guard lock(*kMutex);
  std::unique_ptr<Library> library;
  if (auto idle = kIdle->extract(key)) {
    library = std::move(idle.mapped());
  } else {
    ASSIGN_OR_RETURN(library, loader.open(device));
  }
  return std::shared_ptr<Library>(library.release(), [key](Library* returned) {
    const std::lock_guard returning(*kMutex);
    kIdle->emplace(key, returned);
  });
}

}  // namespace

absl::StatusOr<std::string> VersionOfLibrary(const std::string& name) {
  ASSIGN_OR_RETURN(const LibraryLoader loader, LoaderOf(name));
  return loader.version();
}

absl::StatusOr<std::vector<LibraryKernel>> Libraries::Find(const proto::LibraryThunk& call,
                                                           int most) {
  const std::optional<int> first = call.has_rank() ? std::optional(call.rank()) : std::nullopt;
  const auto key = [&](std::optional<int> rank) {
    return std::tuple(call.library(), call.config(), rank);
  };
  if (const auto known = found_.find(key(first)); most == 1 && known != found_.end())
    return std::vector{known->second};
  std::shared_ptr<Library>& library = open_[call.library()];
  if (library == nullptr) {
    ASSIGN_OR_RETURN(library, Lease(call.library(), device_));
  }
  ASSIGN_OR_RETURN(std::vector<LibraryKernel> kernels, library->Find(call.config(), {first, most}));
  for (LibraryKernel& kernel : kernels) {
    kernel.enqueue = [held = std::pair(library, std::move(kernel.enqueue))](auto&&... arguments) {
      return held.second(arguments...);
    };
    found_[key(kernel.rank)] = kernel;
  }
  found_[key(first)] = kernels[0];
  return kernels;
}

}  // namespace fusor
