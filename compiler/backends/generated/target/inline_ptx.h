// Single instructions of PTX in LLVM.

#pragma once

#include "compiler/backends/generated/target/primitives.h"

namespace fusor {

inline constexpr unsigned kSharedSpace = 3;

enum class Effect : uint8_t {
  // A function of its arguments, which LLVM may share or drop.
  kNone,
  // Stays where it is among the other effects.
  kOrdered,
  // Also orders memory accesses, and involves other threads.
  kSynchronizes,
};

struct Ptx {
  std::string text;
  Effect effect = Effect::kNone;
  // Whether the results replace the first arguments, in the same registers.
  bool is_in_place = false;
};

// The registers that hold `type`: one for each lane or field, and a byte takes 16 bits.
llvm::SmallVector<llvm::Type*> RegistersFor(llvm::Type* type);

// As in "{$2, $3, $4}".
std::string RegisterList(size_t first, size_t count);

// In the text, $0... are the result's registers and then the arguments'.
llvm::Value* EmitPtx(const PrimitiveCall& call, const Ptx& ptx);

}  // namespace fusor
