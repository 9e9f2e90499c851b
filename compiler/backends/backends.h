// The list of backends.
#pragma once

#include "compiler/backends/backend.h"

namespace fusor {

// Of two equal estimates, the earlier backend's wins.
absl::Span<const Backend* const> Backends();

// Every backend's offers, the best estimate first; or the generated backend's reason for refusing.
absl::StatusOr<std::vector<Candidate>> CollectOffers(const FusionView& view,
                                                     const CompileOptions& options);

}  // namespace fusor
