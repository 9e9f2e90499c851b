// What keeps a module from exhausting the compiler. ir/shape.h has the limits on one array.
#pragma once

#include <cstddef>
#include <string_view>

#include "ir/module.h"

namespace fusor {

// A proto can be no larger.
inline constexpr size_t kMaxModuleBytes = INT32_MAX;

// Counts the instructions of HLO text or a binary proto without building any, since each takes
// hundreds of times its size in the file.
absl::Status CheckFileSize(std::string_view bytes);

// The compiler and the evaluator recurse into callees, and go through one again for each caller.
absl::Status CheckCallTree(const Module& module);

}  // namespace fusor
