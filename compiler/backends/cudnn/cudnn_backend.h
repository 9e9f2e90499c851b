#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// cuDNN, for convs with their epilogues. Under DnnRoute::kCudnn it also claims batch norms, pools
// and local response norms.
const Backend& CudnnBackend();

}  // namespace fusor
