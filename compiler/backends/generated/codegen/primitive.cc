#include "compiler/backends/generated/codegen/primitive.h"

#include "absl/functional/overload.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace fusor {
namespace {

constexpr std::array kThreadOpNames = {
    "thread_id",      "block_id",     "shared_memory",  "block_barrier", "shuffle_xor",
    "cluster_arrive", "cluster_wait", "cluster_shared", "grid_barrier",  "end_early_loads"};
constexpr std::array kApproximationNames = {"divide",      "sqrt",         "exp2",
                                            "normal_sqrt", "normal_rsqrt", "normal_inverse"};
constexpr std::array kTensorOpNames = {
    "copy_async",    "commit_copies",  "wait_for_copies",   "publish_shared",
    "init_barrier",  "expect_bytes",   "wait_for_barrier",  "copy_box",
    "load_matrices", "warp_product",   "warpgroup_product", "warpgroup_product_of_words",
    "pause",         "begin_products", "commit_products",   "wait_for_products"};
constexpr std::array kPolicyNames = {"normal", "streaming", "coherent"};

std::string Spell(const auto& names, auto enumerator) {
  return absl::AsciiStrToLower(names[static_cast<int>(enumerator)]);
}

}  // namespace

std::string NameOf(const Primitive& primitive) {
  const absl::Overload name{
      [](ThreadOp op) { return Spell(kThreadOpNames, op); },
      [](Approximation op) { return Spell(kApproximationNames, op); },
      [](const GlobalAccess& access) {
        return absl::StrCat(access.is_load ? "load." : "store.", Spell(kPolicyNames, access.policy),
                            ".", access.bytes, access.is_guarded ? ".if" : "");
      },
      [](PairComparison pairs) {
        return absl::StrCat("mask.", Spell(kDirectionNames, pairs.direction), ".",
                            NameOf(pairs.type));
      },
      [](const MathFunction& function) { return "math." + function.Symbol(); },
      [](TensorOp op) {
        return Spell(kTensorOpNames, op.kind) +
               (op.results > 0 ? absl::StrCat(".", op.results) : "");
      },
      [](OptimizationBarrier) { return std::string("opaque"); },
  };
  return "fusor." + std::visit(name, primitive);
}

}  // namespace fusor
