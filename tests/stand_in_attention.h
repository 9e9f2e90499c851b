#pragma once

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "runtime/libraries/cudnn/config.pb.h"

namespace fusor {

// Does on the host what the config asks of cuDNN, and leaves the buffers' other bytes alone.
absl::Status RunAttention(const proto::CudnnAttention& config, absl::Span<void* const> buffers);

}  // namespace fusor
