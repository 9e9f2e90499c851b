// The libraries in use on a device, each loaded when it is first needed.
#pragma once

#include <tuple>

#include "runtime/libraries/library.h"

namespace fusor {

// Its name and version, for people to read.
absl::StatusOr<std::string> VersionOfLibrary(const std::string& name);

// For the current device, and one thread at a time.
class Libraries {
 public:
  explicit Libraries(DeviceDescription device) : device_(std::move(device)) {}

  // From 1 to `most` kernels, starting at the call's rank. Each keeps its library's handle alive.
  absl::StatusOr<std::vector<LibraryKernel>> Find(const proto::LibraryThunk& call, int most);

 private:
  DeviceDescription device_;
  std::map<std::string, std::shared_ptr<Library>> open_;
  // By library, config and rank. A model repeats its layers, and a search takes milliseconds.
  std::map<std::tuple<std::string, std::string, std::optional<int>>, LibraryKernel> found_;
};

}  // namespace fusor
