#include "compiler/backends/generated/target/ptx_tensor_ops.h"

#include "absl/strings/str_cat.h"
#include "compiler/backends/generated/target/inline_ptx.h"

namespace fusor {
namespace {

using absl::StrCat;

class Expander {
 public:
  explicit Expander(const PrimitiveCall& call) : call_(call), b_(call.builder) {}

  llvm::Value* Expand(TensorOp::Kind kind) const {
    using enum TensorOp::Kind;
    switch (kind) {
      case kCopyAsync:
        // Only whole chunks can bypass L1.
        return Emit(StrCat("cp.async.", Constant(3) == 16 ? "cg" : "ca",
                           ".shared.global [$0], [$1], ", Constant(3), ", $2;"),
                    {Shared(0), Argument(1), Argument(2)});
      case kCommitCopies: return Emit("cp.async.commit_group;");
      case kWaitForCopies: return Emit(StrCat("cp.async.wait_group ", Constant(0), ";"));
      case kPublishShared: return Emit("fence.proxy.async.shared::cta;");
      case kInitBarrier: return Emit("mbarrier.init.shared::cta.b64 [$0], 1;", {Shared(0)});
      case kExpectBytes:
        return Emit("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;",
                    {Shared(0), Argument(1)});
      case kWaitForBarrier:
        return Emit(
            "{ .reg .pred done; wait: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; "
            "@!done bra wait; }",
            {Shared(0), Argument(1)});
      case kCopyBox:
        return Emit(
            "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], "
            "[$1, {$2, $3, $4}], [$5];",
            {Shared(0), Argument(1), Argument(2), Argument(3), Argument(4), Shared(5)});
      case kLoadMatrices:
        return Emit(StrCat("ldmatrix.sync.aligned.m8n8.x4", Constant(1) != 0 ? ".trans" : "",
                           ".shared.b16 {$0, $1, $2, $3}, [$4];"),
                    {Shared(0)});
      case kWarpProduct: return WarpProduct();
      case kWarpgroupProduct: return WarpgroupProduct();
      case kWarpgroupProductOfWords: return WarpgroupProductOfWords();
      case kBeginProducts: return EmitOnSums("wgmma.fence.sync.aligned;");
      case kCommitProducts: return Emit("wgmma.commit_group.sync.aligned;");
      case kWaitForProducts:
        return EmitOnSums(StrCat("wgmma.wait_group.sync.aligned ", Constant(0), ";"));
    }
    __builtin_unreachable();
  }

 private:
  using Operands = llvm::SmallVector<llvm::Value*>;

  llvm::Value* Argument(int i) const { return call_.arguments[i]; }
  int64_t Constant(int i) const {
    return llvm::cast<llvm::ConstantInt>(Argument(i))->getSExtValue();
  }
  llvm::Value* Shared(int i) const {
    return b_.CreatePtrToInt(b_.CreateAddrSpaceCast(Argument(i), b_.getPtrTy(kSharedSpace)),
                             b_.getInt32Ty());
  }

  llvm::Value* Emit(std::string text, Operands operands = {}, bool is_in_place = false) const {
    return EmitPtx({call_.primitive, std::move(operands), call_.result, b_},
                   {std::move(text), Effect::kSynchronizes, is_in_place});
  }

  // The sums pass through it, so that LLVM keeps their uses on the right side of it.
  llvm::Value* EmitOnSums(std::string text, Operands operands = {}) const {
    operands.insert(operands.begin(), call_.arguments.end() - sums(), call_.arguments.end());
    return Emit(std::move(text), std::move(operands), /*is_in_place=*/true);
  }

  static std::string OperandTypes(Type type) {
    const std::string_view name = type == Type::kF32 ? "tf32" : NameOf(type);
    return StrCat(".f32.", name, ".", name);
  }

  llvm::Value* WarpProduct() const {
    const auto type = static_cast<Type>(Constant(6));
    const std::string quad = RegisterList(0, 4);
    return EmitOnSums(StrCat("mma.sync.aligned.m16n8k", type == Type::kF32 ? 8 : 16, ".row.col",
                             OperandTypes(type), ".f32 ", quad, ", ", RegisterList(8, 4), ", ",
                             RegisterList(12, 2), ", ", quad, ";"),
                      Operands(llvm::ArrayRef(call_.arguments).take_front(6)));
  }

  // Each field counts 16 bytes. The tile has swizzled lines of 128 bytes, in groups of 8. If it is
  // transposed, the next 64 rows or columns start 64 lines further on.
  llvm::Value* Descriptor(int i) const {
    constexpr uint32_t kNextSlab = 64 * 128 / 16;
    constexpr uint64_t kNextGroup = 8 * 128 / 16;
    constexpr uint64_t kSwizzled = 1;
    llvm::Value* low =
        b_.CreateOr(b_.CreateLShr(b_.CreateAnd(Shared(i), 0x3FFFF), 4), kNextSlab << 16);
    return b_.CreateOr(b_.CreateZExt(low, b_.getInt64Ty()), kNextGroup << 32 | kSwizzled << 62);
  }

  size_t sums() const { return call_.result->getStructNumElements(); }

  std::string WarpgroupInstruction(int type_argument) const {
    return StrCat("wgmma.mma_async.sync.aligned.m64n", 2 * sums(), "k16",
                  OperandTypes(static_cast<Type>(Constant(type_argument))), " ",
                  RegisterList(0, sums()));
  }

  llvm::Value* WarpgroupProduct() const {
    return EmitOnSums(StrCat(WarpgroupInstruction(2), ", $", 2 * sums(), ", $", 2 * sums() + 1,
                             ", 1, 1, 1, ", Constant(3), ", ", Constant(4), ";"),
                      {Descriptor(0), Descriptor(1)});
  }

  llvm::Value* WarpgroupProductOfWords() const {
    return EmitOnSums(StrCat(WarpgroupInstruction(5), ", ", RegisterList(2 * sums(), 4), ", $",
                             2 * sums() + 4, ", 1, 1, 1, ", Constant(6), ";"),
                      {Argument(0), Argument(1), Argument(2), Argument(3), Descriptor(4)});
  }

  const PrimitiveCall& call_;
  llvm::IRBuilder<>& b_;
};

}  // namespace

llvm::Value* ExpandTensorOp(const PrimitiveCall& call, TensorOp::Kind kind) {
  return Expander(call).Expand(kind);
}

}  // namespace fusor
