// QR by Householder reflections, in LAPACK's form.
#pragma once

#include "ops/formula.h"

namespace fusor {

// Reflection j is I - taus[j] v v*. Its v is 0 before row j, 1 there, and after that column j of
// `packed`. R is the rest of `packed`, and has a real diagonal.
struct Reflections {
  Term packed;
  Term taus;
};

Reflections Triangularize(Term matrices);
// The first columns of their product, Q.
Term MultiplyOut(const Reflections& reflections, int64_t columns);

}  // namespace fusor
