#include "ir/text/value_parser.h"

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "ir/serialization/shape_proto.h"

namespace fusor {
namespace {

proto::ShapeProto ParseNestedShape(Scanner& scanner, int depth) {
  proto::ShapeProto shape;
  if (depth > kMaxTupleDepth)
    scanner.Fail(absl::StrCat("tuples nest over ", kMaxTupleDepth, " deep"));
  if (scanner.Peek("(")) {
    shape.set_element_type(proto::TUPLE);
    scanner.List("(", ")",
                 [&] { *shape.add_tuple_shapes() = ParseNestedShape(scanner, depth + 1); });
    return shape;
  }
  const std::string_view name = scanner.Word("a shape");
  proto::PrimitiveType type = proto::PRIMITIVE_TYPE_INVALID;
  if (!proto::PrimitiveType_Parse(absl::AsciiStrToUpper(name), &type)) {
    scanner.FailAt(name, absl::StrCat("expected an element type such as f32; got '", name, "'"));
  }
  shape.set_element_type(type);
  scanner.List("[", "]", [&] {
    const bool unbounded = scanner.Accept("?");
    shape.add_is_dynamic_dimension(unbounded || scanner.Accept("<="));
    shape.add_dimensions(unbounded ? 0 : scanner.Integer());
  });
  // Only an adjacent brace opens a layout; after a space it opens a computation's body.
  if (scanner.AcceptAdjacent('{')) {
    while (scanner.PeekDigit()) {
      shape.mutable_layout()->add_minor_to_major(scanner.Integer());
      scanner.Accept(",");
    }
    while (!scanner.AtEnd() && !scanner.Peek("}") && !scanner.Peek(")") && !scanner.Peek("]")) {
      scanner.SkipValue();
      scanner.Accept(",");
    }
    scanner.Expect("}");
  }
  return shape;
}

std::optional<Scalar> ReadScalar(Type type, std::string_view word) {
  Scalar value;
  if (type == Type::kF64)
    return absl::SimpleAtod(word, &value.real) ? std::optional(value) : std::nullopt;
  if (float single = 0; type == Type::kF32 && absl::SimpleAtof(word, &single)) {
    return Scalar::Real(single);
  }
  if (IsFloat(type) && absl::SimpleAtod(word, &value.real)) return value;
  if (type == Type::kPred && (word == "true" || word == "false")) {
    return Scalar::Integer(word == "true" ? 1 : 0);
  }
  if (uint64_t bits = 0; type == Type::kU64) {
    if (absl::SimpleAtoi(word, &bits)) return Scalar::Integer(static_cast<int64_t>(bits));
  } else if (!IsFloat(type) && absl::SimpleAtoi(word, &value.integer) &&
             Narrow(type, value).integer == value.integer) {
    return value;
  }
  return std::nullopt;
}

Scalar ParseScalar(Scanner& scanner, Type type) {
  if (IsComplex(type)) {
    scanner.Expect("(");
    const double real = ParseScalar(scanner, PartType(type)).real;
    scanner.Expect(",");
    const double imaginary = ParseScalar(scanner, PartType(type)).real;
    scanner.Expect(")");
    return Scalar::Complex(real, imaginary);
  }
  const std::string_view word = scanner.Word("a value");
  if (word.ends_with("nan") && scanner.Peek("(")) scanner.SkipValue();  // Its payload.
  const std::optional<Scalar> value = ReadScalar(type, word);
  if (!value) scanner.FailAt(word, absl::StrCat("'", word, "' is not a value of ", NameOf(type)));
  return value.value_or(Scalar{});
}

// Elements are collected before the array exists, so a huge shape with no data allocates nothing.
void ParseElements(Scanner& scanner, const Shape& shape, int dim, std::vector<Scalar>& elements) {
  if (dim == shape.rank()) return elements.push_back(ParseScalar(scanner, shape.type()));
  int64_t count = 0;
  scanner.List("{", "}", [&] {
    ParseElements(scanner, shape, dim + 1, elements);
    ++count;
  });
  if (count != shape.dim(dim)) {
    scanner.Fail(absl::StrCat("dimension ", dim, " of ", shape, " needs ", shape.dim(dim),
                              " entries; got ", count));
  }
}

// Varied, so that no pass finds a splat, or two constants equal.
Literal MadeUp(const Shape& shape, std::minstd_rand& generator) {
  Literal values(shape);
  for (int64_t i = shape.count(); i-- > 0;) {
    const auto number = static_cast<int64_t>(generator() % 8);
    values.Set(i, {static_cast<double>(number), number});
  }
  return values;
}

}  // namespace

proto::ShapeProto ParseShape(Scanner& scanner) { return ParseNestedShape(scanner, 0); }

std::string Spell(const proto::ShapeProto& shape) {
  if (shape.element_type() != proto::TUPLE) {
    return absl::StrCat(absl::AsciiStrToLower(proto::PrimitiveType_Name(shape.element_type())), "[",
                        absl::StrJoin(shape.dimensions(), ","), "]");
  }
  const auto append = [](std::string* out, const auto& element) { *out += Spell(element); };
  return absl::StrCat("(", absl::StrJoin(shape.tuple_shapes(), ", ", append), ")");
}

proto::LiteralProto ParseLiteral(Scanner& scanner, const proto::ShapeProto& shape,
                                 std::minstd_rand* generator) {
  proto::LiteralProto literal;
  *literal.mutable_shape() = shape;
  if (scanner.Peek("{...}") && generator == nullptr) {
    scanner.Fail(
        "the constant's values were left out; save the module as a proto, or print it with "
        "as_hlo_text(print_large_constants=True)");
  }
  const absl::StatusOr<Shape> array = FromProto(shape);
  // Older XLA repeats the shape, as do tuples for their elements.
  if (shape.element_type() != proto::TUPLE && !scanner.Peek("(") && scanner.PeekShape())
    ParseShape(scanner);
  if (absl::IsUnimplemented(array.status())) {
    scanner.SkipValue();  // The importer lists all that is not supported.
  } else if (!array.ok()) {
    scanner.Fail(array.status().message());
  } else if (array->is_tuple()) {
    scanner.Expect("(");
    for (const proto::ShapeProto& element : shape.tuple_shapes()) {
      if (literal.tuple_literals_size() > 0) scanner.Expect(",");

      *literal.add_tuple_literals() = ParseLiteral(scanner, element, generator);
    }
    scanner.Expect(")");
  } else if (generator != nullptr && scanner.Accept("{...}")) {
    return ToProto(MadeUp(*array, *generator));
  } else {
    std::vector<Scalar> elements;
    ParseElements(scanner, *array, 0, elements);
    if (!scanner.status().ok()) return literal;
    Literal values(*array);
    for (int64_t i = 0; i < std::ssize(elements); ++i) values.Set(i, elements[i]);
    return ToProto(values);
  }
  return literal;
}

}  // namespace fusor
