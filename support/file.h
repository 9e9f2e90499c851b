// Whole-file I/O. Errors name the path.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace fusor {

// A leading ~ becomes the user's home folder, as in a shell.
std::string ExpandHome(std::string_view path);

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_bytes = SIZE_MAX);

// Replaces the file in one step: a failure or a kill leaves the old contents.
absl::Status WriteFile(const std::string& path, std::string_view contents);

}  // namespace fusor
