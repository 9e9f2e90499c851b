// Complex numbers and packed types in whole programs. elementwise_test.cc has their arithmetic.

#include "absl/strings/substitute.h"
#include "tests/harness.h"

namespace fusor {
namespace {

using TypesTest = DeviceTest;

TEST_P(TypesTest, ComplexConstantsAndResultsAreInterleaved) {
  ASSERT_OK_AND_ASSIGN(const Leaves results, Run(ModuleWith(R"(
      z = c64[2] constant({(1, 2), (3, -4)})
      ROOT squares = c64[2] multiply(z, z))"),
                                                 {}));
  EXPECT_EQ(results[0].Reinterpret({Type::kF32, {4}}),
            Literal::OfNumbers({Type::kF32, {4}}, {-3, 4, -7, -24}));
}

TEST_P(TypesTest, ArrayOpsTakeEveryKindOfType) {
  for (const char* type : {"c64", "c128", "f8e4m3fn", "f8e5m2fnuz", "s4", "u2"}) {
    EXPECT_OK(Check(ModuleWith(R"(
        x = T[4,6] parameter(0)
        i = u4[3] parameter(1)
        counts = T[4,6] iota(), iota_dimension=0
        corner = T[1,1] slice(x), slice={[0:1], [0:1]}
        one = T[] reshape(corner)
        padded = T[5,11] pad(x, one), padding=1_0x0_0_1
        rows = T[3,6] gather(x, i), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0},
            index_vector_dim=1, slice_sizes={1,6}
        product = T[4,4] dot(x, counts), lhs_contracting_dims={1}, rhs_contracting_dims={1}
        inner = (T[3,6], T[5,11]) tuple(rows, padded)
        kept = (T[3,6], T[5,11]) opt-barrier(inner)
        ROOT all = ((T[3,6], T[5,11]), T[4,4]) tuple(kept, product))",
                               type)))
        << type;
  }
}

TEST_P(TypesTest, FourierTransformsMatchTheirDefinition) {
  for (const int length : {1, 7, 96, 257}) {
    EXPECT_OK(Check(ModuleWith(absl::Substitute(R"(
        x = f32[2,3,$0] parameter(0)
        z = c64[2,3,$0] parameter(1)
        half = c64[2,3,$1] parameter(2)
        a = c64[2,3,$0] fft(z), fft_type=FFT, fft_length={$0}
        b = c64[2,3,$0] fft(z), fft_type=IFFT, fft_length={3,$0}
        c = c64[2,3,$1] fft(x), fft_type=RFFT, fft_length={2,3,$0}
        d = f32[2,3,$0] fft(half), fft_type=IRFFT, fft_length={3,$0}
        ROOT all = (c64[2,3,$0], c64[2,3,$0], c64[2,3,$1], f32[2,3,$0]) tuple(a, b, c, d))",
                                                length, length / 2 + 1))))
        << length;
  }
}

TEST_P(TypesTest, AnAdjointSolveConjugates) {
  EXPECT_OK(Check(ModuleWith(R"(
      a = c128[2,4,4] parameter(0)
      b = c128[2,4,3] parameter(1)
      ROOT x = c128[2,4,3] triangular-solve(a, b), left_side=true, transpose_a=ADJOINT)")));
}

TEST_P(TypesTest, NibblesJoinIntoBytesAndSplitAgain) {
  ExpectResults(ModuleWith(R"(
      x = s4[2,2] parameter(0)
      bytes = u8[2] bitcast-convert(x)
      ROOT pairs = u2[2,4] bitcast-convert(bytes))"),
                {{1, -2, 7, 4}}, {{1, 0, 2, 3, 3, 1, 0, 1}});
}

INSTANTIATE_FOR_DEVICES(TypesTest);

}  // namespace
}  // namespace fusor
