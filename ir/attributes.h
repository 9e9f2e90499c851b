// What an instruction carries besides its operands. Each opcode takes one of these, or none.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/literal.h"
#include "ir/shape.h"

namespace fusor {

// A parameter's number, or the tuple element to get.
struct Position {
  int64_t value = 0;
  bool operator==(const Position&) const = default;
};

enum class Direction : uint8_t { kEq, kNe, kGe, kGt, kLe, kLt };
inline constexpr std::array<std::string_view, 6> kDirectionNames = {"EQ", "NE", "GE",
                                                                    "GT", "LE", "LT"};

struct Comparison {
  Direction direction = Direction::kEq;
  // Orders floats as -NaN < -inf < -0 < +0 < inf < NaN.
  bool total_order = false;
  bool operator==(const Comparison&) const = default;
};

struct SliceDim {
  int64_t start = 0;
  int64_t limit = 0;
  int64_t stride = 1;
  bool operator==(const SliceDim&) const = default;
};
using Slice = std::vector<SliceDim>;

// Negative `low` and `high` trim.
struct PaddingDim {
  int64_t low = 0;
  int64_t high = 0;
  int64_t interior = 0;
  bool operator==(const PaddingDim&) const = default;
};
using Padding = std::vector<PaddingDim>;

// Tap k of window w lies at w * stride + k * dilation in the operand, once the operand has been
// spread out by base_dilation and padded.
struct WindowDim {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t low = 0;
  int64_t high = 0;
  int64_t dilation = 1;
  int64_t base_dilation = 1;
  bool operator==(const WindowDim&) const = default;
};
using Window = std::vector<WindowDim>;

inline Dims SizesOf(const Window& window) {
  Dims sizes;
  for (const WindowDim& dim : window) sizes.push_back(dim.size);
  return sizes;
}

struct BatchNorm {
  float epsilon = 0;
  int64_t feature_index = 0;
  bool operator==(const BatchNorm&) const = default;
};

struct FloatFormat {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  bool operator==(const FloatFormat&) const = default;
};

using Attributes = std::variant<std::monostate, Position, Literal, Dims, Comparison, Slice, Padding,
                                Window, BatchNorm, FloatFormat>;

}  // namespace fusor
