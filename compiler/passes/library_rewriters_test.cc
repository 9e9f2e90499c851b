// The rewriters for cuDNN and cuBLASLt, checked without a GPU: the reference evaluator knows what
// each call computes, and refuses sizes that cuDNN would.

#include <random>

#include "absl/strings/substitute.h"
#include "compiler/passes/cublas_rewriter.h"
#include "compiler/passes/cudnn_convolution_rewriter.h"
#include "ir/builder.h"
#include "ir/evaluator/evaluator.h"
#include "ir/module_file.h"
#include "ir/testing.h"
#include "ir/text/printer.h"
#include "runtime/random_arrays.h"

namespace fusor {
namespace {

// Small integers in f64 or f32, whose sums are exact in any order.
absl::StatusOr<Leaves> EvaluateOnIntegers(const Module& module) {
  Leaves arguments;
  for (const Instruction* parameter : module.entry().Parameters()) {
    const Literal integers = RandomArray(parameter->shape.WithType(Type::kS32), arguments.size());
    Literal& argument = arguments.emplace_back(parameter->shape);
    for (int64_t i = 0; i < argument.shape().count(); ++i)
      argument.Set(i, Scalar::Real(integers.GetNumber(i)));
  }
  return Evaluate(module.entry(), arguments);
}

const Instruction* FindLibraryCall(const Module& module) {
  const auto& all = module.entry().instructions();
  const auto found = std::ranges::find(all, OpKind::kLibrary, &Instruction::kind);
  return found == all.end() ? nullptr : *found;
}

Module RandomConvolution(std::mt19937& random) {
  const auto between = [&](int low, int high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  const int spatial = static_cast<int>(between(1, 2));
  const Dims order = OtherDimensions(spatial + 2, {});
  Convolution conv{order, order, order};
  if (between(0, 1) == 0) conv.reversed = {0};
  (between(0, 2) == 0 ? conv.batch_groups : conv.feature_groups) = between(1, 3);
  Dims x = {2 * conv.batch_groups, 2 * conv.feature_groups};
  Dims w = {3 * conv.batch_groups * conv.feature_groups, 2};
  for (int d = 0; d < spatial; ++d) {
    conv.window.push_back({between(1, 6), between(1, 2), between(-1, 6), between(-1, 6),
                           between(1, 2), between(1, 2)});
    x.push_back(between(3, 8));
    w.push_back(conv.window.back().size);
  }
  const Type type = between(0, 1) == 0 ? Type::kF32 : Type::kF64;
  Module module("test");
  Computation& entry = module.AppendComputation("main");
  Builder b(module, entry);
  entry.set_root(b.Emit({Opcode::kConvolution,
                         {type, {}},
                         {b.Parameter(0, {type, x}), b.Parameter(1, {type, w})},
                         conv}));
  return module;
}

TEST(LibraryRewritersTest, EachOfCudnnsThreeCallsGivesTheConvolution) {
  std::mt19937 random(1);  // NOLINT(cert-msc51-cpp): the test must repeat.
  std::map<CudnnConvolution::Result, int> calls;
  for (int i = 0; i < 1500; ++i) {
    Module module = RandomConvolution(random);
    if (module.entry().root()->shape.count() == 0) continue;
    SCOPED_TRACE(ToString(module));
    ASSERT_OK_AND_ASSIGN(const Leaves expected, EvaluateOnIntegers(module));
    ASSERT_OK(RewriteConvolutionsForCudnn(module, {.dnn = DnnRoute::kCudnn}));
    ASSERT_NE(FindLibraryCall(module), nullptr);
    ++calls[FindLibraryCall(module)->get<CudnnConvolution>().result];
    ASSERT_OK_AND_ASSIGN(const Leaves actual, EvaluateOnIntegers(module));
    ASSERT_TRUE(actual == expected) << ToString(module);
  }
  EXPECT_THAT(calls, testing::AllOf(testing::SizeIs(3),
                                    testing::Each(testing::Pair(testing::_, testing::Gt(100)))));
}

TEST(LibraryRewritersTest, ADotOfManyDimensionsBecomesOneOfMatrices) {
  ASSERT_OK_AND_ASSIGN(Module module, ParseModule(ModuleWith(R"(
      a = T[6,5,2,8,9] parameter(0)
      b = T[9,64,6,2] parameter(1)
      ROOT c = T[2,5,8,64] dot(a, b), lhs_batch_dims={2}, rhs_batch_dims={3},
          lhs_contracting_dims={4,0}, rhs_contracting_dims={0,2})")));
  ASSERT_OK_AND_ASSIGN(const Leaves expected, EvaluateOnIntegers(module));
  ASSERT_OK(RewriteDotsForCublas(module, {}));
  ASSERT_NE(FindLibraryCall(module), nullptr);
  ASSERT_OK_AND_ASSIGN(const Leaves actual, EvaluateOnIntegers(module));
  EXPECT_TRUE(actual == expected);
}

TEST(LibraryRewritersTest, Tf32IsOnlyForLargeDotsOfDefaultPrecision) {
  const auto uses_tf32 = [](int size, std::string_view precision, bool allow_tf32) {
    absl::StatusOr<Module> module = ParseModule(ModuleWith(absl::Substitute(R"(
        a = T[$0,$0] parameter(0)
        ROOT c = T[$0,$0] dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={0},
            operand_precision={$1,$1})",
                                                                            size, precision)));
    EXPECT_OK(RewriteDotsForCublas(module.value(), {.allow_tf32 = allow_tf32}));
    return !FindLibraryCall(*module)->get<Dot>().full_precision;
  };
  EXPECT_TRUE(uses_tf32(1024, "default", true));
  EXPECT_FALSE(uses_tf32(1024, "highest", true));
  EXPECT_FALSE(uses_tf32(1024, "default", false));
  EXPECT_FALSE(uses_tf32(96, "default", true));
}

}  // namespace
}  // namespace fusor
