// XLA has had other spellings over the years, and has opcodes that mean little on one device or in
// an unoptimized graph. This says each of them in the opcodes that Fusor keeps.
#pragma once

#include "ir/builder.h"
#include "proto/hlo.pb.h"

namespace fusor {

// Whether Translate takes the instruction.
bool NeedsTranslation(const proto::HloInstructionProto& source);

// `instruction` has the source's shape, operands and callees. `operand_shapes` carry the layouts.
absl::StatusOr<Instruction*> Translate(const proto::HloInstructionProto& source,
                                       Instruction instruction,
                                       absl::Span<const proto::ShapeProto* const> operand_shapes,
                                       Builder& b);

// Older XLA gave a dynamic slice its starts as one vector. This splits it into scalars.
void SplitStartVector(Instruction& instruction, Builder& b);

}  // namespace fusor
