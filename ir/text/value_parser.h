// The grammars of shapes and literals. Errors go to the scanner.
#pragma once

#include <random>

#include "ir/text/scanner.h"
#include "proto/hlo.pb.h"

namespace fusor {

// Of a layout, only the order of the dimensions is kept.
proto::ShapeProto ParseShape(Scanner& scanner);

// Without layouts, so the same for equal shapes.
std::string Spell(const proto::ShapeProto& shape);

// What stands between the parentheses of `constant(...)`. With a generator, values that were left
// out are made up.
proto::LiteralProto ParseLiteral(Scanner& scanner, const proto::ShapeProto& shape,
                                 std::minstd_rand* generator);

}  // namespace fusor
