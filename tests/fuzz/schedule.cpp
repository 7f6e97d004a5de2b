// Applies a schedule to each of our programs. Where one accepts it, the trace must give the same program
// again, and the lowered program must compute what the original does.

#include "runtime/io/mapped_file.h"
#include "tests/fuzz/lowering.h"
#include "tir/arith/analyzer.h"
#include "tir/interpreter/interpreter.h"
#include "tir/interpreter/survey.h"
#include "tir/interpreter/trial.h"
#include "tir/ir/specialize.h"
#include "tir/schedule/script.h"
#include "tir/text/parser.h"

namespace ingot::tir {
namespace {

std::vector<Schedule> read_programs() {
  std::vector<Schedule> programs;
  for (const char* file : {"tests/compatibility/schedule/1/programs.tir", "tests/fuzz/seeds/irregular.tir",
                           "examples/tutorial/matmul.tir", "examples/reference/batched_matmul.tir",
                           "examples/reference/custom_conv.tir"}) {
    const runtime::MappedFile text(fmt::format("{}/{}", INGOT_SOURCE_DIR, file));
    for (const Function& function : parse_functions(text.text(), file)) programs.emplace_back(function);
  }
  return programs;
}

void check_trace(const Schedule& original, const Schedule& scheduled) {
  Schedule again = original;
  const std::string trace = to_string(scheduled.trace());
  replay(again, parse_trace(trace));
  INGOT_ASSERT(to_string(again.function()) == to_string(scheduled.function()),
               "a trace gives another program:\n{}", trace);
}

/// The program at small sizes, if it is then quick to interpret.
std::optional<Function> small_case(const Function& function) {
  constexpr int64_t kSize = 5;
  constexpr int64_t kMostElements = 8192;
  SizeValues sizes;
  for (const Var& size : function.sizes) sizes[size.name()] = kSize;
  Function small;
  try {
    small = specialize(function, sizes);
  } catch (const Error&) {
    return std::nullopt;
  }
  const auto is_large = [](const Buffer& buffer) {
    const Expr elements = simplify(product(buffer->shape));
    return !elements.is_integer() || elements.integer() > kMostElements;
  };
  const bool is_slow =
      std::ranges::any_of(small.temporaries, is_large) ||
      contains<Allocate>(small.body, [&](const Allocate& each) { return is_large(each.buffer); }) ||
      survey(small).stores > 10 * kMostElements;
  return is_slow ? std::nullopt : std::optional(small);
}

/// An intrinsic and some annotations are promises, which a mutated schedule need not keep.
bool takes_on_trust(const Schedule& schedule) {
  const std::string text = to_string(schedule.function());
  return std::ranges::count(schedule.trace(), "tensorize", &Step::primitive) != 0 ||
         text.find("@independent") != std::string::npos || text.find("@own_barriers") != std::string::npos;
}

void check_result(const Function& original, const Function& lowered) {
  const std::optional<Function> reference = small_case(original);
  const std::optional<Function> candidate = reference ? small_case(lowered) : std::nullopt;
  if (!candidate) return;
  const std::vector<Tensor> expected = random_arguments(*reference, {}, 1);
  const std::vector<Tensor> actual = random_arguments(*reference, {}, 1);
  interpret(*reference, expected);
  interpret(*candidate, actual);
  for (size_t i = 0; i < expected.size(); ++i) {
    const auto difference = find_difference(actual[i], expected[i], default_tolerance(expected[i].dtype()));
    INGOT_ASSERT(!difference, "a schedule changed a result: {}\n{}", *difference, to_string(lowered));
  }
}

void fuzz(std::string_view text) {
  static const std::vector<Schedule> kPrograms = read_programs();
  for (const Schedule& original : kPrograms) {
    Schedule schedule = original;
    try {
      apply_script(schedule, text);
    } catch (const Error&) {
      continue;
    }
    if (schedule.trace().empty()) return;
    if (unrolled_size(schedule.function().body) > kLargestFuzzedProgram) continue;
    // From here on, even an Error is a fault.
    require_sound(schedule.function(), "a schedule");
    check_trace(original, schedule);
    const std::optional<Function> lowered = checked_lowering(schedule.function());
    if (lowered && !takes_on_trust(schedule)) check_result(original.function(), *lowered);
  }
}

}  // namespace
}  // namespace ingot::tir

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::tir::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
