// Dots, convolutions and triangular matrices, on both routes.

#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "tests/harness.h"

namespace fusor {
namespace {

using LinearAlgebraTest = DeviceTest;

TEST_P(LinearAlgebraTest, ABatchedDotPairsItsBatchDimensions) {
  ExpectResults(ModuleWith(R"(
      a = T[2,1,2] parameter(0)
      b = T[2,2,2] parameter(1)
      ROOT c = T[2,1,2] dot(a, b), lhs_batch_dims={0}, rhs_batch_dims={1},
          lhs_contracting_dims={2}, rhs_contracting_dims={0})"),
                {{1, 2, 3, 4}, {1, 10, 100, 1000, 2, 20, 200, 2000}}, {{5, 50, 1100, 11000}});
}

TEST_P(LinearAlgebraTest, LargeDotsGoToCublasInAnyArrangement) {
  struct Operand {
    const char* dims;
    int batch;
    int contracting;
  };
  const std::array lefts = {Operand{"3,40,72", 0, 2}, Operand{"3,72,40", 0, 1},
                            Operand{"40,3,72", 1, 2}};
  const std::array rights = {Operand{"3,72,35", 0, 1}, Operand{"3,35,72", 0, 2}};
  for (const auto& [type, result] : {std::pair("f32", "f32"),
                                     {"f16", "f16"},
                                     {"bf16", "bf16"},
                                     {"bf16", "f32"},
                                     {"f64", "f64"},
                                     {"s8", "s32"}}) {
    for (const Operand& left : lefts) {
      for (const Operand& right : rights) {
        const std::string hlo =
            ModuleWith(absl::Substitute(R"(
            a = T[$0] parameter(0)
            b = T[$1] parameter(1)
            ROOT c = $2[3,40,35] dot(a, b), lhs_batch_dims={$3}, rhs_batch_dims={$4},
                lhs_contracting_dims={$5}, rhs_contracting_dims={$6})",
                                        left.dims, right.dims, result, left.batch, right.batch,
                                        left.contracting, right.contracting),
                       type);
        EXPECT_OK(Check(hlo)) << hlo;
        // A generated product may take in a transpose that the library would need stored.
        const std::string thunks = DescribeThunks(program_);
        const bool is_generated = left.batch == 1 && absl::StrContains(thunks, "mma tile=");
        EXPECT_EQ(absl::StrContains(thunks, "cublas") || (is_generated && GetParam() == "cuda"),
                  GetParam() == "cuda" && *type != 's')
            << thunks;
      }
    }
  }
}

TEST_P(LinearAlgebraTest, AConvolutionDoesNotFlipItsKernel) {
  ExpectResults(ModuleWith(R"(
      x = T[1,1,3] parameter(0)
      w = T[1,1,2] parameter(1)
      ROOT y = T[1,1,5] convolution(x, w), window={size=2 pad=1_0 lhs_dilate=2},
          dim_labels=bf0_oi0->bf0)"),
                {{1, 2, 3}, {1, 10}}, {{10, 1, 20, 2, 30}});
}

TEST_P(LinearAlgebraTest, AStridedGroupedLayerAndItsGradients) {
  for (const DnnRoute route : {DnnRoute::kGenerated, DnnRoute::kCudnn}) {
    if (route == DnnRoute::kCudnn && GetParam() == "host") continue;
    dnn_ = route;
    for (const char* type : {"f32", "f16", "bf16", "f64"}) {
      EXPECT_OK(Check(ModuleWith(R"(
          x = T[4,12,12,16] parameter(0)
          w = T[3,3,8,16] parameter(1)
          dy = T[4,6,6,16] parameter(2)
          y = T[4,6,6,16] convolution(x, w), window={size=3x3 stride=2x2 pad=0_1x1_1},
              dim_labels=b01f_01io->b01f, feature_group_count=2
          dx = T[4,12,12,16] convolution(dy, w), window={size=3x3 pad=2_1x1_2 lhs_dilate=2x2},
              dim_labels=b01f_01io->b01f, feature_group_count=2
          dw = T[3,3,8,16] convolution(x, dy), window={size=6x6 pad=0_1x1_0 rhs_dilate=2x2},
              dim_labels=f01b_i01o->01bf, batch_group_count=2
          ROOT all = (T[4,6,6,16], T[4,12,12,16], T[3,3,8,16]) tuple(y, dx, dw))",
                                 type)))
          << type;
      for (const char* call : {"cudnn convolution\n", "input-gradient", "weight-gradient"}) {
        EXPECT_EQ(absl::StrContains(DescribeThunks(program_), call), route == DnnRoute::kCudnn);
      }
    }
  }
}

TEST_P(LinearAlgebraTest, CholeskyReadsOneHalfAndMarksEachMatrixThatFails) {
  const auto factor = [](bool lower) {
    return ModuleWith(absl::Substitute(
        "a = T[2,2,2] parameter(0)\n ROOT l = T[2,2,2] cholesky(a), lower=$0", lower));
  };
  ExpectResults(factor(true), {{4, NAN, 6, 25, 1, 0, 2, 1}}, {{2, 0, 3, 4, NAN, NAN, NAN, NAN}});
  ExpectResults(factor(false), {{0, 0, 0, 1, 4, 6, NAN, 25}}, {{NAN, NAN, NAN, NAN, 2, 3, 0, 4}});
}

TEST_P(LinearAlgebraTest, TriangularSolvesFromEitherSide) {
  const auto solve = [](std::string_view dims, std::string_view options) {
    return ModuleWith(
        absl::Substitute("a = T[2,2] parameter(0)\n b = T[$0] parameter(1)\n ROOT x = T[$0] "
                         "triangular-solve(a, b), $1",
                         dims, options));
  };
  const Numbers arguments = {{2, 1, 3, 4}, {8, 20}};
  ExpectResults(solve("2,1", "left_side=true, lower=true, transpose_a=NO_TRANSPOSE"), arguments,
                {{4, 2}});
  ExpectResults(solve("2,1", "left_side=true, lower=true, transpose_a=TRANSPOSE"), arguments,
                {{-3.5, 5}});
  ExpectResults(solve("2,1", "left_side=true, unit_diagonal=true, transpose_a=NO_TRANSPOSE"),
                arguments, {{-12, 20}});
  ExpectResults(solve("1,2", "transpose_a=NO_TRANSPOSE"), arguments, {{4, 4}});
}

INSTANTIATE_FOR_DEVICES(LinearAlgebraTest);

}  // namespace
}  // namespace fusor
