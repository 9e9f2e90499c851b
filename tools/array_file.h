// NumPy's files of arrays. bf16 is the two-byte void type, as NumPy saves it.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "ir/literal.h"

namespace fusor {

using NamedArrays = std::map<std::string, Literal>;

// A .npz archive, or a .npy array, whose name is empty.
absl::StatusOr<NamedArrays> DecodeArrays(std::string_view bytes);
absl::StatusOr<std::string> EncodeNpz(const NamedArrays& arrays);

}  // namespace fusor
