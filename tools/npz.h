// NumPy's .npz archives. bf16 is the two-byte void type, as NumPy saves it.
#pragma once

#include <map>
#include <string>

#include "ir/literal.h"

namespace fusor {

using NamedArrays = std::map<std::string, Literal>;

// Errors start with the path.
absl::StatusOr<NamedArrays> ReadNpz(const std::string& path);
absl::Status WriteNpz(const std::string& path, const NamedArrays& arrays);

}  // namespace fusor
