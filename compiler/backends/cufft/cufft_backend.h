#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// One call for each Fourier transform.
const Backend& CufftBackend();

}  // namespace fusor
