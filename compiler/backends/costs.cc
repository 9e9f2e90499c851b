#include "compiler/backends/costs.h"

#include <cmath>

#include "compiler/index/access.h"
#include "support/arithmetic.h"

namespace fusor {
namespace {

using enum Opcode;

double ElementwiseCost(const Instruction& op) {
  const Type type = op.operands.back()->type();
  const double wide = ByteWidth(type) == 8 ? 4 : 1;
  switch (op.opcode) {
    case kBitcastConvert: return 0;
    case kRsqrt: return 3 * wide;
    case kDivide: return (IsFloat(type) ? 5 : 20) * wide;
    case kExp:
    case kExp2:
    case kSqrt: return 7 * wide;
    case kPower: return (type != Type::kF64 && AsSplat(*op.operand(1)) ? 10 : 60) * wide;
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
    case kErf:
    case kExpm1:
    case kLog:
    case kLog1p:
    case kLog2:
    case kLog10:
    case kLogistic:
    case kRemainder:
    case kSin:
    case kTan:
    case kTanh: return 20 * wide;
    default: return std::sqrt(wide);
  }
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
  if (op.Is(kMoments) || op.kind() == OpKind::kLookup) return 3;
  if (op.Is(kReduce)) return CalleeCost(op);
  if (op.kind() != OpKind::kWindow) return 0;
  // Each step also tests a guard or a tap's number, and selects.
  return static_cast<double>(Product(FoldExtents(op))) *
         (CalleeCost(op) + (op.Is(kReduceWindow) ? 0.5 : 2));
}

double MemoryUs(const Instruction& op, const DeviceDescription& device) {
  int64_t bytes = 0;
  for (const Instruction* operand : op.operands) bytes += operand->shape.bytes();
  for (const Shape& result : op.shape.Leaves()) bytes += result.bytes();
  return kLaunchUs + static_cast<double>(bytes) / device.bytes_per_us;
}

double IssueUs(double instructions, const DeviceDescription& device) {
  constexpr double kLanesPerCycle = 128;
  return instructions / (device.multiprocessors * kLanesPerCycle * kCyclesPerUs);
}

double Overlapped(std::initializer_list<double> times) {
  double sum = 0;
  for (const double time : times) sum += std::pow(time, 4);
  return std::pow(sum, 0.25);
}

}  // namespace fusor
