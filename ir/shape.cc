#include "ir/shape.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {

static_assert(std::ranges::all_of(kTypes,
                                  [](const TypeInfo& row) { return &InfoOf(row.type) == &row; }));

std::optional<Type> TypeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kTypes, name, &TypeInfo::name);
  return found != kTypes.end() ? std::optional(found->type) : std::nullopt;
}

Type IntegerOfBits(int bits, bool is_signed) {
  return std::ranges::find_if(kTypes,
                              [&](const TypeInfo& row) {
                                return IsInteger(row.type) && IsSigned(row.type) == is_signed &&
                                       row.bits == bits;
                              })
      ->type;
}

Shape Shape::Tuple(std::vector<Shape> elements) {
  Shape shape;
  shape.elements_ = std::move(elements);
  return shape;
}

std::vector<Shape> Shape::Leaves() const {
  if (!is_tuple_) return {*this};
  std::vector<Shape> leaves;
  for (const Shape& element : elements_) absl::c_move(element.Leaves(), std::back_inserter(leaves));
  return leaves;
}

std::pair<size_t, size_t> Shape::LeavesOf(int64_t element) const {
  const auto count = [](const Shape& shape) { return shape.is_tuple_ ? shape.Leaves().size() : 1; };
  size_t first = 0;
  for (int64_t i = 0; i < element; ++i) first += count(elements_[i]);
  return {first, count(elements_[element])};
}

int64_t Shape::count() const { return Product(dims_); }

absl::Status Shape::Validate() const {
  for (const Shape& element : elements_) RETURN_IF_ERROR(element.Validate());
  if (rank() > kMaxRank) return Unimplemented("rank ", rank(), " is over the limit, ", kMaxRank);
  int64_t room = kMaxElements;
  for (const int64_t dim : dims_) {
    if (dim < 0) return InvalidArgument(*this, " has a negative dimension");
    room /= std::max<int64_t>(dim, 1);
  }
  if (room == 0) return Unimplemented(*this, " is over the limit of 2^44 elements");
  return absl::OkStatus();
}

std::string Shape::ToString() const {
  if (is_tuple_) return absl::StrCat("(", absl::StrJoin(elements_, ", "), ")");
  return absl::StrCat(NameOf(type_), "[", absl::StrJoin(dims_, ","), "]");
}

Dims RowMajorStrides(absl::Span<const int64_t> dims) {
  Dims strides(dims.size(), 1);
  for (size_t d = dims.size(); d-- > 1;) strides[d - 1] = strides[d] * dims[d];
  return strides;
}

Dims InverseOrder(absl::Span<const int64_t> order) {
  Dims inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

Dims OtherDimensions(int rank, absl::Span<const int64_t> dimensions) {
  Dims others;
  for (int64_t d = 0; d < rank; ++d) {
    if (!absl::c_linear_search(dimensions, d)) others.push_back(d);
  }
  return others;
}

}  // namespace fusor
