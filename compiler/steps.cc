#include "compiler/steps.h"

#include <future>
#include <ranges>

#include "absl/algorithm/container.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "compiler/backends/backends.h"
#include "compiler/backends/costs.h"
#include "compiler/backends/split_plan.h"
#include "ir/text/printer.h"
#include "support/parallel.h"
#include "support/status.h"

namespace fusor {
namespace {

// A fallback's estimate is rough, so it is tried only on a step that takes this many times as long.
constexpr double kFallbackMargin = 2;
// A rival is compiled if its estimate, with this margin, saves so much over all its uses.
constexpr double kRivalMargin = 1.05;
constexpr double kRivalGainUs = 4;
// A library's other kernels take seconds to try, so its first ones must be this far off.
constexpr double kWideSearchMargin = 6;
constexpr double kWideSearchLossUs = 250;
// Two kernels are tried in place of one that takes this many times its floor, and so much more over
// all its uses.
constexpr double kFloorMargin = 1.25;
constexpr double kSplitLossUs = 30;

absl::Status FillWithOffers(Choice& choice, const CompileOptions& options) {
  const FusionView view = FusionView::Of(*choice.fusion);
  ASSIGN_OR_RETURN(choice.candidates,
                   At("instruction " + view.outputs[0]->name, CollectOffers(view, options)));
  const auto calls_library = [](const Candidate& offer) {
    return offer.search != LibrarySearch::kNoLibrary;
  };
  // With nothing more to fuse, a generated product has to prove itself.
  const bool is_one_call = absl::c_any_of(choice.candidates, [&](const Candidate& offer) {
    return calls_library(offer) && !offer.is_fallback;
  });
  absl::c_move(OfferSplitPlans(view, options), std::back_inserter(choice.candidates));
  const auto move_out = [&](std::vector<Candidate>& target, const auto& belongs) {
    absl::c_copy_if(choice.candidates, std::back_inserter(target), belongs);
    std::erase_if(choice.candidates, belongs);
  };
  move_out(choice.fallbacks, std::mem_fn(&Candidate::is_fallback));
  if (choice.candidates.empty()) {
    choice.candidates = {std::exchange(choice.fallbacks, {})[0]};
    return absl::OkStatus();
  }
  const bool prefers_library = is_one_call || calls_library(choice.candidates[0]);
  move_out(choice.rivals,
           [&](const Candidate& offer) { return calls_library(offer) != prefers_library; });
  return absl::OkStatus();
}

// How often each scheduled computation runs in one call, roughly.
absl::flat_hash_map<const Computation*, double> CountRuns(const Module& module) {
  constexpr double kTripsIfUnknown = 16;
  constexpr double kMostRuns = 1e9;
  absl::flat_hash_map<const Computation*, double> runs = {{&module.entry(), 1}};
  const std::vector<Computation*> callees_first = module.ScheduledComputations();
  for (const Computation* computation : callees_first | std::views::reverse) {
    const double own = std::min(runs[computation], kMostRuns);
    for (const Instruction* op : computation->instructions()) {
      if (op->kind() != OpKind::kControlFlow) continue;
      const auto* count = std::get_if<TripCount>(&op->attributes);
      const double trips = count != nullptr         ? static_cast<double>(count->value)
                           : op->Is(Opcode::kWhile) ? kTripsIfUnknown
                                                    : 1;
      for (const Computation* callee : op->callees) runs[callee] += own * trips;
    }
  }
  return runs;
}

class StepCompiler {
 public:
  StepCompiler(const PlanContext& context, Tuner& tuner)
      : context_(context), options_(context.options), tuner_(tuner) {}

  absl::StatusOr<CompiledSteps> Run(const Module& module) && {
    FindChoices(module);
    std::vector<absl::Status> refusals(choices_.size());
    ParallelFor(std::ssize(choices_), [&](int64_t i) {
      refusals[i] = options_.is_cancelled() ? options_.CheckCancelled()
                                            : FillWithOffers(choices_[i], options_);
    });
    for (const absl::Status& refusal : refusals) RETURN_IF_ERROR(refusal);
    tuner_.Narrow(absl::MakeSpan(choices_));

    compiled_.resize(choices_.size());
    winners_.resize(choices_.size());
    steps_.chosen.programs.resize(choices_.size());
    steps_.costs.resize(choices_.size());
    std::vector<size_t> calls;
    std::vector<size_t> kernels;
    for (size_t i = 0; i < choices_.size(); ++i) {
      for (const Candidate& offer : choices_[i].candidates)
        absl::StrAppend(&keys_[i], "\n", offer.plan->ToString());
      if (std::optional<TunedStep> known = tuner_.Recall(keys_[i])) {
        Keep(i, *std::move(known));
      } else {
        (choices_[i].CallsLibrary() ? calls : kernels).push_back(i);
      }
    }
    CompileEach(calls, &Choice::candidates);
    // The device times library calls while the host compiles.
    std::future<void> compiling =
        std::async(std::launch::async, [&] { CompileEach(kernels, &Choice::candidates); });
    RETURN_IF_ERROR(ChooseEach(calls, "library call"));
    compiling.get();
    RETURN_IF_ERROR(ChooseEach(kernels, "kernel"));
    const std::vector<size_t> fresh = Joined(calls, kernels);
    RETURN_IF_ERROR(TryRivals(fresh));
    CompileChallengers(fresh);
    for (const size_t i : fresh) RETURN_IF_ERROR(Settle(i));
    return std::move(steps_);
  }

 private:
  // Identical fusions share one program.
  void FindChoices(const Module& module) {
    absl::flat_hash_map<std::string, int> choice_with_text;
    const auto runs = CountRuns(module);
    for (const Computation* computation : module.ScheduledComputations()) {
      for (const Instruction* op : computation->instructions()) {
        if (!op->Is(Opcode::kFusion)) continue;
        const auto* call = std::get_if<LibraryCall>(&op->attributes);
        const auto [entry, is_new] = choice_with_text.try_emplace(
            ToCanonicalString(*op->callees[0]) + (call != nullptr ? call->config : ""),
            choices_.size());
        if (is_new) {
          choices_.push_back({op});
          keys_.push_back(entry->first);
        }
        choices_[steps_.chosen.program_of[op] = entry->second].uses += runs.at(computation);
      }
    }
  }

  absl::StatusOr<Contender> Compile(const Instruction& fusion, const Candidate& candidate) const {
    RETURN_IF_ERROR(options_.CheckCancelled());
    // A pass chose this name, so no text of the user's reaches PTX.
    const std::string name = absl::StrReplaceAll(fusion.callees[0]->name(), {{".", "_"}});
    ASSIGN_OR_RETURN(proto::Executable program,
                     candidate.plan->Compile(FusionView::Of(fusion), name, context_));
    program.set_name(fusion.name);
    return Contender{absl::StrFormat("estimated %7.1f: %s%s", candidate.estimated_us,
                                     candidate.plan->ToString(), candidate.plan->Basis()),
                     std::move(program), candidate.search, candidate.needs_trial};
  }

  void CompileEach(const std::vector<size_t>& numbers, std::vector<Candidate> Choice::* offers) {
    std::vector<std::pair<size_t, size_t>> jobs;
    for (const size_t i : numbers) {
      compiled_[i].resize((choices_[i].*offers).size());
      for (size_t k = 0; k < compiled_[i].size(); ++k) jobs.emplace_back(i, k);
    }
    ParallelFor(std::ssize(jobs), [&](int64_t job) {
      options_.progress(absl::StrCat("compiling kernel ", job + 1, " of ", jobs.size()));
      const auto [i, k] = jobs[job];
      compiled_[i][k] = Compile(*choices_[i].fusion, (choices_[i].*offers)[k]);
    });
  }

  absl::Status ChooseEach(const std::vector<size_t>& numbers, std::string_view what) {
    for (int done = 0; const size_t i : numbers) {
      RETURN_IF_ERROR(options_.CheckCancelled());
      options_.progress(absl::StrCat("tuning ", what, " ", ++done, " of ", numbers.size()));
      winners_[i] = Choose(std::exchange(compiled_[i], {}));
    }
    return absl::OkStatus();
  }

  absl::Status TryRivals(std::vector<size_t> numbers) {
    std::erase_if(numbers, [&](size_t i) {
      const Choice& choice = choices_[i];
      if (choice.rivals.empty()) return true;
      if (!winners_[i].ok()) return choice.CallsLibrary();
      const double gain_us =
          winners_[i]->microseconds.value_or(0) - kRivalMargin * choice.rivals[0].estimated_us;
      return gain_us * choice.uses < kRivalGainUs;
    });
    CompileEach(numbers, &Choice::rivals);
    for (const size_t i : numbers)
      compiled_[i].insert(compiled_[i].begin(), std::move(winners_[i]));
    return ChooseEach(numbers, "product");
  }

  // They take the place of the rivals, which have had their turn.
  void CompileChallengers(const std::vector<size_t>& numbers) {
    ParallelFor(std::ssize(numbers), [&](int64_t job) {
      const size_t i = numbers[job];
      const bool is_timed = winners_[i].ok() && winners_[i]->microseconds;
      choices_[i].rivals = is_timed && !options_.is_cancelled()
                               ? ChallengersOf(choices_[i], *winners_[i])
                               : std::vector<Candidate>();
    });
    CompileEach(numbers, &Choice::rivals);
  }

  // A slow library call may have other forms, and a kernel far above its floor may do better as
  // two.
  std::vector<Candidate> ChallengersOf(const Choice& choice, const Contender& winner) const {
    const double measured_us = *winner.microseconds;
    std::vector<Candidate> offers;
    if (winner.search != LibrarySearch::kNoLibrary) {
      std::ranges::copy_if(choice.fallbacks, std::back_inserter(offers), [&](const auto& offer) {
        return measured_us >
               std::max(kFallbackMargin * offer.estimated_us, MostlyLaunchUs(options_.device));
      });
      return offers;
    }
    const FusionView view = FusionView::Of(*choice.fusion);
    const double loss_us = measured_us - kFloorMargin * FloorUs(view, options_.device);
    if (loss_us * choice.uses < kSplitLossUs || !IsKernel(*choice.fusion)) return offers;
    const std::optional<Candidate> offer = OfferTwoKernels(view, options_);
    if (offer && offer->estimated_us <= measured_us) offers.push_back(*offer);
    return offers;
  }

  absl::Status Settle(size_t i) {
    RETURN_IF_ERROR(options_.CheckCancelled());
    ASSIGN_OR_RETURN(Contender winner, At(choices_[i].fusion->name, Reconsider(i)));
    TunedStep tuned = {std::move(winner.program), winner.microseconds, std::exchange(remarks_, {})};
    // A lone step is kept with its module.
    if (choices_.size() > 1) tuner_.Remember(keys_[i], tuned);
    Keep(i, std::move(tuned));
    return absl::OkStatus();
  }

  void Keep(size_t i, TunedStep tuned) {
    const Choice& choice = choices_[i];
    const double estimate = choice.candidates[0].estimated_us;
    steps_.costs[i] = {choice.CallsLibrary() ? tuned.microseconds.value_or(estimate) : estimate,
                       absl::c_any_of(tuned.program.kernels(), [](const proto::Kernel& kernel) {
                         return kernel.launch().cooperative();
                       })};
    steps_.chosen.programs[i] = std::move(tuned.program);
    for (const std::string& remark : tuned.remarks)
      steps_.notes.push_back(absl::StrCat(choice.fusion->name, ": ", remark));
  }

  // A plan that does not compile is only one candidate fewer.
  absl::StatusOr<Contender> Choose(std::vector<absl::StatusOr<Contender>> compiled) {
    std::vector<Contender> contenders;
    absl::Status failure;
    for (absl::StatusOr<Contender>& each : compiled) {
      failure.Update(each.status());
      if (each.ok()) contenders.push_back(*std::move(each));
    }
    if (contenders.empty()) return failure;
    return tuner_.Choose(std::move(contenders));
  }

  // Looks further, if the first candidates have failed or have measured far above their estimates.
  absl::StatusOr<Contender> Reconsider(size_t i) {
    const Choice& choice = choices_[i];
    const absl::Status failure = winners_[i].status();
    if (absl::IsUnimplemented(failure) && !choice.fallbacks.empty()) {
      remarks_.push_back(absl::StrCat("generated: ", failure.message()));
      CompileEach({i}, &Choice::fallbacks);
      return At(failure.message(), Choose(std::exchange(compiled_[i], {})));
    }
    ASSIGN_OR_RETURN(Contender winner, std::move(winners_[i]));
    Contender wide = winner;
    for (size_t k = 0; k < choice.rivals.size(); ++k) {
      const std::string before = winner.description;
      ASSIGN_OR_RETURN(winner, Choose({std::move(winner), std::move(compiled_[i][k])}));
      if (winner.description != before)
        remarks_.push_back(choice.rivals[k].plan->ToString() + ": that measured faster");
    }
    const double hopeless =
        kWideSearchMargin * choice.candidates[0].estimated_us + kWideSearchLossUs;
    if (wide.search != LibrarySearch::kTuned || winner.microseconds <= hopeless) return winner;
    wide.search = LibrarySearch::kWide;
    wide.microseconds.reset();
    wide.call().mutable_library()->set_rank(0);
    return Choose({std::move(winner), std::move(wide)});
  }

  const PlanContext& context_;
  const CompileOptions& options_;
  Tuner& tuner_;
  std::vector<Choice> choices_;
  // Under which the tuner may remember each choice.
  std::vector<std::string> keys_;
  // About the choice in hand.
  std::vector<std::string> remarks_;
  // By choice and candidate.
  std::vector<std::vector<absl::StatusOr<Contender>>> compiled_;
  std::vector<absl::StatusOr<Contender>> winners_;
  CompiledSteps steps_;
};

}  // namespace

absl::StatusOr<CompiledSteps> CompileSteps(const Module& module, const PlanContext& context,
                                           Tuner& tuner) {
  return StepCompiler(context, tuner).Run(module);
}

}  // namespace fusor
