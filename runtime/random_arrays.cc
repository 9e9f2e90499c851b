#include "runtime/random_arrays.h"

#include <random>

namespace fusor {
namespace {

// Each run of about 16 elements gets a zero, a positive and a negative value, side by side.
void PlantSignsAndZeros(Literal& array, std::mt19937_64& generator) {
  constexpr int64_t kRun = 16;
  const int64_t count = array.shape().count();
  for (int64_t start = 0; start + 3 <= count; start += kRun) {
    const int64_t i =
        start + static_cast<int64_t>(generator() % (std::min(kRun, count - start) - 2));
    array.Set(i, Scalar::Real(std::copysign(0.0, array.Get(i).real)));
    array.Set(i + 1, Scalar::Real(std::copysign(array.Get(i + 1).real, -array.Get(i + 2).real)));
  }
}

}  // namespace

Literal RandomArray(const Shape& shape, uint64_t seed, Draw draw) {
  if (IsComplex(shape.type())) {
    return RandomArray({PartType(shape.type()), Joined(shape.dims(), {2})}, seed, draw)
        .Reinterpret(shape);
  }
  std::mt19937_64 generator(seed);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> near_one(0.5, 1.5);
  const bool is_near_one = draw == Draw::kTame && shape.rank() == 1;
  Literal array(shape);
  for (int64_t i = 0, count = shape.count(); i < count; ++i) {
    if (IsFloat(shape.type())) {
      array.Set(i, Scalar::Real(is_near_one ? near_one(generator) : normal(generator)));
    } else {
      const uint64_t limit = shape.type() == Type::kPred ? 2 : 10;
      array.Set(i, Scalar::Integer(static_cast<int64_t>(generator() % limit)));
    }
  }
  if (draw == Draw::kSignsAndZeros && IsFloat(shape.type())) PlantSignsAndZeros(array, generator);
  return array;
}

std::vector<Literal> RandomArrays(absl::Span<const Shape> shapes, uint64_t seed, Draw draw) {
  std::vector<Literal> arrays;
  for (const Shape& shape : shapes)
    arrays.push_back(RandomArray(shape, (seed << 32) + arrays.size(), draw));
  return arrays;
}

}  // namespace fusor
