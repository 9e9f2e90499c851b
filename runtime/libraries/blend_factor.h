#pragma once

namespace fusor {

// NVIDIA's libraries compute `alpha * result + beta * output`, and read both factors as doubles for
// f64 data and as floats otherwise.
template <int kValue>
const void* BlendFactor(bool is_double) {
  static constexpr double kDouble = kValue;
  static constexpr float kFloat = kValue;
  return is_double ? static_cast<const void*>(&kDouble) : &kFloat;
}

}  // namespace fusor
