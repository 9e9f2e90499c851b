#include "compiler/backends/generated/codegen/tensor_cores.h"

#include <cmath>
#include <map>

#include "runtime/device_description.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum TensorOp::Kind;

// One instruction takes 32 bytes of depth.
constexpr int kInstructionsInStep = 4;

int64_t InstructionDepth(const ProductDomain& domain) {
  return StepDepth(domain) / kInstructionsInStep;
}

// A shallow product leaves the rest of its only step zero.
int64_t UsedDepth(const ProductDomain& domain) {
  return std::min<int64_t>(StepDepth(domain), domain.depth());
}

// Tensor cores ignore the last 13 bits, which would bias every sum towards zero.
Value RoundToTf32(KernelBuilder& b, Value word) {
  const Value magnitude = b.Intrinsic("llvm.fabs", Type::kF32, {b.Bitcast(word, Type::kF32)});
  return b.Select(b.Compare(Direction::kLt, magnitude, b.Number(Type::kF32, INFINITY)),
                  b.Add(word, b.Integer(Type::kU32, 1 << 12)), word);
}

// A thread's four words of 16 rows or columns. On the left they make one instruction's operand, and
// on the right those of two.
Values LoadFragment(const ProductKernel& k, Stretch& stretch, Pointer stage, int side,
                    const IndexExpr& along, int64_t depth) {
  KernelBuilder& b = k.b;
  const Pointer tile = k.TileIn(stage, side);
  const IndexExpr member = stretch.thread % kWarpSize;
  const int64_t half_depth = InstructionDepth(k.domain) / 2;
  const auto corner = [&](const IndexExpr& word) {
    return std::pair(along + (side == 0 ? word % 2 : word / 2) * 8,
                     (side == 0 ? word / 2 : word % 2) * half_depth + depth);
  };
  const bool is_tf32 = k.domain.operand_type() == Type::kF32;
  const bool by_depth = k.domain.operand(side).depth_is_minor;
  Values words;
  // Only 16-bit elements can be transposed on the way.
  if (is_tf32 && !by_depth) {
    for (int word = 0; word < 4; ++word) {
      const auto [first, deep] = corner(word);
      words.push_back(b.LoadShared(
          stretch.InTile(tile, side, first + member / 4, deep + member % 4), Type::kU32, 1));
    }
  } else {
    const auto [first, deep] = corner(member / 8);
    const Pointer line = by_depth ? stretch.InTile(tile, side, first + member % 8, deep)
                                  : stretch.InTile(tile, side, first, deep + member % 8);
    words = b.Run({kLoadMatrices, 4}, {line.ir, k.Int(by_depth ? 0 : 1).ir}, Type::kU32);
  }
  for (Value& word : words) word = is_tf32 ? RoundToTf32(b, word) : word;
  return words;
}

// By slab.
std::vector<Values> LoadLeftFragments(const ProductKernel& k, Stretch& stretch, Pointer stage,
                                      int64_t depth) {
  std::vector<Values> fragments;
  for (int slab = 0; slab < k.plan.slabs; ++slab) {
    const IndexExpr first_row = stretch.RowOfSums(slab, 0) - stretch.thread % kWarpSize / 4;
    fragments.push_back(LoadFragment(k, stretch, stage, 0, first_row, depth));
  }
  return fragments;
}

void Update(KernelBuilder& b, TensorOp::Kind op, std::vector<mlir::Value> arguments,
            absl::Span<Value> sums) {
  std::ranges::copy(b.Update(op, std::move(arguments), sums), sums.begin());
}

}  // namespace

Values MultiplyByWarps(const ProductKernel& k, Pointer stage, Values sums) {
  Stretch stretch(k, 1);
  const Value type = k.Int(static_cast<int>(k.domain.operand_type()));
  for (int64_t depth = 0; depth < UsedDepth(k.domain); depth += InstructionDepth(k.domain)) {
    const std::vector<Values> lefts = LoadLeftFragments(k, stretch, stage, depth);
    for (int column = 0; column < k.plan.columns; column += 16) {
      const Values right = LoadFragment(k, stretch, stage, 1, column, depth);
      for (int slab = 0; slab < k.plan.slabs; ++slab) {
        const Values& left = lefts[slab];
        for (const int word : {0, 2}) {
          Update(k.b, kWarpProduct,
                 {left[0].ir, left[1].ir, left[2].ir, left[3].ir, right[word].ir,
                  right[word + 1].ir, type.ir},
                 absl::MakeSpan(sums).subspan(k.FirstSum(slab, column + 4 * word), 4));
        }
      }
    }
  }
  return sums;
}

Values StartWarpgroupProducts(const ProductKernel& k, Pointer stage, Values sums) {
  Stretch stretch(k, 1);
  const Value type = k.Int(static_cast<int>(k.domain.operand_type()));
  const auto is_transposed = [&](int side) { return !k.domain.operand(side).depth_is_minor; };
  const auto flag = [&](int side) { return k.Int(is_transposed(side) ? 1 : 0).ir; };
  // Either way round, 64 rows take 64 lines.
  const auto start = [&](int side, const IndexExpr& along, int64_t depth) {
    const int64_t pitch = is_transposed(side) ? kLineBytes : ByteWidth(k.domain.operand_type());
    return stretch.indices.Address(k.TileIn(stage, side), Type::kU8,
                                   along * kLineBytes + depth * pitch);
  };
  std::map<int64_t, std::vector<Values>> lefts;
  for (int64_t depth = 0; depth < UsedDepth(k.domain) && k.plan.LoadsLeftFragments(k.domain);
       depth += InstructionDepth(k.domain))
    lefts[depth] = LoadLeftFragments(k, stretch, stage, depth);

  sums = k.b.Update(kBeginProducts, {}, sums);
  for (int64_t depth = 0; depth < UsedDepth(k.domain); depth += InstructionDepth(k.domain)) {
    const Pointer right = start(1, 0, depth);
    for (int slab = 0; slab < k.plan.slabs; ++slab) {
      const auto own = absl::MakeSpan(sums).subspan(k.FirstSum(slab, 0), k.plan.columns / 2);
      if (lefts.empty()) {
        const IndexExpr first_row =
            (stretch.thread / kWarpgroupThreads * k.plan.slabs + slab) * kSlabRows;
        Update(k.b, kWarpgroupProduct,
               {start(0, first_row, depth).ir, right.ir, type.ir, flag(0), flag(1)}, own);
      } else {
        const Values& left = lefts[depth][slab];
        Update(k.b, kWarpgroupProductOfWords,
               {left[0].ir, left[1].ir, left[2].ir, left[3].ir, right.ir, type.ir, flag(1)}, own);
      }
    }
  }
  k.b.Run({kCommitProducts});
  return sums;
}

Values WaitForWarpgroupProducts(const ProductKernel& k, const Values& sums, int running) {
  return k.b.Update(kWaitForProducts, {k.Int(running).ir}, sums);
}

}  // namespace fusor
