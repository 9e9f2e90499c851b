#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// cuBLASLt, for matmuls and for the convs that are matrix products, with their epilogues.
const Backend& CublasBackend();

}  // namespace fusor
