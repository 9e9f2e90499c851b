// Writes HLO text in XLA's short style, with every constant in full.
#pragma once

#include <string>

#include "ir/module.h"

namespace fusor {

std::string ToString(const Literal& literal);
std::string ToString(const Instruction& instruction);
std::string ToString(const Computation& computation);
std::string ToString(const Module& module);

// The same text for any two computations that differ only in names, their callees' included.
std::string ToCanonicalString(const Computation& computation);
// The same for part of a graph, whose inputs count only for their shapes.
std::string ToCanonicalString(absl::Span<const Instruction* const> inputs,
                              absl::Span<const Instruction* const> body,
                              absl::Span<const Instruction* const> outputs);

}  // namespace fusor
