#include "runtime/libraries/libraries.h"

#include "runtime/cuda/cuda_device.h"
#include "runtime/libraries/lease.h"
#include "support/status.h"

namespace fusor {
namespace {

absl::StatusOr<LibraryLoader> LoaderOf(const std::string& name) {
  const auto found = LibraryRegistration::All().find(name);
  if (found == LibraryRegistration::All().end()) return Internal("there is no library ", name);
  return found->second;
}

absl::StatusOr<std::shared_ptr<Library>> Open(const std::string& name,
                                              const DeviceDescription& device) {
  ASSIGN_OR_RETURN(const LibraryLoader loader, LoaderOf(name));
  ASSIGN_OR_RETURN(const std::string version, loader.version());
  return Lease<Library>(std::pair(version, CurrentCudaContext()),
                        [&]() -> absl::StatusOr<Library*> {
                          ASSIGN_OR_RETURN(std::unique_ptr<Library> library, loader.open(device));
                          return library.release();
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
    ASSIGN_OR_RETURN(library, Open(call.library(), device_));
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
