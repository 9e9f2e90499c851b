// Every opcode, defined once.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace fusor {

enum class OpKind : uint8_t {
  // Element i comes from element i of each operand. The kind names the types it is defined on.
  kFloatMath,
  kArithmetic,   // Floats and integers.
  kIntegerMath,  // Integers.
  kLogic,        // Integers and pred.
  kAnyTypeMath,

  kMovement,     // Each element is one element of an operand.
  kLookup,       // The same, at a place that other operands give.
  kWindow,       // Each element combines a window of the operands.
  kSegments,     // Each element combines a range of rows that other operands give.
  kReduction,    // Each element combines whole dimensions.
  kScatter,      // Overwrites parts of an operand.
  kLeaf,         // No operands.
  kStructure,    // Tuples and calls.
  kControlFlow,  // Runs whole computations as the data decides, or a function of the host.
  kSortPass,     // A kernel by itself.
  kComposite,    // Rewritten into other opcodes before fusion.
  kProduct,      // A matrix product or a convolution, in the form that libraries take.
};

inline constexpr int kVariadic = -1;

// Columns: enumerator, spelling, operands, called computations, kind, and whose opcode it is. Only
// Fusor's passes may create its own.
// clang-format off
#define FUSOR_FLOAT_OPCODES(X)                                                                     \
  X(kAcos,                 "acos",                   1,         0, kFloatMath,   kXla)             \
  X(kAcosh,                "acosh",                  1,         0, kFloatMath,   kXla)             \
  X(kAsin,                 "asin",                   1,         0, kFloatMath,   kXla)             \
  X(kAsinh,                "asinh",                  1,         0, kFloatMath,   kXla)             \
  X(kAtan2,                "atan2",                  2,         0, kFloatMath,   kXla)             \
  X(kAtanh,                "atanh",                  1,         0, kFloatMath,   kXla)             \
  X(kCbrt,                 "cbrt",                   1,         0, kFloatMath,   kXla)             \
  X(kCeil,                 "ceil",                   1,         0, kFloatMath,   kXla)             \
  X(kCosh,                 "cosh",                   1,         0, kFloatMath,   kXla)             \
  X(kCos,                  "cosine",                 1,         0, kFloatMath,   kXla)             \
  X(kErf,                  "erf",                    1,         0, kFloatMath,   kXla)             \
  X(kExp,                  "exponential",            1,         0, kFloatMath,   kXla)             \
  X(kExpm1,                "exponential-minus-one",  1,         0, kFloatMath,   kXla)             \
  X(kFloor,                "floor",                  1,         0, kFloatMath,   kXla)             \
  X(kIsFinite,             "is-finite",              1,         0, kFloatMath,   kXla)             \
  X(kLog,                  "log",                    1,         0, kFloatMath,   kXla)             \
  X(kLog1p,                "log-plus-one",           1,         0, kFloatMath,   kXla)             \
  X(kLogistic,             "logistic",               1,         0, kFloatMath,   kXla)             \
  X(kReducePrecision,      "reduce-precision",       1,         0, kFloatMath,   kXla)             \
  X(kRoundAwayFromZero,    "round-nearest-afz",      1,         0, kFloatMath,   kXla)             \
  X(kRoundToEven,          "round-nearest-even",     1,         0, kFloatMath,   kXla)             \
  X(kRsqrt,                "rsqrt",                  1,         0, kFloatMath,   kXla)             \
  X(kSin,                  "sine",                   1,         0, kFloatMath,   kXla)             \
  X(kSinh,                 "sinh",                   1,         0, kFloatMath,   kXla)             \
  X(kSqrt,                 "sqrt",                   1,         0, kFloatMath,   kXla)             \
  X(kTan,                  "tan",                    1,         0, kFloatMath,   kXla)             \
  X(kTanh,                 "tanh",                   1,         0, kFloatMath,   kXla)             \
  X(kExp2,                 "exp2",                   1,         0, kFloatMath,   kFusor)           \
  X(kLog2,                 "log2",                   1,         0, kFloatMath,   kFusor)           \
  X(kLog10,                "log10",                  1,         0, kFloatMath,   kFusor)           \
  /* (a, b, c) -> a * b + c, rounded once. */                                                      \
  X(kMultiplyAdd,          "multiply-add",           3,         0, kFloatMath,   kFusor)

#define FUSOR_ARITHMETIC_OPCODES(X)                                                                \
  X(kAbs,                  "abs",                    1,         0, kArithmetic,  kXla)             \
  X(kDivide,               "divide",                 2,         0, kArithmetic,  kXla)             \
  X(kNegate,               "negate",                 1,         0, kArithmetic,  kXla)             \
  X(kPower,                "power",                  2,         0, kArithmetic,  kXla)             \
  X(kRemainder,            "remainder",              2,         0, kArithmetic,  kXla)             \
  X(kSign,                 "sign",                   1,         0, kArithmetic,  kXla)             \
  X(kSubtract,             "subtract",               2,         0, kArithmetic,  kXla)

#define FUSOR_INTEGER_OPCODES(X)                                                                   \
  X(kAnd,                  "and",                    2,         0, kLogic,       kXla)             \
  X(kCountLeadingZeros,    "count-leading-zeros",    1,         0, kIntegerMath, kXla)             \
  X(kMultiplyHigh,         "mulhi",                  2,         0, kIntegerMath, kXla)             \
  X(kNot,                  "not",                    1,         0, kLogic,       kXla)             \
  X(kOr,                   "or",                     2,         0, kLogic,       kXla)             \
  X(kPopulationCount,      "popcnt",                 1,         0, kIntegerMath, kXla)             \
  X(kShiftLeft,            "shift-left",             2,         0, kIntegerMath, kXla)             \
  X(kShiftRightArithmetic, "shift-right-arithmetic", 2,         0, kIntegerMath, kXla)             \
  X(kShiftRightLogical,    "shift-right-logical",    2,         0, kIntegerMath, kXla)             \
  X(kXor,                  "xor",                    2,         0, kLogic,       kXla)             \
  /* (counter, key) -> Philox2x32-10 on u64s. The first word is the low half, and the key's. */    \
  X(kPhilox,               "philox",                 2,         0, kIntegerMath, kFusor)

#define FUSOR_ANY_TYPE_OPCODES(X)                                                                  \
  X(kAdd,                  "add",                    2,         0, kAnyTypeMath, kXla)             \
  X(kBitcastConvert,       "bitcast-convert",        1,         0, kAnyTypeMath, kXla)             \
  X(kClamp,                "clamp",                  3,         0, kAnyTypeMath, kXla)             \
  X(kCompare,              "compare",                2,         0, kAnyTypeMath, kXla)             \
  X(kConvert,              "convert",                1,         0, kAnyTypeMath, kXla)             \
  X(kMaximum,              "maximum",                2,         0, kAnyTypeMath, kXla)             \
  X(kMinimum,              "minimum",                2,         0, kAnyTypeMath, kXla)             \
  X(kMultiply,             "multiply",               2,         0, kAnyTypeMath, kXla)             \
  X(kSelect,               "select",                 3,         0, kAnyTypeMath, kXla)

#define FUSOR_ARRAY_OPCODES(X)                                                                     \
  X(kBatchNormGrad,        "batch-norm-grad",        5,         0,         kComposite,   kXla)     \
  X(kBatchNormInference,   "batch-norm-inference",   5,         0,         kComposite,   kXla)     \
  X(kBatchNormTraining,    "batch-norm-training",    3,         0,         kComposite,   kXla)     \
  X(kBroadcast,            "broadcast",              1,         0,         kMovement,    kXla)     \
  X(kCall,                 "call",                   kVariadic, 1,         kStructure,   kXla)     \
  X(kCholesky,             "cholesky",               1,         0,         kComposite,   kXla)     \
  X(kComplex,              "complex",                2,         0,         kComposite,   kXla)     \
  X(kConcatenate,          "concatenate",            kVariadic, 0,         kMovement,    kXla)     \
  X(kConditional,          "conditional",            kVariadic, kVariadic, kControlFlow, kXla)     \
  X(kConstant,             "constant",               0,         0,         kLeaf,        kXla)     \
  X(kConvolution,          "convolution",            2,         0,         kComposite,   kXla)     \
  X(kCopy,                 "copy",                   1,         0,         kStructure,   kXla)     \
  X(kCustomCall,           "custom-call",            kVariadic, 0,         kComposite,   kXla)     \
  X(kDot,                  "dot",                    2,         0,         kComposite,   kXla)     \
  X(kDynamicSlice,         "dynamic-slice",          kVariadic, 0,         kLookup,      kXla)     \
  X(kDynamicUpdateSlice,   "dynamic-update-slice",   kVariadic, 0,         kComposite,   kXla)     \
  X(kFft,                  "fft",                    1,         0,         kComposite,   kXla)     \
  X(kGather,               "gather",                 2,         0,         kLookup,      kXla)     \
  X(kGetTupleElement,      "get-tuple-element",      1,         0,         kStructure,   kXla)     \
  X(kImag,                 "imag",                   1,         0,         kComposite,   kXla)     \
  X(kIota,                 "iota",                   0,         0,         kLeaf,        kXla)     \
  X(kMap,                  "map",                    kVariadic, 1,         kComposite,   kXla)     \
  X(kOptimizationBarrier,  "opt-barrier",            1,         0,         kStructure,   kXla)     \
  X(kPad,                  "pad",                    2,         0,         kMovement,    kXla)     \
  X(kParameter,            "parameter",              0,         0,         kLeaf,        kXla)     \
  X(kReal,                 "real",                   1,         0,         kComposite,   kXla)     \
  X(kReduce,               "reduce",                 kVariadic, 1,         kReduction,   kXla)     \
  X(kReduceWindow,         "reduce-window",          kVariadic, 1,         kWindow,      kXla)     \
  X(kReshape,              "reshape",                1,         0,         kMovement,    kXla)     \
  X(kReverse,              "reverse",                1,         0,         kMovement,    kXla)     \
  X(kRngBitGenerator,      "rng-bit-generator",      1,         0,         kComposite,   kXla)     \
  X(kScan,                 "scan",                   kVariadic, 1,         kComposite,   kXla)     \
  X(kScatter,              "scatter",                kVariadic, 1,         kComposite,   kXla)     \
  X(kSelectAndScatter,     "select-and-scatter",     3,         2,         kComposite,   kXla)     \
  X(kSlice,                "slice",                  1,         0,         kMovement,    kXla)     \
  X(kSort,                 "sort",                   kVariadic, 1,         kComposite,   kXla)     \
  X(kTopK,                 "topk",                   1,         0,         kComposite,   kXla)     \
  X(kTranspose,            "transpose",              1,         0,         kMovement,    kXla)     \
  X(kTriangularSolve,      "triangular-solve",       2,         0,         kComposite,   kXla)     \
  X(kTuple,                "tuple",                  kVariadic, 0,         kStructure,   kXla)     \
  X(kWhile,                "while",                  1,         2,         kControlFlow, kXla)     \
  /* (arguments..., turn?) -> (results..., turn?). See Callback. */                                \
  X(kCallback,             "callback",               kVariadic, 0,         kControlFlow, kFusor)   \
  X(kFusion,               "fusion",                 kVariadic, 1,         kStructure,   kFusor)   \
  /* (x) -> (sum, sum of squared deviations from the mean), in one pass. */                        \
  X(kMoments,              "moments",                1,         0,         kReduction,   kFusor)   \
  /* (x) -> for each window, the number of the tap that `select` keeps. */                         \
  X(kWindowSelect,         "window-select",          1,         1,         kWindow,      kFusor)   \
  /* (taps, source, init) -> each source value scattered to its window's tap. */                   \
  X(kWindowScatter,        "window-scatter",         3,         1,         kWindow,      kFusor)   \
  /* (x) -> the elements of each unpadded window, as [windows..., taps...]. */                     \
  X(kUnfold,               "unfold",                 1,         0,         kMovement,    kFusor)   \
  /* (targets..., keys, updates...) -> the targets, updated in place. See ScatterRuns. */          \
  X(kScatterRuns,          "scatter-runs",           kVariadic, 1,         kScatter,     kFusor)   \
  /* (rows, begins, ends) -> the fold of each range of rows, by an opcode with an identity. */     \
  X(kSegmentReduce,        "segment-reduce",         3,         1,         kSegments,    kFusor)   \
  /* (arrays...) -> the same, after part of a sorting network. See SortPass. */                    \
  X(kSortPass,             "sort-pass",              kVariadic, 1,         kSortPass,    kFusor)   \
  /* (a, b) -> their product; all three are batches of matrices. */                                \
  X(kMatmul,               "matmul",                 2,         0,         kProduct,     kFusor)   \
  /* Two of a convolution's three arrays -> the third. See Conv. */                                \
  X(kConv,                 "conv",                   2,         0,         kProduct,     kFusor)

// clang-format on

#define FUSOR_ELEMENTWISE_OPCODES(X) \
  FUSOR_FLOAT_OPCODES(X)             \
  FUSOR_ARITHMETIC_OPCODES(X) FUSOR_INTEGER_OPCODES(X) FUSOR_ANY_TYPE_OPCODES(X)
#define FUSOR_OPCODES(X) FUSOR_ELEMENTWISE_OPCODES(X) FUSOR_ARRAY_OPCODES(X)

// The case labels of a whole group. No switch has a default, so a new opcode fails to build
// wherever its group is spelled out.
#define FUSOR_CASES(group) FUSOR_##group##_OPCODES(FUSOR_CASE)
#define FUSOR_CASE(enumerator, ...) case Opcode::enumerator:

enum class Opcode : uint8_t {
#define FUSOR_ENUMERATOR(enumerator, ...) enumerator,
  FUSOR_OPCODES(FUSOR_ENUMERATOR)
#undef FUSOR_ENUMERATOR
};

struct OpcodeInfo {
  enum class Origin : uint8_t { kXla, kFusor };

  Opcode opcode;
  std::string_view spelling;
  int operands;
  int callees;
  OpKind kind;
  Origin origin;
};

inline constexpr std::array kOpcodes = {
#define FUSOR_ROW(enumerator, spelling, operands, callees, kind, origin)           \
  OpcodeInfo{Opcode::enumerator,        spelling, operands, callees, OpKind::kind, \
             OpcodeInfo::Origin::origin},
    FUSOR_OPCODES(FUSOR_ROW)
#undef FUSOR_ROW
};

inline const OpcodeInfo& InfoOf(Opcode opcode) { return kOpcodes[static_cast<int>(opcode)]; }
std::optional<Opcode> OpcodeNamed(std::string_view spelling);

inline std::string_view NameOf(Opcode opcode) { return InfoOf(opcode).spelling; }
inline OpKind KindOf(Opcode opcode) { return InfoOf(opcode).kind; }
inline bool IsInternal(Opcode opcode) {
  return InfoOf(opcode).origin == OpcodeInfo::Origin::kFusor;
}
bool IsElementwise(Opcode opcode);

}  // namespace fusor
