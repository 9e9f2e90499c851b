// The grammars of shapes and literals. Errors go to the scanner.
#pragma once

#include "ir/text/scanner.h"
#include "proto/hlo.pb.h"

namespace fusor {

// Of a layout, only the order of the dimensions is kept.
proto::ShapeProto ParseShape(Scanner& scanner);

// Without layouts, so the same for equal shapes.
std::string Spell(const proto::ShapeProto& shape);

// What stands between the parentheses of `constant(...)`.
proto::LiteralProto ParseLiteral(Scanner& scanner, const proto::ShapeProto& shape);

}  // namespace fusor
