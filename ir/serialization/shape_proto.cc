#include "ir/serialization/shape_proto.h"

#include <cstring>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "support/arithmetic.h"
#include "support/status.h"

namespace fusor {
namespace {

// Calls `visit` with the field that holds elements of `type`. Each one is a packed array.
template <typename Visit>
void WithElementField(proto::LiteralProto& literal, Type type, Visit visit) {
  switch (type) {
    case Type::kPred: return visit(*literal.mutable_preds());
    case Type::kS8: return visit(*literal.mutable_s8s());
    case Type::kS16: return visit(*literal.mutable_s16s());
    case Type::kS32: return visit(*literal.mutable_s32s());
    case Type::kS64: return visit(*literal.mutable_s64s());
    case Type::kU8: return visit(*literal.mutable_u8s());
    case Type::kU16: return visit(*literal.mutable_u16s());
    case Type::kU32: return visit(*literal.mutable_u32s());
    case Type::kU64: return visit(*literal.mutable_u64s());
    case Type::kF16: return visit(*literal.mutable_f16s());
    case Type::kBF16: return visit(*literal.mutable_bf16s());
    case Type::kF32: return visit(*literal.mutable_f32s());
    case Type::kF64: return visit(*literal.mutable_f64s());
    case Type::kC64: return visit(*literal.mutable_c64s());
    case Type::kC128: return visit(*literal.mutable_c128s());
    case Type::kS2: return visit(*literal.mutable_s2s());
    case Type::kS4: return visit(*literal.mutable_s4s());
    case Type::kU2: return visit(*literal.mutable_u2s());
    case Type::kU4: return visit(*literal.mutable_u4s());
    case Type::kF4E2M1FN: return visit(*literal.mutable_f4e2m1fns());
    case Type::kF8E3M4: return visit(*literal.mutable_f8e3m4s());
    case Type::kF8E4M3: return visit(*literal.mutable_f8e4m3s());
    case Type::kF8E4M3B11FNUZ: return visit(*literal.mutable_f8e4m3b11fnuzs());
    case Type::kF8E4M3FN: return visit(*literal.mutable_f8e4m3fns());
    case Type::kF8E4M3FNUZ: return visit(*literal.mutable_f8e4m3fnuzs());
    case Type::kF8E5M2: return visit(*literal.mutable_f8e5m2s());
    case Type::kF8E5M2FNUZ: return visit(*literal.mutable_f8e5m2fnuzs());
    case Type::kF8E8M0FNU: return visit(*literal.mutable_f8e8m0fnus());
  }
}

absl::StatusOr<Literal> ToRowMajor(const Literal& physical, const Dims& minor_to_major) {
  const Shape& shape = physical.shape();
  if (minor_to_major.empty()) return physical;
  if (!absl::c_is_permutation(minor_to_major, OtherDimensions(shape.rank(), {}))) {
    return InvalidArgument("layout {", absl::StrJoin(minor_to_major, ","), "} does not fit ",
                           shape);
  }
  if (std::is_sorted(minor_to_major.rbegin(), minor_to_major.rend())) return physical;
  const Dims major_to_minor(minor_to_major.rbegin(), minor_to_major.rend());
  const Dims strides = Pick(RowMajorStrides(shape.dims()), major_to_minor);
  Literal logical(shape);
  int64_t next = 0;
  ForEachPoint(Pick(shape.dims(), major_to_minor), [&](absl::Span<const int64_t> point) {
    logical.CopyElement(absl::c_inner_product(point, strides, int64_t{0}), physical, next++);
  });
  return logical;
}

int DepthOf(const proto::ShapeProto& shape) {
  int depth = 0;
  for (const proto::ShapeProto& element : shape.tuple_shapes())
    depth = std::max(depth, DepthOf(element) + 1);
  return depth;
}

}  // namespace

absl::StatusOr<Type> FromProto(proto::PrimitiveType type) {
  const std::string name = absl::AsciiStrToLower(proto::PrimitiveType_Name(type));
  if (const std::optional<Type> known = TypeNamed(name)) return *known;
  if (name.empty() || type == proto::PRIMITIVE_TYPE_INVALID) {
    return InvalidArgument("element type number ", static_cast<int>(type), " is unknown");
  }
  return Unimplemented("element type ", name, " is not supported");
}

absl::StatusOr<Shape> FromProto(const proto::ShapeProto& shape) {
  if (shape.element_type() == proto::TUPLE) {
    if (DepthOf(shape) > kMaxTupleDepth)
      return InvalidArgument("tuples nest over ", kMaxTupleDepth, " deep");
    std::vector<Shape> elements;
    for (const proto::ShapeProto& element : shape.tuple_shapes()) {
      ASSIGN_OR_RETURN(elements.emplace_back(), FromProto(element));
    }
    return Shape::Tuple(std::move(elements));
  }
  if (shape.element_type() == proto::TOKEN) return Shape(Type::kPred, {0});
  if (absl::c_linear_search(shape.is_dynamic_dimension(), true)) {
    return Unimplemented("dynamic shapes are not supported");
  }
  ASSIGN_OR_RETURN(const Type type, FromProto(shape.element_type()));
  Shape array(type, {shape.dimensions().begin(), shape.dimensions().end()});
  RETURN_IF_ERROR(array.Validate());
  return array;
}

absl::StatusOr<Literal> FromProto(const proto::LiteralProto& literal) {
  ASSIGN_OR_RETURN(const Shape shape, FromProto(literal.shape()));
  if (shape.is_tuple()) return InvalidArgument("expected an array literal; got ", shape);
  proto::LiteralProto fields = literal;
  std::string_view bytes;
  WithElementField(fields, shape.type(), [&](const auto& field) {
    if (field.empty()) return;
    bytes = {reinterpret_cast<const char*>(field.data()), field.size() * sizeof(field[0])};
  });
  if (std::ssize(bytes) != shape.bytes()) {
    return InvalidArgument("a literal of ", shape, " needs ", shape.count(), " elements; got ",
                           bytes.size() / ByteWidth(shape.type()));
  }
  Literal physical(shape);
  absl::c_copy(bytes, physical.data());
  const auto& order = literal.shape().layout().minor_to_major();
  return ToRowMajor(physical, {order.begin(), order.end()});
}

proto::PrimitiveType ToProto(Type type) {
  proto::PrimitiveType result = proto::PRIMITIVE_TYPE_INVALID;
  proto::PrimitiveType_Parse(absl::AsciiStrToUpper(NameOf(type)), &result);
  return result;
}

proto::ShapeProto ToProto(const Shape& shape) {
  proto::ShapeProto result;
  result.set_element_type(shape.is_tuple() ? proto::TUPLE : ToProto(shape.type()));
  for (const Shape& element : shape.elements()) *result.add_tuple_shapes() = ToProto(element);
  if (shape.is_tuple()) return result;
  proto::LayoutProto& layout = *result.mutable_layout();
  for (int d = 0; d < shape.rank(); ++d) {
    result.add_dimensions(shape.dim(d));
    result.add_is_dynamic_dimension(false);
    layout.add_minor_to_major(shape.rank() - 1 - d);
  }
  return result;
}

proto::LiteralProto ToProto(const Literal& literal) {
  proto::LiteralProto result;
  *result.mutable_shape() = ToProto(literal.shape());
  const std::string_view bytes = literal.bytes();
  WithElementField(result, literal.type(), [&]<typename Field>(Field& field) {
    const auto* first = reinterpret_cast<const typename Field::value_type*>(bytes.data());
    const size_t count = bytes.size() / sizeof(*first);
    field = Field(first, first + count);
  });
  return result;
}

}  // namespace fusor
