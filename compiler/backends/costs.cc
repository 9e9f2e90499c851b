#include "compiler/backends/costs.h"

#include <cmath>

#include "compiler/index/access.h"
#include "compiler/passes/products/products.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;
using namespace fitted;

double ElementwiseCost(const Instruction& op) {
  const Type type = op.operands.back()->type();
  const double wide = ByteWidth(type) == 8 ? kWideFactor : 1;
  const bool approximates = std::holds_alternative<Approximate>(op.attributes);
  switch (op.opcode) {
    case kBitcastConvert: return 0;
    case kRsqrt: return kRsqrtInstructions * wide;
    case kDivide:
      return (IsFloat(type) ? kFloatDivisionInstructions : kIntegerDivisionInstructions) * wide;
    case kExp:
    case kExp2:
    case kSqrt: return kExpOrRootInstructions * wide;
    case kErf: return approximates ? kApproximateErfInstructions : kLibmInstructions * wide;
    case kTanh: return approximates ? kExpOrRootInstructions : kLibmInstructions * wide;
    case kPower:
      return (type != Type::kF64 && AsSplat(*op.operand(1)) ? kConstantPowerInstructions
                                                            : kPowerInstructions) *
             wide;
    case kAcos:
    case kAcosh:
    case kAsin:
    case kAsinh:
    case kAtan2:
    case kAtanh:
    case kCosh:
    case kSinh:
    case kCbrt:
    case kCos:
    case kExpm1:
    case kLog:
    case kLog1p:
    case kLog2:
    case kLog10:
    case kLogistic:
    case kRemainder:
    case kSin:
    case kTan: return kLibmInstructions * wide;
    case kAbs:
    case kAdd:
    case kCeil:
    case kClamp:
    case kCompare:
    case kConvert:
    case kFloor:
    case kIsFinite:
    case kMaximum:
    case kMinimum:
    case kMultiply:
    case kMultiplyAdd:
    case kNegate:
    case kReducePrecision:
    case kRoundAwayFromZero:
    case kRoundToEven:
    case kSelect:
    case kSign:
    case kSubtract:
    FUSOR_CASES(INTEGER) return op.Is(kPhilox) ? kPhiloxInstructions : std::sqrt(wide);
    FUSOR_CASES(ARRAY) break;
  }
  __builtin_unreachable();
}

double CalleeCost(const Instruction& op) {
  double cost = 0;
  for (const Instruction* step : op.callees[0]->instructions()) cost += InstructionCost(*step);
  return cost;
}

}  // namespace

double InstructionCost(const Instruction& op) {
  if (IsElementwise(op.opcode)) return ElementwiseCost(op);
  if (op.Is(kPad) || op.Is(kConcatenate)) return static_cast<double>(op.operands.size() - 1);
  if (op.Is(kMoments)) return kMomentsInstructions;
  if (op.kind() == OpKind::kLookup) return kLookupInstructions;
  if (op.Is(kReduce)) return CalleeCost(op);
  if (op.Is(kSegmentReduce)) return RowsInFlight(op) * (CalleeCost(op) + kSelectTapInstructions);
  if (op.kind() != OpKind::kWindow) return 0;
  return static_cast<double>(Product(FoldExtents(op))) *
         (CalleeCost(op) + (op.Is(kReduceWindow) ? kPoolTapInstructions : kSelectTapInstructions));
}

double ArithmeticUs(const FusionView& view, const DeviceDescription& device) {
  double cycles = 0;
  for (const Instruction* op : view.body) {
    if (op->kind() != OpKind::kProduct && !op->Is(kDot)) continue;
    const double lanes = IsNarrowFloat(op->operand(0)->type()) ? device.tensor_lanes_per_cycle
                         : UsesTf32(*op)                       ? device.tensor_lanes_per_cycle / 2
                                                               : device.lanes_per_cycle;
    cycles += Multiplications(*op) / (device.multiprocessors * lanes);
  }
  return cycles / device.cycles_per_us;
}

double TotalUs(const TimeTerms& terms, const TimeTerms& weights, const DeviceDescription& device) {
  return device.launch_us + weights.serial * terms.serial +
         Overlapped({weights.memory * terms.memory, weights.caches * terms.caches,
                     weights.issue * terms.issue, weights.latency * terms.latency});
}

double FloorUs(const FusionView& view, const DeviceDescription& device) {
  return device.launch_us + static_cast<double>(view.Bytes()) / device.bytes_per_us;
}

double LibraryUs(const FusionView& view, const DeviceDescription& device) {
  return device.launch_us + kLibraryRampUs +
         Overlapped(
             {static_cast<double>(view.Bytes()) / (kLibraryBandwidthShare * device.bytes_per_us),
              ArithmeticUs(view, device) / kLibraryEfficiency});
}

double IssueUs(double instructions, const DeviceDescription& device) {
  return instructions / (device.multiprocessors * device.lanes_per_cycle * device.cycles_per_us);
}

double Overlapped(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, kOverlapNorm);
  return std::pow(sum, 1 / kOverlapNorm);
}

}  // namespace fusor
