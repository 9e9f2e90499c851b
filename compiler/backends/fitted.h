// The cost model's fitted numbers. They come from timing the plans of the op suite on an H100, and
// describe Fusor's kernels; what describes the chip is in DeviceDescription.
#pragma once

namespace fusor::fitted {

// ---- Machine instructions for one element of 32 bits or fewer.

inline constexpr double kRsqrtInstructions = 3;
inline constexpr double kFloatDivisionInstructions = 5;
inline constexpr double kIntegerDivisionInstructions = 20;
inline constexpr double kExpOrRootInstructions = 7;
inline constexpr double kConstantPowerInstructions = 10;
inline constexpr double kApproximateErfInstructions = 11;
inline constexpr double kPowerInstructions = 60;
inline constexpr double kLibmInstructions = 20;
inline constexpr double kPhiloxInstructions = 20;
inline constexpr double kMomentsInstructions = 3;
inline constexpr double kLookupInstructions = 3;
// What it is worth to avoid a load that shares no sector with its neighbours'.
inline constexpr double kScatteredInstructions = 24;
// Beside its function, each tap of a window tests a guard or a tap's number, and selects.
inline constexpr double kPoolTapInstructions = 0.5;
inline constexpr double kSelectTapInstructions = 2;
// For 64 bits. The simplest operations take only its square root.
inline constexpr double kWideFactor = 4;
// So many hide behind the memory traffic of any kernel.
inline constexpr double kFreeInstructions = 12;
// Times that overlap combine as this norm: 1 would be their sum, and infinity their maximum.
inline constexpr double kOverlapNorm = 4;

// The parts of a kernel's time. The first comes on top of the others, which overlap.
struct TimeTerms {
  double serial = 0;
  double memory = 0;
  double caches = 0;
  double issue = 0;
  double latency = 0;
};

// ---- What each part counts for. tools/benchmark/refit.py prints these lines.
inline constexpr TimeTerms kLoopWeights = {1.00, 1.00, 1.00, 1.00, 1.00};
inline constexpr TimeTerms kReductionWeights = {1.00, 1.00, 1.00, 0.70, 1.00};
inline constexpr TimeTerms kProductWeights = {1.00, 1.05, 1.00, 1.40, 1.00};

// ---- Loop kernels.

// To find a thread's tile: once, and for each digit of its number.
inline constexpr double kThreadSetupInstructions = 15;
inline constexpr double kDigitInstructions = 5;
// For a load or store, and for each division in its address.
inline constexpr double kAccessInstructions = 2;
inline constexpr double kGuardedAccessInstructions = 5;
inline constexpr double kAddressDivisionInstructions = 3;
// L1 writes through, and L2 must read and merge a sector that an instruction only partly fills.
inline constexpr double kPartialSectorCost = 3;
// Of one load in a thread's inner loop.
inline constexpr double kLoadsInFlight = 4;
// A thread's registers, from the words that it loads.
inline constexpr double kBaseRegisters = 20;
inline constexpr double kRegistersPerLoadedWord = 0.7;
inline constexpr double kFewestRegisters = 32;
inline constexpr double kCyclesPerDependentInstruction = 3;
// Of a thread's time, for the last blocks, which run on a chip that is emptying.
inline constexpr double kTailShare = 0.5;
// Long threads hold more registers, and their loads and stores come in bursts.
inline constexpr double kCodeThatHalvesSpeed = 10000;
inline constexpr double kLoadedWordsThatHalveSpeed = 2000;

// ---- Reduction kernels.

// The share of a copy's bandwidth that is left when a block reads runs of only so many bytes.
inline constexpr double kEfficiencyOf128Bytes = 0.97;
inline constexpr double kEfficiencyOf64Bytes = 0.88;
inline constexpr double kEfficiencyOf32Bytes = 0.6;
// For a thread, for each load and store of a step, and for each word that an exchange merges.
inline constexpr double kReductionSetupInstructions = 60;
inline constexpr double kStepLoadInstructions = 8;
inline constexpr double kStepStoreInstructions = 4;
inline constexpr double kExchangeInstructions = 12;
// For addresses, indices and the values in flight through one element's arithmetic.
inline constexpr int kWorkingRegisters = 28;
// An exchange within a warp, a block, a cluster and a grid.
inline constexpr double kShuffleRoundUs = 0.05;
inline constexpr double kBlockExchangeUs = 0.4;
inline constexpr double kBlockWordUs = 2e-5;
inline constexpr double kClusterExchangeUs = 0.8;
inline constexpr double kClusterBlockUs = 0.05;
inline constexpr double kGridExchangeUs = 2.0;
inline constexpr double kGridWordUs = 1.5e-4;
// For a block to merge one step of one column fold, and for a round of loads of the blocks' totals.
inline constexpr double kColumnStepUs = 0.15;
inline constexpr double kColumnRoundUs = 0.6;
// A second read finds the most recent part of its array in L2, where it costs less.
inline constexpr double kRecentShareOfL2 = 0.35;
inline constexpr double kL2HitSavings = 0.55;
// Of the multiprocessors.
inline constexpr double kBusyShareForPeakBandwidth = 0.6;
// Waves stay in step, where the hardware would start each new block as soon as there is room.
inline constexpr double kLockstepFactor = 1.05;

// ---- Product kernels. Their `caches` term is the time of the tensor cores, or of feeding them.

// The share of the tensor cores' peak that each kind of instruction reaches.
inline constexpr double kWarpgroupEfficiency = 0.68;
inline constexpr double kWarpEfficiency = 0.45;
// Of the other instructions, the share that does not hide behind the products.
inline constexpr double kExposedEpilogueShare = 0.9;
inline constexpr double kExposedPrologueShare = 0.3;
// From L2 into one multiprocessor.
inline constexpr double kFetchedBytesPerCycle = 40;
// For a thread: to find a step, a tile, a chunk of a matrix or of a window, and to stage one sum.
inline constexpr double kProductStepInstructions = 25;
inline constexpr double kTileInstructions = 60;
inline constexpr double kFetchInstructions = 4;
inline constexpr double kWindowFetchInstructions = 20;
inline constexpr double kStagingInstructions = 2;
// For a load of one element, which keeps the cache as busy as a whole chunk would.
inline constexpr double kNarrowLoadInstructions = 12;
inline constexpr double kCyclesPerTileInstruction = 2;
// For addresses and counters, for the fragments of a warp's product, and for an epilogue's
// arithmetic.
inline constexpr int kProductRegisters = 32;
inline constexpr int kFragmentRegisters = 24;
inline constexpr int kEpilogueRegisters = 20;
// Before the first step, and for the blocks to meet and merge their partial results.
inline constexpr double kPipelineFillUs = 1.0;
inline constexpr double kProductMergeUs = 2.5;
// Machine instructions for two chunks, and for the unrolled passes of an epilogue.
inline constexpr double kLongestChunkCode = 3000;
inline constexpr double kLongestEpilogueCode = 1200;

// ---- Libraries. These are rough, and only say which plans are worth a trial.

// The share of the chip's arithmetic that a library's kernel reaches.
inline constexpr double kLibraryEfficiency = 0.65;
// The same for its bandwidth, and its time to start and to drain.
inline constexpr double kLibraryBandwidthShare = 0.92;
inline constexpr double kLibraryRampUs = 2;
// For one multiplication of a product that is expanded into a reduction, which reuses no load.
inline constexpr double kExpandedProductInstructions = 8;

}  // namespace fusor::fitted
