// Whatever `bind` and lowering both accept must compute what the unscheduled program does, with no race.
// INGOT_SCHEDULES sets the number of schedules, and INGOT_FIRST_SEED the seed of the first.

#include "tests/support/tensors.h"
#include "tests/tir/schedule/random_program.h"
#include "tests/tir/schedule/random_schedule.h"
#include "tir/ir/specialize.h"
#include "tir/lower/lower.h"
#include "tir/text/parser.h"
#include "tir/text/printer.h"

namespace ingot::test {
namespace {

using namespace tir;

void bind_some_loop(Schedule& schedule, const BlockRef& block, Dice& dice) {
  const std::vector<LoopRef> loops = schedule.loops(block);
  if (loops.empty()) return;
  if (dice.one_in(5))
    return schedule.bind(loops.front(), dice.pick<std::string>({"blockIdx.x", "blockIdx.y"}));
  LoopRef loop = dice.pick(loops);
  if (dice.one_in(2)) loop = schedule.split(loop, dice.between(2, 5)).second;
  schedule.bind(loop, dice.pick<std::string>({"threadIdx.x", "threadIdx.x", "threadIdx.y", "vthread"}));
}

/// Stages one of the block's operands under one of its loops.
void stage_operand(Schedule& schedule, const BlockRef& block, Dice& dice) {
  const std::vector<LoopRef> loops = schedule.loops(block);
  if (loops.empty()) return;
  const Buffer operand = dice.pick(accesses_of(schedule.get(block))).buffer;
  const BlockRef copy = schedule.cache_read(block, operand->name, dice.one_in(4) ? "local" : "shared");
  schedule.compute_at(copy, dice.pick(loops));
  if (dice.one_in(2)) schedule.bind(schedule.loops(copy).back(), "threadIdx.x");
}

/// Keeps each attempt only if lowering takes its result, so that the accepted ones pile up.
void bind_at_random(Schedule& schedule, Dice& dice) {
  for (int attempts = dice.between(3, 12); attempts > 0; --attempts) {
    Schedule changed = schedule;
    const BlockRef block = dice.pick(changed.blocks());
    const int kind = dice.between(0, 9);
    const std::string refusal = error_of([&] {
      if (kind < 5) bind_some_loop(changed, block, dice);
      if (kind == 5 || kind == 6) stage_operand(changed, block, dice);
      if (kind == 7) changed.set_scope(block, "shared");
      if (kind > 7) apply_random_primitives(changed, dice, changed.trace().size() + 1);
      lower(changed.function());
    });
    if (refusal == "no error") schedule = std::move(changed);
  }
}

TEST(RandomGpuSchedules, KeepTheResult) {
  const int64_t first = setting("INGOT_FIRST_SEED", 0);
  const int64_t count = setting("INGOT_SCHEDULES", 150);
  int64_t with_barriers = 0;
  for (int64_t seed = first; seed < first + count; ++seed) {
    Dice dice(seed);
    const Function symbolic = parse_function(random_program(dice));
    const Function program = specialize(
        symbolic, {{"M", dice.between(2, 7)}, {"N", dice.between(2, 9)}, {"Z", dice.between(0, 3)}});
    Schedule schedule(program, seed);
    apply_random_primitives(schedule, dice, dice.between(0, 6));
    bind_at_random(schedule, dice);
    const Function lowered = lower(schedule.function());
    with_barriers += contains<Barrier>(lowered.body) ? 1 : 0;
    EXPECT_TRUE(computes_same(lowered, program))
        << "seed " << seed << "\n"
        << to_string(schedule.function()) << to_string(schedule.trace());
  }
  EXPECT_GE(with_barriers, count / 10);
}

}  // namespace
}  // namespace ingot::test
