#include "tests/tir/schedule/random_schedule.h"

#include <algorithm>

#include "tir/text/lexer.h"

namespace ingot::test {
namespace {

using namespace tir;

/// Intrinsics that fit the blocks which cache_read and rfactor make, and run backward.
constexpr std::string_view kIntrinsics = R"(
intrinsic copy {{
  computes func copy<L>(from: {0}[L], to: {0}[L]) {{ block copy(i in L) {{ to[i] = from[i] }} }}
  update func backward<L>(from: {0}[L], to: {0}[L]) {{ for i in L {{ to[L - 1 - i] = from[L - 1 - i] }} }}
}}
intrinsic sum {{
  computes func sum<L>(terms: {0}[L], total: {0}[]) {{
    block sum(reduce i in L) {{ init total[] = 0
      total[] += terms[i] }}
  }}
  init func clear(total: {0}[]) {{ total[] = 0 }}
  update func backward<L>(terms: {0}[L], total: {0}[]) {{ for i in L {{ total[] += terms[L - 1 - i] }} }}
}})";

std::vector<Intrinsic> parse_intrinsics() {
  std::vector<Intrinsic> all;
  for (const char* dtype : {"f32", "i32"}) {
    const std::string text = fmt::format(kIntrinsics, dtype);
    for (Lexer lexer(text, "<intrinsics>"); !lexer.at_end();) {
      all.push_back(parse_intrinsic(lexer));
      all.back().name += dtype;
    }
  }
  return all;
}

/// Makes one attempt, on a block and some loops that it picks first.
class Attempt {
 public:
  Attempt(Schedule& schedule, Dice& dice)
      : schedule_(schedule), dice_(dice), block_(dice.pick(schedule.blocks())) {
    // Starting from any statement reaches the loops that hold no block, too.
    std::vector<LoopRef> all;
    visit(schedule.function().body, [&](const Stmt& part) {
      if (part.as<For>()) all.push_back({part.as<For>()->var.name()});
    });
    nest_ = schedule.loops(block_);
    if (nest_.empty() || dice.one_in(10)) {
      const auto first = all.begin() + dice.between(0, static_cast<int>(all.size()) - 1);
      nest_.assign(first, first + std::min<ptrdiff_t>(3, all.end() - first));
    }
    loop_ = dice.pick(nest_);
  }

  void run() {
    const int kind = dice_.between(0, 19);
    if (kind < 4) return reshape_loops();
    if (kind < 13) return move_block();
    if (kind < 16) return change_memory();
    finish_loop();
  }

 private:
  Expr factor() {
    if (dice_.one_in(12) && schedule_.variable("N")) return floor_div(schedule_.variable("N"), 2) + 1;
    if (dice_.one_in(12)) return schedule_.sample_choice({2, 3, 16});
    if (dice_.one_in(12)) return schedule_.sample_tiles(loop_, 2, 8)[1];
    return dice_.pick<int>({1, 2, 2, 3, 3, 4, 4, 5, 8});
  }

  std::string scope() { return dice_.pick<std::string>({"global", "local", "mine"}); }

  /// Some loops that follow each other in the nest.
  std::vector<LoopRef> band(int most) {
    const int count = static_cast<int>(nest_.size());
    const int length = std::min(count, dice_.between(2, most));
    const auto first = nest_.begin() + dice_.between(0, count - length);
    return {first, first + length};
  }

  LoopRef loop_of_any(const std::vector<BlockRef>& blocks) {
    const std::vector<LoopRef> loops = blocks.empty() ? nest_ : schedule_.loops(dice_.pick(blocks));
    return loops.empty() ? loop_ : dice_.pick(loops);
  }

  Buffer any_buffer() { return dice_.pick(accesses_of(schedule_.get(block_))).buffer; }

  void reshape_loops() {
    const int kind = dice_.between(0, 11);
    if (kind < 5) {
      const Tail tail = dice_.one_in(3) ? Tail::Peel : Tail::Guard;
      schedule_.split(loop_, factor(), tail);
    } else if (kind < 7) {
      schedule_.fuse(band(3));
    } else if (kind < 11) {
      std::vector<LoopRef> order = band(5);
      dice_.shuffle(order);
      schedule_.reorder(order);
    } else {
      schedule_.partition(loop_, factor());
    }
  }

  void move_block() {
    const int kind = dice_.between(0, 17);
    if (kind < 6) return schedule_.compute_at(block_, loop_of_any(schedule_.consumers(block_)));
    if (kind < 10) return schedule_.reverse_compute_at(block_, loop_of_any(schedule_.producers(block_)));
    if (kind == 10) return schedule_.compute_inline(block_);
    if (kind < 14) return schedule_.reverse_compute_inline(block_);
    if (kind < 16) schedule_.decompose_reduction(block_, loop_);
    if (kind >= 16) schedule_.rfactor(loop_);
  }

  void change_memory() {
    const std::string where = scope();
    const int number = dice_.between(2, 5);
    switch (dice_.between(0, 8)) {
      case 0:
      case 1: schedule_.cache_read(block_, any_buffer()->name, where); break;
      case 2:
      case 3: schedule_.cache_write(block_, where); break;
      case 4: return schedule_.set_scope(block_, where);
      case 5: return schedule_.storage_align(block_, dice_.between(0, 1), number, 1);
      case 6: return transform_layout(any_buffer(), number);
      default: return schedule_.pad_axis(block_, dice_.between(0, 1), number);
    }
  }

  void transform_layout(const Buffer& buffer, int tile) {
    std::vector<Var> indices;
    for (size_t i = 0; i < buffer.rank(); ++i) indices.emplace_back(fmt::format("d{}", i));
    std::vector<Expr> positions(indices.begin(), indices.end());
    dice_.shuffle(positions);
    if (positions.empty()) return;
    const Expr tiled = positions[0];
    positions[0] = floor_div(tiled, tile);
    if (!dice_.one_in(4)) positions.push_back(floor_mod(tiled, tile));
    schedule_.transform_layout(buffer->name, indices, positions);
  }

  void tensorize() {
    static const std::vector<Intrinsic> kAll = parse_intrinsics();
    const bool is_copy = std::ranges::count(schedule_.get(block_).axes, AxisKind::Reduce, &Axis::kind) == 0;
    schedule_.tensorize(nest_.back(), kAll[(any_buffer()->dtype == DType::F32 ? 0 : 2) + (is_copy ? 0 : 1)]);
  }

  void finish_loop() {
    const int kind = dice_.between(0, 19);
    if (kind < 5) return schedule_.parallel(loop_);
    if (kind < 10) return schedule_.vectorize(dice_.one_in(3) ? loop_ : nest_.back());
    if (kind < 12) return schedule_.unroll(loop_);
    if (kind == 12) {
      const Buffer buffer = any_buffer();
      return schedule_.prefetch(loop_, buffer->name,
                                std::vector<Expr>(buffer.rank(), schedule_.get(loop_).var + 1));
    }
    if (kind == 13) schedule_.blockize(loop_);
    if (kind > 13) tensorize();
  }

  Schedule& schedule_;
  Dice& dice_;
  BlockRef block_;
  std::vector<LoopRef> nest_;
  LoopRef loop_;
};

}  // namespace

void apply_random_primitives(Schedule& schedule, Dice& dice, size_t steps) {
  for (size_t attempts = 0; attempts < 8 * steps && schedule.trace().size() < steps; ++attempts) {
    try {
      Attempt(schedule, dice).run();
    } catch (const ScheduleError&) {
      continue;
    }
  }
}

}  // namespace ingot::test
