#pragma once

#include "runtime/libraries/cusolver/cusolver.h"

namespace fusor {

// Unimplemented if the library will not take these sizes.
absl::StatusOr<LibraryKernel> PrepareRoutine(const CusolverApi& api, const CusolverHandles& handles,
                                             const proto::CusolverCall& call);

}  // namespace fusor
