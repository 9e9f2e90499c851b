// NumPy's .npy format for one array.
#pragma once

#include <string>
#include <string_view>

#include "ir/literal.h"

namespace fusor {

bool LooksLikeNpy(std::string_view bytes);
// Takes either byte order, and C or Fortran order.
absl::StatusOr<Literal> DecodeNpy(std::string_view bytes);
std::string EncodeNpy(const Literal& array);

}  // namespace fusor
