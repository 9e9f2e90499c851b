// What the backends of libraries share.
#pragma once

#include "compiler/backends/backend.h"
#include "ir/builder.h"

namespace fusor {

// Fewer take a generated kernel about as long as its launch.
inline constexpr double kFewestLibraryMultiplications = 1 << 18;

// A plan of one call, which reads these inputs of the view in this order.
Candidate OfferCall(const FusionView& view, const DeviceDescription& device,
                    const LibraryCall& call, Instructions inputs, LibrarySearch search);

// The one plan for a fusion that this library has claimed.
absl::StatusOr<std::vector<Candidate>> OfferClaimedCall(std::string_view library,
                                                        const FusionView& view,
                                                        const DeviceDescription& device);

// A library takes complex numbers as [count, 2]. These leave other arrays as they are.
Instruction* Interleave(Builder& b, Instruction* x);
Instruction* Deinterleave(Builder& b, Instruction* x, const Shape& shape);

// Claims some work for a library: a fusion with the call, whose body computes the same. That is
// what the reference evaluator sees, and what is generated if the library turns out to have no
// kernel.
Instruction* EmitLibraryCall(Builder& b, LibraryCall call, const std::string& name,
                             const Arrays& operands, Builder::Branch body);

}  // namespace fusor
