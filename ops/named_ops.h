// Named ops in graphs. docs/ops.md is the reference for each.

#pragma once

#include "absl/status/statusor.h"
#include "ir/builder.h"

namespace fusor {

// What the named op gives for such operands and options, if it takes them.
absl::StatusOr<Shape> ShapeOfOp(std::string_view name, const Arrays& operands,
                                const OpOptions& options);

// Appends a call to the named op, after checking its operands and options. It gives an array for
// one result, and otherwise a tuple.
absl::StatusOr<Instruction*> CallOp(Builder& b, std::string_view name, const Arrays& operands,
                                    OpOptions options = {});

// Replaces each such call by other opcodes. Returns whether there was any.
absl::StatusOr<bool> ExpandNamedOps(Module& module);

std::vector<std::string_view> OpNames();

}  // namespace fusor
