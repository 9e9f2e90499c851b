// Conversions between the bytes of a packed type and a type that kernels compute in.
#pragma once

#include "ops/formula.h"

namespace fusor {

// f32, s8 or u8, which holds each of its values.
Type UnpackedType(Type packed);

Term Unpack(Term bytes, Type packed);
// As `convert` does, from any real type that is not packed.
Term Pack(Term value, Type packed);

}  // namespace fusor
