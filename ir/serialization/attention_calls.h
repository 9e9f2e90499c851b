// XLA's custom calls for fused attention, which JAX emits on request.
#pragma once

#include "absl/status/statusor.h"
#include "ir/builder.h"

namespace fusor {

// As a call to the named op, which checks the operands' shapes when it is expanded.
absl::StatusOr<Instruction*> TranslateAttentionCall(const Instruction& call,
                                                    std::string_view target,
                                                    std::string_view backend_config, Builder& b);

}  // namespace fusor
