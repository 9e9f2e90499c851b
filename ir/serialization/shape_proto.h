// Shapes and literals to and from their wire format.
#pragma once

#include "ir/literal.h"
#include "ir/shape.h"
#include "proto/hlo.pb.h"

namespace fusor {

absl::StatusOr<Type> FromProto(proto::PrimitiveType type);
absl::StatusOr<Shape> FromProto(const proto::ShapeProto& shape);
// For arrays only. Elements are put in row-major order whatever the layout.
absl::StatusOr<Literal> FromProto(const proto::LiteralProto& literal);

proto::PrimitiveType ToProto(Type type);
proto::ShapeProto ToProto(const Shape& shape);
proto::LiteralProto ToProto(const Literal& literal);

}  // namespace fusor
