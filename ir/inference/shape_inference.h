#pragma once

#include "ir/module.h"

namespace fusor {

// Checks an instruction's operands and attributes, and returns the shape that they imply. Where
// they leave it open (a reshape's dimensions, a convert's type), that part comes from the
// instruction's own shape.
absl::StatusOr<Shape> InferShape(const Instruction& instruction);

}  // namespace fusor
