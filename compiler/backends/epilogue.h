#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "compiler/backends/fusion_view.h"

namespace fusor {

// A fusion that is max(product + bias + residual, 0), or some of that, rounded once. The bias has a
// value for each place in the last dimension. Both are inputs, of the type of the product's
// operands.
struct Epilogue {
  static absl::StatusOr<Epilogue> Match(const FusionView& view);

  // The product's operands, and then the arrays that it has.
  Instructions Inputs() const;
  bool IsEmpty() const { return bias == nullptr && residual == nullptr && !relu; }
  // As in " + bias + relu".
  std::string ToString() const;

  const Instruction* product = nullptr;
  // The inputs that the product reads, perhaps under other shapes.
  std::array<const Instruction*, 2> operands = {};
  const Instruction* bias = nullptr;
  const Instruction* residual = nullptr;
  bool relu = false;
};

}  // namespace fusor
