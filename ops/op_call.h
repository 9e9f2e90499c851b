// What the definition of a named op sees: its operands, its options, and a builder.

#pragma once

#include <optional>
#include <set>

#include "ir/builder.h"
#include "support/status.h"

namespace fusor {

// An operand that is a batch of images, as [batch, spatial..., depth] or [batch, depth,
// spatial...].
struct Image {
  int rank() const { return array->shape.rank(); }
  int64_t depth_dimension() const { return channels_last ? rank() - 1 : 1; }
  Dims SpatialDimensions() const { return OtherDimensions(rank(), {0, depth_dimension()}); }
  // The dimensions in the order batch, depth, spatial.
  Dims Order() const { return Joined({0, depth_dimension()}, SpatialDimensions()); }

  int64_t batch() const { return array->dims()[0]; }
  int64_t depth() const { return array->dims()[depth_dimension()]; }
  Dims Size() const { return Pick(array->dims(), SpatialDimensions()); }
  // Of another image with this type and layout.
  Shape ShapeOf(int64_t batch, int64_t depth, const Dims& size) const;

  Instruction* array;
  bool channels_last;
};

// The first bad option sticks and its getter returns something harmless, so a definition reads all
// its options and then checks `status()` once.
class OpCall {
 public:
  OpCall(Builder& builder, Arrays operands, const OpOptions& options);

  Builder& builder() const { return b_; }
  const absl::Status& status() const { return status_; }
  // The status, or an error for an option that the definition did not ask for.
  absl::Status Finish() const;

  // Checks how many operands there are, and names them for errors.
  absl::Status Takes(std::vector<std::string> names);
  absl::Status TakesOneOrMore();
  const Arrays& operands() const { return operands_; }
  Instruction* operator[](size_t i) const { return operands_[i]; }
  // An error that says what operand i must be, and what it is.
  absl::Status Mismatch(size_t i, std::string_view wanted) const;
  absl::Status Expect(size_t i, const Shape& shape) const;
  absl::Status ExpectFloats(size_t i) const;
  // The operand as images of floats, with from `fewest` to `most` spatial dimensions.
  absl::StatusOr<Image> ImageAt(size_t i, int fewest = 1, int most = 3) const;

  // An option without a fallback is required.
  bool Has(std::string_view name) { return Find(name, true) != nullptr; }
  bool Flag(std::string_view name);
  double Number(std::string_view name, std::optional<double> fallback = {});
  int64_t Integer(std::string_view name, std::optional<int64_t> fallback, int64_t least,
                  int64_t most = INT32_MAX);
  std::vector<double> Numbers(std::string_view name, size_t count);
  // One number stands for `count` equal ones.
  Dims Integers(std::string_view name, size_t count, std::optional<int64_t> fallback,
                int64_t least);
  std::string_view Choice(std::string_view name, std::initializer_list<std::string_view> words,
                          bool first_is_default = false);
  // `padding` before each of `count` dimensions, and `padding_high` after, which is the same by
  // default.
  std::pair<Dims, Dims> Padding(size_t count);
  void Reject(std::string_view name, std::string_view wanted);

 private:
  const OpOption* Find(std::string_view name, bool is_optional);
  template <typename T>
  const T* FindA(std::string_view name, bool is_optional, std::string_view wanted);

  Builder& b_;
  Arrays operands_;
  std::vector<std::string> operand_names_;
  const OpOptions& options_;
  std::set<std::string, std::less<>> asked_;
  absl::Status status_;
  bool channels_last_;
};

// Checks a call, and builds its results from other opcodes.
using OpDefinition = absl::StatusOr<Arrays> (*)(OpCall&);

// One of these at namespace scope, in any file of ops/named/, is all that makes an op known.
struct OpRegistration {
  OpRegistration(std::string_view name, OpDefinition definition) { All()[name] = definition; }
  static std::map<std::string_view, OpDefinition>& All();
};

}  // namespace fusor
