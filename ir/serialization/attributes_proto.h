// Attributes to and from the fields of an HloInstructionProto.
#pragma once

#include "ir/attributes.h"
#include "ir/opcode.h"
#include "proto/hlo.pb.h"

namespace fusor {

absl::StatusOr<Attributes> ReadAttributes(Opcode opcode, const proto::HloInstructionProto& source);

// `target` must already have its opcode.
void WriteAttributes(const Attributes& attributes, proto::HloInstructionProto& target);

void WriteDimensionNumbers(const Convolution& conv, proto::ConvolutionDimensionNumbers& numbers);

}  // namespace fusor
