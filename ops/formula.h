// Elementwise arithmetic with C++'s operators, for formulas too long to read as builder calls.
#pragma once

#include "ir/builder.h"

namespace fusor {

// An array, and the builder that work on it goes to. A number beside it takes its shape.
struct Term {
  Term With(Instruction* other) const { return {b, other}; }
  Term Like(Term other) const { return With(other.array); }
  Term Like(double number) const { return With(b->Splat(array->shape, number)); }
  Type type() const { return array->type(); }

  Term operator()(Opcode opcode) const { return With(b->Unary(opcode, array)); }
  Term operator()(Opcode opcode, auto other) const {
    return With(b->Binary(opcode, array, Like(other).array));
  }
  Term operator()(Direction direction, auto other) const {
    return With(b->Compare(direction, array, Like(other).array));
  }
  Term To(Type type) const { return With(b->Convert(array, type)); }
  Term Bitcast(Type type) const { return With(b->Bitcast(array, type)); }

  Term operator-() const { return (*this)(Opcode::kNegate); }
  Term operator+(auto other) const { return (*this)(Opcode::kAdd, other); }
  Term operator-(auto other) const { return (*this)(Opcode::kSubtract, other); }
  Term operator*(auto other) const { return (*this)(Opcode::kMultiply, other); }
  Term operator/(auto other) const { return (*this)(Opcode::kDivide, other); }
  Term operator%(auto other) const { return (*this)(Opcode::kRemainder, other); }
  Term operator&(auto other) const { return (*this)(Opcode::kAnd, other); }
  Term operator|(auto other) const { return (*this)(Opcode::kOr, other); }
  Term operator^(auto other) const { return (*this)(Opcode::kXor, other); }
  Term operator<<(auto other) const { return (*this)(Opcode::kShiftLeft, other); }
  Term operator>>(auto other) const { return (*this)(Opcode::kShiftRightLogical, other); }
  Term operator<(auto other) const { return (*this)(Direction::kLt, other); }
  Term operator<=(auto other) const { return (*this)(Direction::kLe, other); }
  Term operator>(auto other) const { return (*this)(Direction::kGt, other); }
  Term operator>=(auto other) const { return (*this)(Direction::kGe, other); }
  Term Equals(auto other) const { return (*this)(Direction::kEq, other); }

  Term Abs() const { return (*this)(Opcode::kAbs); }
  Term Sqrt() const { return (*this)(Opcode::kSqrt); }
  Term Max(auto other) const { return (*this)(Opcode::kMaximum, other); }
  Term Min(auto other) const { return (*this)(Opcode::kMinimum, other); }
  Term Real() const { return With(b->Real(array)); }
  Term Imag() const { return With(b->Imag(array)); }
  Term Conjugate() const { return With(b->Conjugate(array)); }
  Term IsNan() const { return (*this)(Direction::kNe, *this); }
  Term HasSignBit() const { return Bitcast(IntegerOfBits(BitWidth(type()), true)) < 0; }

  Builder* b;
  Instruction* array;
};

inline Term Where(Term condition, Term chosen, auto other) {
  return chosen.With(chosen.b->Select(condition.array, chosen.array, chosen.Like(other).array));
}
inline Term Where(Term condition, double chosen, Term other) {
  return Where(condition, other.Like(chosen), other);
}

}  // namespace fusor
