#include "runtime/random_arrays.h"

#include <random>

namespace fusor {

Literal RandomArray(const Shape& shape, uint64_t seed) {
  std::mt19937_64 generator(seed);
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> near_one(0.5, 1.5);
  Literal array(shape);
  for (int64_t i = 0, count = shape.count(); i < count; ++i) {
    if (IsFloat(shape.type())) {
      array.Set(i, Scalar::Real(shape.rank() == 1 ? near_one(generator) : normal(generator)));
    } else {
      const uint64_t limit = shape.type() == Type::kPred ? 2 : 10;
      array.Set(i, Scalar::Integer(static_cast<int64_t>(generator() % limit)));
    }
  }
  return array;
}

std::vector<Literal> RandomArrays(absl::Span<const Shape> shapes, uint64_t seed) {
  std::vector<Literal> arrays;
  for (const Shape& shape : shapes)
    arrays.push_back(RandomArray(shape, (seed << 32) + arrays.size()));
  return arrays;
}

}  // namespace fusor
