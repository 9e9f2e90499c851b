// What the passes for dot and convolution share.

#pragma once

#include "compiler/options.h"
#include "ir/builder.h"

namespace fusor {

// The type in which a dot's or a convolution's products are summed.
Type SumType(const Instruction& op);
// The type to give a library: that of the operands, if they agree and the result has it too.
Type LibraryType(const Instruction& op);
// Whether a library must keep every bit of f32 operands, for a product of this many
// multiplications.
bool NeedsFullPrecision(bool is_requested, double multiplications, const CompileOptions& options);

// An operand of a dot, seen as a batch of matrices.
struct Matrices {
  Matrices(const Instruction& dot, int side);

  // As [batch, free, contracted] or as [batch, contracted, free].
  Instruction* Arrange(Builder& b, Type type, bool contracted_last) const;
  // Whether neighbours in memory are summed together.
  bool MinorIsContracted() const;
  int64_t Size(const Dims& dimensions) const;

  Instruction* array;
  Dims batch;
  Dims contracted;
  Dims free;
};

}  // namespace fusor
