#pragma once

#include "compiler/passes/products/products.h"

namespace fusor {

// Whether the user chose the library for this convolution, by the route or by the op's options.
bool IsLibraryRequested(const Instruction& convolution, DnnRoute route);

// Replaces the convolutions that `is_taken` accepts by convs. HLO spells both gradients as
// convolutions too; a conv tells them apart, as libraries do.
absl::StatusOr<bool> CanonicalizeConvolutions(Module& module, const CompileOptions& options,
                                              ProductFilter is_taken);

}  // namespace fusor
