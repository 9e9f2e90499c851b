#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// One call for each factorization or triangular solve of matrices that are not tiny.
const Backend& CusolverBackend();

}  // namespace fusor
