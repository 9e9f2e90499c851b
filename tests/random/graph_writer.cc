#include "tests/random/graph_writer.h"

#include <cmath>

#include "absl/strings/str_cat.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

using enum Opcode;

// Every whole number up to this one is exact.
int64_t ExactLimit(Type type) {
  return type == Type::kBF16 ? 1 << 8 : type == Type::kF16 ? 1 << 11 : 1 << 24;
}

void DonateWhatFits(Module& module) {
  std::vector<Shape> free_results = module.entry().root()->shape.Leaves();
  std::vector<Donation> donations;
  for (const Instruction* parameter : module.entry().Parameters()) {
    const auto result = std::ranges::find(free_results, parameter->shape);
    if (result == free_results.end()) continue;
    donations.push_back({parameter->position(), result - free_results.begin()});
    *result = {};
  }
  module.set_donations(donations);
}

}  // namespace

absl::StatusOr<Module> RandomModule(uint64_t seed) {
  std::mt19937_64 random(seed);
  Module module(absl::StrCat("random_", seed));
  Computation& entry = module.AppendComputation("main");
  Builder b(module, entry);
  GraphWriter writer(b, random, 0);
  // The larger ones have enough kernels for bundles and side streams.
  writer.Grow(static_cast<int64_t>(1 + random() % 10 + (seed % 11 == 10 ? 35 : 0)));
  entry.set_root(writer.Results());
  RETURN_IF_ERROR(b.status());
  if (seed % 3 == 0) DonateWhatFits(module);
  return module;
}

void GraphWriter::Grow(int64_t ops) {
  using W = GraphWriter;
  if (arrays_.empty()) {
    const Type type = NumberType();
    arrays_.push_back(NewParameter({type, RandomDims()}));
  }
  for (int64_t i = 0; i < ops && b_.status().ok(); ++i) {
    const auto op =
        OneOf({&W::Elementwise,     &W::Elementwise, &W::Elementwise,    &W::Rearrange,
               &W::Rearrange,       &W::Resize,      &W::Resize,         &W::Reduce,
               &W::Reduce,          &W::ArgMax,      &W::Pool,           &W::LongWindow,
               &W::Multiply,        &W::Convolve,    &W::SliceAtRunTime, &W::GatherOrScatter,
               &W::GatherOrScatter, &W::Sort,        &W::Loop,           &W::Branch});
    // An op returns null when the array does not suit it.
    Instruction* result = (this->*op)(Any());
    if (result != nullptr && result->shape.count() <= 4 * kMaxElements) arrays_.push_back(result);
  }
}

Instruction* GraphWriter::Results() {
  Arrays results = {arrays_.back()};
  for (Instruction* array : arrays_) {
    if (OneIn(3)) results.push_back(array);
  }
  return b_.Pack(results);
}

Dims GraphWriter::SomeDimensions(int rank) {
  Dims dimensions = OtherDimensions(rank, {});
  std::erase_if(dimensions, [&](int64_t) { return OneIn(2); });
  return dimensions;
}

Dims GraphWriter::RandomDims() {
  Dims dims(OneOf({0, 1, 2, 2, 2, 3, 3, 3, 4, 4}));
  do {
    for (int64_t& dim : dims)
      dim = OneIn(60) ? 0 : OneOf({1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 16, 17, 32, 33, 64, 130, 600});
  } while (Product(dims) > kMaxElements);
  return dims;
}

Type GraphWriter::NumberType() {
  using enum Type;
  return OneOf(
      {kF32, kF32, kF32, kF16, kBF16, kF64, kS32, kS32, kS8, kS16, kS64, kU8, kU16, kU32, kU64});
}

Instruction* GraphWriter::Bounded(Instruction* x, int64_t bound) {
  bounds_[x] = bound;
  return x;
}

// Integers may wrap, so theirs is unknown.
int64_t GraphWriter::BoundOf(const Instruction* x) const {
  return IsFloat(x->type()) ? bounds_.at(x) : int64_t{1} << 24;
}

Instruction* GraphWriter::Within(Instruction* x, int64_t bound) {
  if (!IsFloat(x->type()) || BoundOf(x) <= bound) return x;
  return Bounded(b_.Binary(kMinimum, b_.Binary(kMaximum, x, -bound), bound), bound);
}

Instruction* GraphWriter::Summable(Instruction* x, int64_t terms, bool as_factor) {
  if (IsFloat(x->type()) && ExactLimit(x->type()) < 4 * terms) x = As(x, Type::kF32);
  const int64_t each = ExactLimit(x->type()) / std::max<int64_t>(terms, 1);
  return Within(x, as_factor ? static_cast<int64_t>(std::sqrt(each)) : each);
}

Instruction* GraphWriter::As(Instruction* x, Type type) {
  if (!IsFloat(type)) return b_.Convert(x, type);
  if (!IsFloat(x->type())) return Bounded(b_.Convert(b_.Binary(kRemainder, x, 11), type), 10);
  x = Within(x, ExactLimit(type));
  return Bounded(b_.Convert(x, type), BoundOf(x));
}

Instruction* GraphWriter::Any() {
  return OneIn(3) ? arrays_[Between(0, std::ssize(arrays_) - 1)] : arrays_.back();
}

// The graph makes its own whole numbers, so `fusor run --check` needs no inputs to run it.
Instruction* GraphWriter::NewParameter(const Shape& shape) {
  Instruction* x = b_.Parameter(parameters_++, shape);
  if (!IsFloat(shape.type())) return x;
  Instruction* eighths = b_.Unary(kFloor, b_.Binary(kMultiply, x, 8));
  Instruction* fraction = b_.Sub(eighths, b_.Binary(kMultiply, b_.Unary(kFloor, x), 8));
  return Bounded(b_.Binary(kSubtract, fraction, kSmall), kSmall);
}

Instruction* GraphWriter::Like(const Shape& shape) {
  Instruction* x = arrays_[Between(0, std::ssize(arrays_) - 1)];
  const int64_t count = x->shape.count();
  if (count != shape.count() && depth_ == 0 && !OneIn(4)) return NewParameter(shape);
  x = As(x, shape.type());
  const int64_t bound = BoundOf(x);
  if (count != shape.count()) {
    const int64_t gap = count > 1 ? std::max<int64_t>(shape.count() / count - 1, 0) : 0;
    const int64_t spread = count + (count - 1) * gap;
    x = b_.Pad(b_.Reshape(x, {count}), {{0, shape.count() - spread, gap}});
  }
  return Bounded(b_.Reshape(x, shape.dims()), bound);
}

Instruction* GraphWriter::Indices(const Dims& dims, int64_t last) {
  const Type type = OneOf({Type::kS32, Type::kS32, Type::kS64, Type::kU32, Type::kU64, Type::kS8});
  Instruction* mixed = b_.Binary(kMultiply, Like({Type::kU32, dims}), OneOf({1, 7, 101}));
  return b_.Binary(kSubtract, b_.Convert(b_.Binary(kRemainder, mixed, last + 3), type), 1);
}

Arrays GraphWriter::Starts(const Dims& dims) {
  Arrays starts;
  for (const int64_t dim : dims) {
    starts.push_back(OneIn(3) ? b_.Splat({Type::kS32, {}}, Scalar::Integer(Between(-1, dim)))
                              : b_.Convert(Indices({}, dim), Type::kS32));
  }
  return starts;
}

}  // namespace fusor
