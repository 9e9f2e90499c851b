// Runs the product emitter's kernels against the reference evaluator.

#include <cstdlib>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "compiler/thunks/thunk_printer.h"
#include "runtime/host/host_device.h"
#include "tests/harness.h"
#include "tests/stand_in_libraries.h"

namespace fusor {
namespace {

using absl::StrCat;
using absl::Substitute;
using testing::HasSubstr;

std::string Array(std::string_view type, const Dims& dims) {
  return StrCat(type, "[", absl::StrJoin(dims, ","), "]");
}

// Writes a module with one product, and random ops on both sides of it. All its sums are of small
// integers, so their order does not show.
class ProductWriter {
 public:
  explicit ProductWriter(int seed) : random_(seed) {}

  std::string Write() {
    type_ = OneOf<std::string>({"bf16", "bf16", "f16", "f32"});
    Value result = Chance(3) ? Convolution() : Matmul();
    for (int steps = Below(4); steps > 0; --steps) {
      if (Chance(3)) results_.push_back(result);
      result = Step(result);
    }
    const int folds = result.dims.size() == 2 || result.dims.size() == 4 ? Below(4) : 0;
    if (folds == 0 || Chance(2)) results_.push_back(result);
    if (folds > 0) Fold(result, folds);
    const auto list = [&](auto spell) {
      return absl::StrJoin(results_, ", ",
                           [&](std::string* out, const Value& x) { out->append(spell(x)); });
    };
    return ModuleWith(StrCat(text_, "ROOT all = (",
                             list([](auto& x) { return Array(x.type, x.dims); }), ") tuple(",
                             list([](auto& x) { return x.name; }), ")"));
  }

 private:
  struct Value {
    std::string name;
    std::string type;
    Dims dims;
  };

  int Below(int limit) { return static_cast<int>(random_() % limit); }
  bool Chance(int one_in) { return Below(one_in) == 0; }
  template <typename T>
  T OneOf(const std::vector<T>& options) {
    return options[Below(static_cast<int>(options.size()))];
  }

  Value Add(const std::string& type, const Dims& dims, const std::string& op) {
    Value value = {StrCat("v", values_++), type, dims};
    absl::StrAppend(&text_, value.name, " = ", Array(type, dims), " ", op, "\n");
    return value;
  }
  Value Parameter(const std::string& type, const Dims& dims) {
    return Add(type, dims, StrCat("parameter(", parameters_++, ")"));
  }
  Value Convert(const Value& x, const std::string& type) {
    return Add(type, x.dims, StrCat("convert(", x.name, ")"));
  }
  Value Along(const Value& like, size_t dimension) {
    const Value vector = Parameter(like.type, {like.dims[dimension]});
    return Add(like.type, like.dims,
               Substitute("broadcast($0), dimensions={$1}", vector.name, dimension));
  }

  Value Step(const Value& x) {
    const auto with = [&](std::string_view opcode, const Value& other) {
      return Add(x.type, x.dims, Substitute("$0($1, $2)", opcode, x.name, other.name));
    };
    switch (Below(6)) {
      case 0: return with("add", Along(x, x.dims.size() - 1));
      case 1: return with("maximum", Along(x, Below(static_cast<int>(x.dims.size()))));
      case 2: return with("subtract", Parameter(x.type, x.dims));
      case 3:
        return with("multiply",
                    Convert(Parameter(OneOf<std::string>({"pred", "s32"}), x.dims), x.type));
      case 4:
        return with("minimum",
                    Add(x.type, x.dims,
                        StrCat("reverse(", Parameter(x.type, x.dims).name, "), dimensions={0}")));
      default: return Convert(x, x.type == "f32" ? type_ : "f32");
    }
  }

  Value Operand(const Dims& dims) {
    Value x = Parameter(type_, dims);
    if (Chance(2)) return x;
    for (int steps = 1 + Below(2); steps > 0; --steps) x = Step(x);
    x = Convert(x, type_);
    if (Chance(3)) results_.push_back(x);
    return x;
  }

  int64_t Side() { return OneOf<int64_t>({8, 24, 49, 64, 72, 128, 136, 200, 256, 328}); }

  Value Matmul() {
    const Dims batch = Chance(4) ? Dims{3} : Dims{};
    const std::array sides = {Side(), Side()};
    int64_t depth = Side();
    // With less work a product is a plain reduction.
    while (sides[0] * sides[1] * depth < (type_ == "f32" ? 1 << 21 : 1 << 18))
      depth = 2 * depth + 8;
    std::array<Value, 2> operands;
    std::array<size_t, 2> contracted = {};
    for (const int side : {0, 1}) {
      const bool is_minor = Chance(2);
      operands[side] =
          Operand(Joined(batch, is_minor ? Dims{sides[side], depth} : Dims{depth, sides[side]}));
      contracted[side] = batch.size() + (is_minor ? 1 : 0);
    }
    return Add(Chance(3) ? "f32" : type_, Joined(batch, {sides[0], sides[1]}),
               Substitute("dot($0, $1), lhs_contracting_dims={$2}, rhs_contracting_dims={$3}$4",
                          operands[0].name, operands[1].name, contracted[0], contracted[1],
                          batch.empty() ? "" : ", lhs_batch_dims={0}, rhs_batch_dims={0}"));
  }

  // A layer, or one of its two gradients.
  Value Convolution() {
    const int64_t groups = Chance(3) ? 2 : 1;
    const int64_t taps = OneOf<int64_t>({1, 1, 3});
    const int64_t stride = 1 + Below(2);
    const int64_t in = OneOf<int64_t>({32, 40, 64});
    const int64_t out = OneOf<int64_t>({32, 36, 72});
    const int64_t batch = (type_ == "f32" ? 8 : 1) * (taps == 1 ? 8 : 2);
    const Dims x = {batch, 6 * stride + 1, 6 * stride + 1, groups * in};
    const Dims y = {batch, 7, 7, groups * out};
    const auto call = [&](const Dims& result, const Dims& left, const Dims& right, int64_t size,
                          std::string_view spacing, std::string_view rest) {
      const Value first = Operand(left);
      return Add(
          type_, result,
          Substitute("convolution($0, $1), window={size=$2x$2 pad=$3_$3x$3_$3 $4=$5x$5}, $6=$7",
                     first.name, Operand(right).name, size, taps / 2, spacing, stride, rest,
                     groups));
    };
    switch (Below(3)) {
      case 0:
        return call(y, x, {groups * out, taps, taps, in}, taps, "stride",
                    "dim_labels=b01f_o01i->b01f, feature_group_count");
      case 1:
        return call(x, y, {out, taps, taps, groups * in}, taps, "lhs_dilate",
                    "dim_labels=b01f_i01o->b01f, feature_group_count");
      default:
        return call({groups * out, taps, taps, in}, x, y, 7, "rhs_dilate",
                    "dim_labels=f01b_i01o->f01b, batch_group_count");
    }
  }

  void Fold(const Value& result, int kind) {
    const Value x = Convert(result, "f32");
    const int rank = static_cast<int>(x.dims.size());
    if (kind == 1) {
      const std::string channels = Array("f32", {x.dims.back()});
      const Value scale = Parameter("f32", {x.dims.back()});
      absl::StrAppend(
          &text_,
          Substitute(
              "norm = ($0, $1, $1) batch-norm-training($2, $3, $3), epsilon=1, feature_index=$4\n",
              Array("f32", x.dims), channels, x.name, scale.name, rank - 1));
      for (const int i : {1, 2})
        results_.push_back(Add("f32", scale.dims, StrCat("get-tuple-element(norm), index=", i)));
      return;
    }
    const Dims reduced = kind == 2 ? OtherDimensions(rank, {rank - 1}) : Dims{rank - 1};
    const Value start = Add("f32", {}, "constant(3)");
    for (const std::string_view function : {"add", "maximum"}) {
      results_.push_back(Add("f32", Pick(x.dims, OtherDimensions(rank, reduced)),
                             Substitute("reduce($0, $1), dimensions={$2}, to_apply=$3", x.name,
                                        start.name, absl::StrJoin(reduced, ","), function)));
    }
    results_.push_back(Step(results_.back()));
  }

  std::mt19937 random_;
  std::string type_;
  std::string text_;
  int values_ = 0;
  int parameters_ = 0;
  std::vector<Value> results_;
};

class ProductTest : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    if (device_->description().is_host()) {
      libraries_.emplace();
      device_ = OpenHostDevice({.multiprocessors = 3});
    }
    // Few blocks, so that each has several tiles, and dear launches, so that all that can fuse
    // does.
    planned_for_ = device_->description();
    planned_for_->multiprocessors = 3;
    planned_for_->launch_us = 1e5;
  }

  static Leaves SmallIntegers(std::string_view hlo) {
    std::mt19937 random(1);
    Leaves arrays;
    for (const Module module = ParseModule(hlo).value();
         const Instruction* parameter : module.entry().Parameters()) {
      std::vector<double> numbers(parameter->shape.count());
      for (double& number : numbers) number = static_cast<int>(random() % 3) - 1;
      arrays.push_back(Literal::OfNumbers(parameter->shape, numbers));
    }
    return arrays;
  }

  std::optional<StandInLibraries> libraries_;
};

TEST_P(ProductTest, RandomProductsWithRandomPlans) {
  const auto setting = [](const char* name, int usual) {
    const char* text = std::getenv(name);
    return text != nullptr ? std::stoi(text) : usual;
  };
  const int first = setting("FUSOR_FIRST_SEED", 0);
  const int count = setting("FUSOR_RANDOM_GRAPHS", 48);
  int generated = 0;
  for (int seed = first; seed < first + count; ++seed) {
    const std::string hlo = ProductWriter(seed).Write();
    const absl::Status status =
        Check(hlo, SmallIntegers(hlo), [&](const Instruction&, const auto& ranked) {
          const bool is_product = std::holds_alternative<ProductPlan>(ranked[0].plan);
          generated += is_product ? 1 : 0;
          return ranked[is_product ? std::mt19937(seed)() % ranked.size() : 0].plan;
        });
    EXPECT_OK(status) << "seed " << seed << "\n" << DescribeThunks(program_) << hlo;
  }
  EXPECT_GT(generated, count * 9 / 10);
}

constexpr std::string_view kNormalizeMultiplyAndSum = R"(
    x = bf16[328,264] parameter(0)
    w = bf16[256,264] parameter(1)
    shift = bf16[264] parameter(2)
    scale = f32[256] parameter(3)
    shifts = bf16[328,264] broadcast(shift), dimensions={1}
    a = bf16[328,264] maximum(x, shifts)
    y = bf16[328,256] dot(a, w), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    wide = f32[328,256] convert(y)
    norm = (f32[328,256], f32[256], f32[256]) batch-norm-training(wide, scale, scale), epsilon=1, feature_index=1
    variance = f32[256] get-tuple-element(norm), index=2
    ROOT all = (bf16[328,264], bf16[328,256], f32[256]) tuple(a, y, variance))";

TEST_P(ProductTest, NormalizeMultiplyAndSumIsOneKernelUnderEveryKindOfPlan) {
  CheckEveryKindOfPlan(ModuleWith(kNormalizeMultiplyAndSum));
  EXPECT_EQ(program_.thunks_size(), 1);
  EXPECT_THAT(kinds_run_,
              testing::IsSupersetOf({"mma", "mma groups", "wgmma", "wgmma groups halves"}));
}

TEST_P(ProductTest, ADeepProductIsSplitAndKeepsItsEpilogue) {
  CheckEveryKindOfPlan(ModuleWith(R"(
      x = bf16[1100,40] parameter(0)
      dy = bf16[1100,24] parameter(1)
      w = f32[40,24] parameter(2)
      dw = f32[40,24] dot(x, dy), lhs_contracting_dims={0}, rhs_contracting_dims={0}
      ROOT next = f32[40,24] subtract(w, dw))"));
  EXPECT_EQ(program_.thunks_size(), 1);
  EXPECT_THAT(kinds_run_, testing::IsSupersetOf({"mma split", "wgmma split"}));
}

// This prologue makes NaNs of the zeros past an edge.
TEST_P(ProductTest, WhatLiesPastTheDepthStaysZero) {
  const std::string hlo = ModuleWith(R"(
      x = bf16[96,72] parameter(0)
      w = bf16[72,80] parameter(1)
      ratios = bf16[96,72] divide(x, x)
      ROOT y = bf16[96,80] dot(ratios, w), lhs_contracting_dims={1}, rhs_contracting_dims={0})");
  const Literal ones =
      Literal::OfNumbers({Type::kBF16, {96, 72}}, std::vector<double>(size_t{96} * 72, 1));
  EXPECT_OK(Check(hlo, {ones, SmallIntegers(hlo)[1]}));
  EXPECT_THAT(DescribeThunks(program_), HasSubstr("product"));
}

INSTANTIATE_FOR_DEVICES(ProductTest);

}  // namespace
}  // namespace fusor
