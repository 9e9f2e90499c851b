// Every opcode, defined once.
#pragma once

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
  kReduction,    // Each element combines whole dimensions.
  kScatter,      // Overwrites parts of an operand.
  kLeaf,         // No operands.
  kStructure,    // Tuples and calls.
  kControlFlow,  // Runs whole computations, as the data decides.
  kSortPass,     // A kernel by itself.
  kComposite,    // Rewritten into other opcodes before fusion.
  kLibrary,      // A call into cuDNN or cuBLASLt.
};

inline constexpr int kVariadic = -1;

// Columns: enumerator, spelling, operands, called computations, kind.
// clang-format off
#define FUSOR_OPCODES(X)                                                                        \
  X(kAbs,                   "abs",                        1,         0,  kArithmetic)           \
  X(kAcos,                  "acos",                       1,         0,  kFloatMath)            \
  X(kAcosh,                 "acosh",                      1,         0,  kFloatMath)            \
  X(kAdd,                   "add",                        2,         0,  kAnyTypeMath)          \
  X(kAnd,                   "and",                        2,         0,  kLogic)                \
  X(kAsin,                  "asin",                       1,         0,  kFloatMath)            \
  X(kAsinh,                 "asinh",                      1,         0,  kFloatMath)            \
  X(kAtan2,                 "atan2",                      2,         0,  kFloatMath)            \
  X(kAtanh,                 "atanh",                      1,         0,  kFloatMath)            \
  X(kBatchNormGrad,         "batch-norm-grad",            5,         0,  kComposite)            \
  X(kBatchNormInference,    "batch-norm-inference",       5,         0,  kComposite)            \
  X(kBatchNormTraining,     "batch-norm-training",        3,         0,  kComposite)            \
  X(kBitcastConvert,        "bitcast-convert",            1,         0,  kAnyTypeMath)          \
  X(kBroadcast,             "broadcast",                  1,         0,  kMovement)             \
  X(kCall,                  "call",                       kVariadic, 1,  kStructure)            \
  X(kCbrt,                  "cbrt",                       1,         0,  kFloatMath)            \
  X(kCeil,                  "ceil",                       1,         0,  kFloatMath)            \
  X(kCholesky,              "cholesky",                   1,         0,  kComposite)            \
  X(kClamp,                 "clamp",                      3,         0,  kAnyTypeMath)          \
  X(kCompare,               "compare",                    2,         0,  kAnyTypeMath)          \
  X(kConcatenate,           "concatenate",                kVariadic, 0,  kMovement)             \
  X(kConditional,           "conditional",                kVariadic, kVariadic, kControlFlow)   \
  X(kConstant,              "constant",                   0,         0,  kLeaf)                 \
  X(kConvert,               "convert",                    1,         0,  kAnyTypeMath)          \
  X(kConvolution,           "convolution",                2,         0,  kComposite)            \
  X(kCopy,                  "copy",                       1,         0,  kStructure)            \
  X(kCosh,                  "cosh",                       1,         0,  kFloatMath)            \
  X(kCos,                   "cosine",                     1,         0,  kFloatMath)            \
  X(kCountLeadingZeros,     "count-leading-zeros",        1,         0,  kIntegerMath)          \
  X(kCustomCall,            "custom-call",                kVariadic, 0,  kComposite)            \
  X(kDivide,                "divide",                     2,         0,  kArithmetic)           \
  X(kDot,                   "dot",                        2,         0,  kComposite)            \
  X(kDynamicSlice,          "dynamic-slice",              kVariadic, 0,  kLookup)               \
  X(kDynamicUpdateSlice,    "dynamic-update-slice",       kVariadic, 0,  kComposite)            \
  X(kErf,                   "erf",                        1,         0,  kFloatMath)            \
  X(kExp,                   "exponential",                1,         0,  kFloatMath)            \
  X(kExpm1,                 "exponential-minus-one",      1,         0,  kFloatMath)            \
  X(kFloor,                 "floor",                      1,         0,  kFloatMath)            \
  X(kFusion,                "fusion",                     kVariadic, 1,  kStructure)            \
  X(kGather,                "gather",                     2,         0,  kLookup)               \
  X(kGetTupleElement,       "get-tuple-element",          1,         0,  kStructure)            \
  X(kIota,                  "iota",                       0,         0,  kLeaf)                 \
  X(kIsFinite,              "is-finite",                  1,         0,  kFloatMath)            \
  X(kLog,                   "log",                        1,         0,  kFloatMath)            \
  X(kLog1p,                 "log-plus-one",               1,         0,  kFloatMath)            \
  X(kLogistic,              "logistic",                   1,         0,  kFloatMath)            \
  X(kMap,                   "map",                        kVariadic, 1,  kComposite)            \
  X(kMaximum,               "maximum",                    2,         0,  kAnyTypeMath)          \
  X(kMinimum,               "minimum",                    2,         0,  kAnyTypeMath)          \
  X(kMultiplyHigh,          "mulhi",                      2,         0,  kIntegerMath)          \
  X(kMultiply,              "multiply",                   2,         0,  kAnyTypeMath)          \
  X(kNegate,                "negate",                     1,         0,  kArithmetic)           \
  X(kNot,                   "not",                        1,         0,  kLogic)                \
  X(kOr,                    "or",                         2,         0,  kLogic)                \
  X(kPad,                   "pad",                        2,         0,  kMovement)             \
  X(kParameter,             "parameter",                  0,         0,  kLeaf)                 \
  X(kPopulationCount,       "popcnt",                     1,         0,  kIntegerMath)          \
  X(kPower,                 "power",                      2,         0,  kArithmetic)           \
  X(kReduce,                "reduce",                     kVariadic, 1,  kReduction)            \
  X(kReducePrecision,       "reduce-precision",           1,         0,  kFloatMath)            \
  X(kReduceWindow,          "reduce-window",              kVariadic, 1,  kWindow)               \
  X(kRemainder,             "remainder",                  2,         0,  kArithmetic)           \
  X(kReshape,               "reshape",                    1,         0,  kMovement)             \
  X(kReverse,               "reverse",                    1,         0,  kMovement)             \
  X(kRngBitGenerator,       "rng-bit-generator",          1,         0,  kComposite)            \
  X(kRoundAwayFromZero,     "round-nearest-afz",          1,         0,  kFloatMath)            \
  X(kRoundToEven,           "round-nearest-even",         1,         0,  kFloatMath)            \
  X(kRsqrt,                 "rsqrt",                      1,         0,  kFloatMath)            \
  X(kScan,                  "scan",                       kVariadic, 1,  kComposite)            \
  X(kScatter,               "scatter",                    kVariadic, 1,  kComposite)            \
  X(kSelect,                "select",                     3,         0,  kAnyTypeMath)          \
  X(kSelectAndScatter,      "select-and-scatter",         3,         2,  kComposite)            \
  X(kShiftLeft,             "shift-left",                 2,         0,  kIntegerMath)          \
  X(kShiftRightArithmetic,  "shift-right-arithmetic",     2,         0,  kIntegerMath)          \
  X(kShiftRightLogical,     "shift-right-logical",        2,         0,  kIntegerMath)          \
  X(kSign,                  "sign",                       1,         0,  kArithmetic)           \
  X(kSin,                   "sine",                       1,         0,  kFloatMath)            \
  X(kSinh,                  "sinh",                       1,         0,  kFloatMath)            \
  X(kSlice,                 "slice",                      1,         0,  kMovement)             \
  X(kSort,                  "sort",                       kVariadic, 1,  kComposite)            \
  X(kSqrt,                  "sqrt",                       1,         0,  kFloatMath)            \
  X(kSubtract,              "subtract",                   2,         0,  kArithmetic)           \
  X(kTan,                   "tan",                        1,         0,  kFloatMath)            \
  X(kTanh,                  "tanh",                       1,         0,  kFloatMath)            \
  X(kTopK,                  "topk",                       1,         0,  kComposite)            \
  X(kTranspose,             "transpose",                  1,         0,  kMovement)             \
  X(kTriangularSolve,       "triangular-solve",           2,         0,  kComposite)            \
  X(kTuple,                 "tuple",                      kVariadic, 0,  kStructure)            \
  X(kWhile,                 "while",                      1,         2,  kControlFlow)          \
  X(kXor,                   "xor",                        2,         0,  kLogic)                \
  /* Fusor's own opcodes, which only its passes create. */                                      \
  /* (x) -> (sum, sum of squared deviations from the mean), in one pass. */                     \
  X(kMoments,               "moments",                    1,         0,  kReduction)            \
  X(kExp2,                  "exp2",                       1,         0,  kFloatMath)            \
  X(kLog2,                  "log2",                       1,         0,  kFloatMath)            \
  X(kLog10,                 "log10",                      1,         0,  kFloatMath)            \
  /* (a, b, c) -> a * b + c, rounded once. */                                                   \
  X(kMultiplyAdd,           "multiply-add",               3,         0,  kFloatMath)            \
  /* (x) -> for each window, the number of the tap that `select` keeps. */                      \
  X(kWindowSelect,          "window-select",              1,         1,  kWindow)               \
  /* (taps, source, init) -> each source value scattered to its window's tap. */                \
  X(kWindowScatter,         "window-scatter",             3,         1,  kWindow)               \
  /* (x) -> the elements of each unpadded window, as [windows..., taps...]. */                  \
  X(kUnfold,                "unfold",                     1,         0,  kMovement)             \
  /* (targets..., keys, updates...) -> the targets, updated in place. See ScatterRuns. */       \
  X(kScatterRuns,           "scatter-runs",               kVariadic, 1,  kScatter)              \
  /* (arrays...) -> the same, after part of a sorting network. See SortPass. */                 \
  X(kSortPass,              "sort-pass",                  kVariadic, 1,  kSortPass)             \
  /* (a, b, epilogue...) -> their product; all three are batches of matrices. */                \
  X(kCublasMatmul,          "cublas-matmul",              kVariadic, 0,  kLibrary)              \
  /* Two of a convolution's three arrays -> the third. See CudnnConvolution. */                 \
  X(kCudnnConvolution,      "cudnn-convolution",          kVariadic, 0,  kLibrary)              \
  /* (x) -> y */                                                                                \
  X(kCudnnPool,             "cudnn-pool",                 1,         0,  kLibrary)              \
  X(kCudnnLrn,              "cudnn-lrn",                  1,         0,  kLibrary)              \
  /* (x, y, dy) -> dx. A sum's gradient takes only dy. */                                       \
  X(kCudnnPoolGrad,         "cudnn-pool-grad",            kVariadic, 0,  kLibrary)              \
  X(kCudnnLrnGrad,          "cudnn-lrn-grad",             3,         0,  kLibrary)              \
  /* (x, scale, offset, mean, variance) -> y */                                                 \
  X(kCudnnBatchNormInference,"cudnn-batch-norm-inference", 5,         0,  kLibrary)             \
  /* (x, scale, offset) -> (y, mean, inverse deviation, unbiased variance) */                   \
  X(kCudnnBatchNormTraining,"cudnn-batch-norm-training",  3,         0,  kLibrary)              \
  /* (x, scale, mean, inverse deviation, dy) -> (dx, dscale, doffset) */                        \
  X(kCudnnBatchNormGrad,    "cudnn-batch-norm-grad",      5,         0,  kLibrary)
// clang-format on

enum class Opcode : uint8_t {
#define FUSOR_ENUMERATOR(enumerator, ...) enumerator,
  FUSOR_OPCODES(FUSOR_ENUMERATOR)
#undef FUSOR_ENUMERATOR
};

struct OpcodeInfo {
  std::string_view spelling;
  int operands;
  int callees;
  OpKind kind;
};

const OpcodeInfo& InfoOf(Opcode opcode);
std::optional<Opcode> OpcodeNamed(std::string_view spelling);

inline std::string_view NameOf(Opcode opcode) { return InfoOf(opcode).spelling; }
inline OpKind KindOf(Opcode opcode) { return InfoOf(opcode).kind; }
inline bool IsElementwise(Opcode opcode) { return KindOf(opcode) <= OpKind::kAnyTypeMath; }
// Whether only Fusor's passes may create it.
inline bool IsInternal(Opcode opcode) {
  return opcode >= Opcode::kMoments || opcode == Opcode::kFusion;
}

}  // namespace fusor
