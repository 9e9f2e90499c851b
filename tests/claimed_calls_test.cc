// Transforms, factorizations and 8-bit products that go to libraries. On the host those have no
// kernels, so each call's body runs in its place, with all the work around it.

#include <cmath>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "compiler/tuning/autotuner.h"
#include "runtime/executable.h"
#include "runtime/random_arrays.h"
#include "tests/harness.h"
#include "tests/stand_in_libraries.h"
#include "tools/reference.h"

namespace fusor {
namespace {

using absl::Substitute;

class ClaimedCallTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped() || !device_->description().is_host()) return;
    libraries_.emplace();
    device_ = StandInLibraries::OpenDevice();
  }

  // Only the autotuner asks a library whether it has a kernel.
  absl::StatusOr<Leaves> RunCalls(std::string_view hlo, const Leaves& arguments) {
    ASSIGN_OR_RETURN(Module module, ParseModule(hlo));
    Autotuner tuner(*device_, 0, nullptr);
    ASSIGN_OR_RETURN(program_, Compile(module, {device_->description()}, tuner));
    ASSIGN_OR_RETURN(Executable executable, Executable::Load(*device_, program_));
    return executable.Run(arguments);
  }

  // Each result is real, and may be off by this share of its norm.
  void ExpectCall(std::string_view call, const std::string& body, std::string_view type,
                  double tolerance) {
    const std::string hlo = ModuleWith(body, type);
    SCOPED_TRACE(hlo);
    ASSERT_OK_AND_ASSIGN(Module module, ParseModule(hlo));
    std::vector<Shape> shapes;
    for (const Instruction* parameter : module.entry().Parameters())
      shapes.push_back(parameter->shape);
    const Leaves arguments = RandomArrays(shapes);
    ASSERT_OK_AND_ASSIGN(const Leaves expected, EvaluateModule(module, arguments));
    ASSERT_OK_AND_ASSIGN(const Leaves actual, RunCalls(hlo, arguments));
    for (size_t i = 0; i < expected.size(); ++i)
      EXPECT_LE(Distance(actual[i], expected[i]),
                tolerance * Distance(Literal(expected[i].shape()), expected[i]))
          << "out" << i;
    EXPECT_THAT(DescribeThunks(program_), testing::HasSubstr(libraries_ ? "stand-in" : call));
  }

  std::optional<StandInLibraries> libraries_;
};

// Makes a real result that depends on both parts of `y`.
std::string RealOf(std::string_view dims) {
  return Substitute(R"(
      re = T[$0] real(y)
      im = T[$0] imag(y)
      twice = T[$0] add(re, re)
      ROOT out = T[$0] subtract(twice, im))",
                    dims);
}

TEST_P(ClaimedCallTest, Transforms) {
  for (const auto& [real, complex, tolerance] :
       {std::tuple("f32", "c64", 1e-5), {"f64", "c128", 1e-13}}) {
    for (const std::string_view kind : {"FFT", "IFFT"}) {
      ExpectCall("cufft",
                 Substitute("x = $0[6,20,36] parameter(0)\n y = $0[6,20,36] fft(x), fft_type=$1, "
                            "fft_length={20,36}",
                            complex, kind) +
                     RealOf("6,20,36"),
                 real, tolerance);
    }
    ExpectCall(
        "cufft",
        Substitute(
            "x = T[300,30] parameter(0)\n y = $0[300,16] fft(x), fft_type=RFFT, fft_length={30}",
            complex) +
            RealOf("300,16"),
        real, tolerance);
    // The input is no spectrum of real numbers.
    for (const int length : {14, 15}) {
      ExpectCall("cufft",
                 Substitute("x = $0[10,5,6,8] parameter(0)\n ROOT y = T[10,5,6,$1] fft(x), "
                            "fft_type=IRFFT, fft_length={5,6,$1}",
                            complex, length),
                 real, tolerance);
    }
  }
}

// Makes `a` of random numbers and a heavy diagonal.
std::string Definite(std::string_view type, int batch) {
  return Substitute(R"(
      x = $0[$1,20,20] parameter(0)
      i = s32[$1,20,20] iota(), iota_dimension=1
      j = s32[$1,20,20] iota(), iota_dimension=2
      on = pred[$1,20,20] compare(i, j), direction=EQ
      heavy = $0[] constant($2)
      diagonal = $0[$1,20,20] broadcast(heavy), dimensions={}
      a = $0[$1,20,20] select(on, diagonal, x)
  )",
                    type, batch, type[0] == 'c' ? "(60, 0)" : "60");
}

TEST_P(ClaimedCallTest, CholeskyAndTriangularSolves) {
  for (const std::string_view type : {"f32", "c64"}) {
    for (const int batch : {1, 3}) {
      const std::string dims = absl::StrCat(batch, ",20,20");
      for (const std::string_view lower : {"true", "false"}) {
        ExpectCall("cusolver cholesky",
                   Definite(type, batch) +
                       Substitute("y = $0[$1] cholesky(a), lower=$2", type, dims, lower) +
                       RealOf(dims),
                   "f32", 1e-5);
      }
      for (const auto& [wide, options] :
           {std::pair("20,7", "left_side=true, lower=true, transpose_a=NO_TRANSPOSE"),
            {"7,20", "lower=true, transpose_a=ADJOINT"},
            {"20,7", "left_side=true, transpose_a=TRANSPOSE"}}) {
        const std::string sides = absl::StrCat(batch, ",", wide);
        ExpectCall("cusolver triangular_solve",
                   Definite(type, batch) +
                       Substitute("b = $0[$1] parameter(1)\n y = $0[$1] triangular-solve(a, b), $2",
                                  type, sides, options) +
                       RealOf(sides),
                   "f32", 1e-5);
      }
    }
  }
}

TEST_P(ClaimedCallTest, AMatrixThatIsNotDefiniteHasAFactorOfNans) {
  std::vector<double> matrices(size_t{2} * 20 * 20);
  for (int i = 0; i < 40; ++i) matrices[20 * i + i % 20] = i == 25 ? -1 : 4;
  ASSERT_OK_AND_ASSIGN(
      const Leaves factors,
      RunCalls(ModuleWith(
                   "a = f32[2,20,20] parameter(0)\n ROOT y = f32[2,20,20] cholesky(a), lower=true"),
               {Literal::OfNumbers({Type::kF32, {2, 20, 20}}, matrices)}));
  for (int i = 0; i < 400; ++i) {
    EXPECT_EQ(factors[0].GetNumber(i), i % 21 == 0 ? 2 : 0);
    EXPECT_TRUE(std::isnan(factors[0].GetNumber(400 + i)));
  }
}

// Vectors are known up to their signs, so only the sizes of the results are compared.
std::string Sizes(std::string_view type, std::string_view input, std::string_view op,
                  std::string_view options,
                  const std::vector<std::pair<std::string_view, std::string>>& results) {
  std::vector<std::string> shapes;
  std::vector<std::string> sizes;
  std::vector<std::string> names;
  std::string text;
  for (int i = 0; const auto& [own_type, dims] : results) {
    shapes.push_back(Substitute("$0[$1]", own_type, dims));
    sizes.push_back(Substitute("$0[$1]", own_type == "s32" ? "s32" : "T", dims));
    names.push_back(absl::StrCat("size", i));
    text += Substitute("r$0 = $1 get-tuple-element(all), index=$0\n size$0 = $2 abs(r$0)\n", i,
                       shapes[i], sizes[i]);
    ++i;
  }
  return Substitute(
      "a = $0[$1] parameter(0)\n all = ($2) custom-call(a), custom_call_target=\"fusor.$3\", "
      "backend_config={$4}\n$5 ROOT out = ($6) tuple($7)",
      type, input, absl::StrJoin(shapes, ", "), op, options, text, absl::StrJoin(sizes, ", "),
      absl::StrJoin(names, ", "));
}

TEST_P(ClaimedCallTest, Factorizations) {
  for (const std::string_view type : {"f64", "c128"}) {
    for (const int count : {1, 2}) {
      const auto dims = [&](std::string_view last) { return absl::StrCat(count, ",", last); };
      const auto expect =
          [&](std::string_view input, std::string_view op, std::string_view options,
              const std::vector<std::pair<std::string_view, std::string>>& results) {
            ExpectCall(absl::StrCat("cusolver ", op),
                       Sizes(type, dims(input), op, options, results), "f64", 1e-9);
          };
      expect("24,18", "qr", "", {{type, dims("24,18")}, {type, dims("18")}});
      expect("20,20", "lu", "", {{type, dims("20,20")}, {"s32", dims("20")}, {"s32", dims("20")}});
      expect("20,20", "eigh", R"("upper": true)", {{"f64", dims("20")}, {type, dims("20,20")}});
      expect("18,22", "svd", "",
             {{"f64", dims("18")}, {type, dims("18,18")}, {type, dims("18,22")}});
    }
  }
}

TEST_P(ClaimedCallTest, AProductOfScaled8BitFloats) {
  ExpectCall("8-bit floats", R"(
      x = f32[72,100] parameter(0)
      w = f32[100,48] parameter(1)
      scale = f32[] parameter(2)
      x8 = f8e4m3fn[72,100] convert(x)
      w8 = f8e5m2[100,48] convert(w)
      xs = f32[72,100] convert(x8)
      ws = f32[100,48] convert(w8)
      scales = f32[72,100] broadcast(scale), dimensions={}
      scaled = f32[72,100] multiply(scales, xs)
      y = f32[72,48] dot(scaled, ws), lhs_contracting_dims={1}, rhs_contracting_dims={0}
      ROOT rounded = f16[72,48] convert(y))",
             "f32", 1e-3);
}

INSTANTIATE_FOR_DEVICES(ClaimedCallTest);

}  // namespace
}  // namespace fusor
