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

// Says whether some library will run a dot or a convolution, once it is in canonical form.
using ProductFilter = absl::FunctionRef<bool(const Instruction&)>;

// Of a dot or a convolution, in either form.
double Multiplications(const Instruction& op);
// Whether a matmul or a conv may round its f32 operands.
bool UsesTf32(const Instruction& product);

// Whether it is a matmul or a conv that a library could go on from, with a bias, a residual and a
// ReLU.
bool TakesEpilogue(const Instruction& op);
// Whether a broadcast gives every row the same values.
bool IsAlongLastDimension(const Instruction& broadcast);
// Whether it is a broadcast that repeats elements.
bool Spreads(const Instruction* op);
// Whether it is the reduction that a dot with one row expands to.
bool MultipliesAVector(const Instruction& op);
// The same elements in the same order, from before they were widened to f32.
Instruction* Unwidened(Instruction* op);
// Whether it is a result or a library's operand, and so gets a kernel if nothing else computes it.
bool IsStoredWhole(const Instruction* op, const Computation& computation,
                   const InstructionMap<std::vector<Instruction*>>& users);

// An operand of a dot, seen as a batch of matrices.
struct Matrices {
  Matrices(const Instruction& dot, int side);

  // As [batch, free, contracted] or as [batch, contracted, free].
  Instruction* Arrange(Builder& b, Type type, bool contracted_last) const;
  // Whether neighbours in memory are summed together, before any transposes that made the array.
  bool MinorIsContracted() const;
  int64_t Size(const Dims& dimensions) const;

  Instruction* array;
  Dims batch;
  Dims contracted;
  Dims free;
};

}  // namespace fusor
