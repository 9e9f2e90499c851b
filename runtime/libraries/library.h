// What the runtime needs of a vendor's library.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/device.h"

namespace fusor {

// One of the ways that a library has to compute a call.
struct LibraryKernel {
  // Its place among the library's suggestions, which come best first.
  int rank = 0;
  // The library's own number for it.
  int64_t algorithm = 0;
  int64_t scratch_bytes = 0;
  // `buffers` holds the call's inputs and then its outputs.
  std::function<absl::Status(Stream&, absl::Span<void* const> buffers, void* scratch)> enqueue;
  // Whether `enqueue` waits for the device or copies from the host, and so cannot be recorded.
  bool needs_host = false;
};

// Up to `most` kernels, from `first_rank` on. Without one, a library may pass over the kernels that
// take long to set up.
struct KernelSearch {
  std::optional<int> first_rank;
  int most = 1;
};

// A handle on the current device, for one thread at a time. It must outlive its kernels.
class Library {
 public:
  virtual ~Library() = default;
  // At least one kernel for a LibraryThunk's config. Unimplemented if the library has none.
  virtual absl::StatusOr<std::vector<LibraryKernel>> Find(std::string_view config,
                                                          KernelSearch search) = 0;
};

// Both load the library, and say so if it is missing.
struct LibraryLoader {
  absl::StatusOr<std::unique_ptr<Library>> (*open)(const DeviceDescription&);
  // Its name and version, for people to read.
  absl::StatusOr<std::string> (*version)();
};

// For a library that a program can do without: if it fails, its calls are generated instead.
template <typename T>
absl::StatusOr<T> Optional(absl::StatusOr<T> loaded) {
  return loaded.ok() ? std::move(loaded) : absl::UnimplementedError(loaded.status().message());
}

// One of these at namespace scope is all that makes a library known.
struct LibraryRegistration {
  LibraryRegistration(const std::string& name, LibraryLoader loader) { All()[name] = loader; }
  static std::map<std::string, LibraryLoader>& All();
};

}  // namespace fusor
