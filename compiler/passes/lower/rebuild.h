// What the passes that change types share.
#pragma once

#include "ir/builder.h"

namespace fusor {

// `copy` is `original` with the new operands and callees. Returns what stands for it.
using Translation = absl::FunctionRef<absl::StatusOr<Instruction*>(const Instruction& original,
                                                                   Instruction copy, Builder&)>;

// Appends a translation of each computation, which leaves the originals dead.
absl::Status Rebuild(Module& module, Translation translate);

// With each of its arrays replaced.
Shape MapLeaves(const Shape& shape, absl::FunctionRef<Shape(const Shape&)> map);

// Whether the instruction takes or gives an array of such a type.
bool Touches(const Instruction& op, bool (*is_wanted)(Type));
bool HasInstruction(const Module& module, absl::FunctionRef<bool(const Instruction&)> is_wanted);

}  // namespace fusor
