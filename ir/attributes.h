// What an instruction carries besides its operands. Each opcode takes one of these, or none.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "ir/literal.h"
#include "ir/op_options.h"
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
  // From the first tap to the last.
  int64_t span() const { return (size - 1) * dilation + 1; }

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

// On a divide, exponential or power whose last few bits cannot show.
struct Approximate {
  bool operator==(const Approximate&) const = default;
};

struct BatchNorm {
  double epsilon = 0;
  int64_t feature_index = 0;
  bool operator==(const BatchNorm&) const = default;
};

struct FloatFormat {
  int exponent_bits = 0;
  int mantissa_bits = 0;
  bool operator==(const FloatFormat&) const = default;
};

// How a gather or scatter pairs windows of its operand with vectors of start indices. The windows
// lie side by side in one array: gather's result, or scatter's updates.
struct Indexing {
  // A gather of whole slices across one dimension, by a vector of positions along it.
  static Indexing Along(Dims dims, int64_t dimension) {
    dims[dimension] = 1;
    return {.window = OtherDimensions(static_cast<int>(dims.size()), {dimension}),
            .collapsed = {dimension},
            .indexed = {dimension},
            .vector_dimension = 1,
            .sizes = dims};
  }

  // The operand dimensions that those windows keep.
  Dims KeptDimensions(int operand_rank) const {
    return OtherDimensions(operand_rank, Joined(collapsed, operand_batch));
  }
  bool operator==(const Indexing&) const = default;

  // The dimensions of the side-by-side array that run within a window.
  Dims window;
  // The operand dimensions in which a window has size 1, and that it drops.
  Dims collapsed;
  // The operand dimension that each element of an index vector is for.
  Dims indexed;
  // The dimension of the indices that holds the vectors; their rank, if each is one number.
  int64_t vector_dimension = 0;
  // These pair up: a position in the indices is the same position in the operand.
  Dims operand_batch;
  Dims index_batch;
  // Gather's window, for each operand dimension.
  Dims sizes;
  // Scatter's promise that no two windows overlap.
  bool unique = false;
};

// The result has the batch dimensions, then the rest of the left operand's, then of the right's.
struct Dot {
  // Each pair is for the left and the right operand.
  std::array<Dims, 2> batch;
  std::array<Dims, 2> contracting;
  // Forbids TF32.
  bool full_precision = false;
  bool operator==(const Dot&) const = default;
};

// How to choose among a library's engines for a convolution.
struct EngineChoice {
  int64_t scratch_limit = int64_t{1} << 30;
  // The library's number for the engine to use, or -1 for any.
  int64_t engine = -1;
  // Whether to time the candidates, rather than take the first that it suggests.
  bool by_timing = false;
  bool operator==(const EngineChoice&) const = default;
};

struct Convolution {
  // Where each array has its batch (the kernel: output feature), its feature (the kernel: input
  // feature), and then its spatial dimensions.
  Dims input;
  Dims kernel;
  Dims output;
  // For each spatial dimension.
  Window window;
  // The spatial dimensions, counted from 0, along which the kernel is flipped.
  Dims reversed;
  int64_t feature_groups = 1;
  int64_t batch_groups = 1;
  bool full_precision = false;
  EngineChoice choice;
  bool operator==(const Convolution&) const = default;
};

// The operands are inputs and then first carries, and the results outputs and then last carries.
// The function takes a slice of each input and the carries, and gives a slice of each output and
// the next.
struct Scan {
  int64_t dimension = 0;
  int64_t carries = 0;
  bool reversed = false;
  bool operator==(const Scan&) const = default;
};

struct TopK {
  int64_t k = 0;
  bool largest = true;
  bool operator==(const TopK&) const = default;
};

enum class RandomAlgorithm : uint8_t { kDefault, kThreeFry, kPhilox };

// Which half of a matrix holds the data. The rest is for triangular-solve only.
struct Triangle {
  bool lower = false;
  bool left_side = false;
  bool unit_diagonal = false;
  bool transposed = false;
  // Only with `transposed`.
  bool conjugated = false;
  bool operator==(const Triangle&) const = default;
};

// A Fourier transform over the last dimensions. The spectrum of real numbers keeps only its first
// length / 2 + 1 elements along the very last. An inverse divides by the lengths.
struct Fft {
  enum class Kind : uint8_t { kForward, kInverse, kFromReal, kToReal };
  static constexpr std::array<std::string_view, 4> kKindNames = {"FFT", "IFFT", "RFFT", "IRFFT"};

  bool is_inverse() const { return kind == Kind::kInverse || kind == Kind::kToReal; }

  Kind kind = Kind::kForward;
  Dims lengths;
  bool operator==(const Fft&) const = default;
};

// A call to the host's function of this name. One with effects takes and gives one more scalar,
// its turn, which orders it among the others.
struct Callback {
  std::string name;
  // As the function sees them, whatever types the passes keep their bytes in.
  std::vector<Shape> arguments;
  std::vector<Shape> results;
  bool operator==(const Callback&) const = default;
};

// Set on a while loop once the compiler has proved it.
struct TripCount {
  int64_t value = 0;
  bool operator==(const TripCount&) const = default;
};

// Element (n, w...) of the updates goes to offset keys[n] * key_stride + w . window_strides of the
// target. Equal keys are adjacent, other keys' windows are apart, and a negative key is dropped.
struct ScatterRuns {
  int64_t key_stride = 1;
  Dims window_strides;
  bool unique = false;
  bool operator==(const ScatterRuns&) const = default;
};

// Part of a bitonic sort of rows of 2^row_bits elements. Level L leaves sorted runs of 2^L, by
// comparing the elements whose positions differ in bit L - 1, then L - 2, and so on down to 0. A
// pass does the levels from first to last, as far as they concern `bits` bits from `low_bit` up.
struct SortPass {
  // A thread holds the elements that differ in this many bits.
  static constexpr int kRegisterBits = 3;

  int row_bits = 0;
  int first_level = 0;
  int last_level = 0;
  int low_bit = 0;
  int bits = 0;
  bool operator==(const SortPass&) const = default;
};

// One of the three ways to use y = convolution(x, w). `window` has even padding and no base
// dilation.
struct Conv {
  // The operands are (x, w), (y, w) and (x, y).
  enum class Result : uint8_t { kY, kX, kW };

  // Puts what stands for the two operands and the result in the order x, w, y.
  template <typename T>
  std::array<T, 3> InOrder(const T& first, const T& second, const T& output) const {
    if (result == Result::kX) return {output, second, first};
    if (result == Result::kW) return {first, output, second};
    return {first, second, output};
  }

  Result result = Result::kY;
  Window window;
  // Whether the arrays are [batch, spatial..., feature] or [batch, feature, spatial...].
  bool channels_last = true;
  bool full_precision = false;
  EngineChoice choice;
  // Whether nobody asked for one library, so that any equal call will do. Needs channels last.
  bool is_adaptable = false;
  bool operator==(const Conv&) const = default;
};

// On a fusion that a backend has claimed: the call that computes the same as its body.
struct LibraryCall {
  std::string library;
  // As in a LibraryThunk.
  std::string config;
  std::string description;
  // Whether the call draws other random numbers than the body, which then cannot stand in for it.
  bool is_irreplaceable = false;
  bool operator==(const LibraryCall&) const = default;
};

// A custom call to `fusor.<name>`. The ops layer knows what it means.
struct NamedOp {
  static constexpr std::string_view kPrefix = "fusor.";

  std::string name;
  OpOptions options;
  bool operator==(const NamedOp&) const = default;
};

using Attributes = std::variant<std::monostate, Position, Literal, Dims, Comparison, Slice, Padding,
                                Window, BatchNorm, FloatFormat, Indexing, Dot, Convolution, Scan,
                                TopK, RandomAlgorithm, Triangle, Fft, Callback, TripCount,
                                ScatterRuns, SortPass, Conv, LibraryCall, NamedOp, Approximate>;

}  // namespace fusor
