// The structure of a fusion around a matmul or a conv.
//
// The product is a batch of matrix products, and a convolution only has other index maps into its
// operands. Whatever computes the operands is the prologue, and whatever reads the result is the
// epilogue. Either may have outputs, and the epilogue may fold its rows or its columns:
//
//   prologue   a = relu(x * scale + shift)      stored, for the backward pass
//   product    y = a w                          stored
//   epilogue   the moments of y's columns       stored, with whatever follows from them

#pragma once

#include <array>

#include "absl/status/statusor.h"
#include "compiler/backends/generated/plan/reduction_domain.h"
#include "compiler/index/access.h"

namespace fusor {

class ProductDomain {
 public:
  // Side 0 is the left operand, which gives the rows. Side 1 gives the columns.
  struct Operand {
    const Instruction* array = nullptr;
    // How many rows or columns.
    int64_t extent = 0;
    // Whether neighbours in memory are summed together.
    bool depth_is_minor = true;
    // Whether it is a matrix in memory, and not the windows of an image.
    bool is_dense = true;
    // Whether its runs in memory are whole 16-byte chunks.
    bool is_aligned = false;
    // The input that it is, under another shape. Null if it has a prologue.
    const Instruction* input = nullptr;
    // The inputs that it reads at its own place, which can be fetched ahead.
    Instructions streams;
    // The outputs that are computed on the way in.
    Instructions outputs;
  };

  // Fails, with the reason, if tensor cores cannot run the fusion as one kernel.
  static absl::StatusOr<ProductDomain> Of(const FusionView& view);

  const Instruction& product() const { return *product_; }
  Type operand_type() const { return product_->operand(0)->type(); }
  const Operand& operand(int side) const { return operands_[side]; }
  int64_t batch() const { return batch_; }
  int64_t rows() const { return operands_[0].extent; }
  int64_t columns() const { return operands_[1].extent; }
  int64_t depth() const { return depth_; }

  // The element at one row or column and one depth. Where the guard fails it counts as zero.
  Access OperandAt(int side, const IndexExpr& batch, const IndexExpr& along,
                   const IndexExpr& depth) const;
  // Where that element reads each of its streams.
  std::vector<Access> StreamsAt(int side, const Index& index) const;
  // A place in an array that has as many elements as the product.
  Index ResultAt(const Instruction& array, const IndexExpr& batch, const IndexExpr& row,
                 const IndexExpr& column) const;

  // The one value that the rest of the epilogue needs of the product, where it is narrowest.
  const Instruction& staged() const { return *staged_; }
  // Those with an element for each of the product's.
  const Instructions& outputs() const { return outputs_; }
  const std::vector<Fold>& folds() const { return folds_; }
  // Whether each column is a group, as for a batch norm. Otherwise each row is.
  bool groups_are_columns() const { return groups_are_columns_; }
  int64_t groups() const { return groups_are_columns_ ? columns() : rows(); }
  const Instructions& group_outputs() const { return group_outputs_; }
  // The outputs and the folds' operands.
  Instructions EpilogueRoots() const;

 private:
  absl::Status FindMatrices(const FusionView& view);
  absl::Status FindFolds(const FusionView& view);
  absl::Status PlaceOutputs(const FusionView& view);
  absl::Status CheckIndexing(const FusionView& view) const;
  void ChooseStaged(const FusionView& view);
  Access ConvOperandAt(int side, const IndexExpr& group, const IndexExpr& along,
                       const IndexExpr& depth) const;

  const Instruction* product_ = nullptr;
  InstructionSet inputs_;
  std::array<Operand, 2> operands_;
  int64_t batch_ = 1;
  int64_t depth_ = 1;

  const Instruction* staged_ = nullptr;
  Instructions outputs_;
  std::vector<Fold> folds_;
  bool groups_are_columns_ = true;
  Instructions group_outputs_;
};

}  // namespace fusor
