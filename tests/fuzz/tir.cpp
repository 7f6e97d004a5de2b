// Reads tensor programs, and checks that each can be printed, read again, scheduled and lowered.

#include "tests/fuzz/lowering.h"
#include "tir/ir/limits.h"
#include "tir/schedule/schedule.h"
#include "tir/text/parser.h"

namespace ingot::tir {
namespace {

/// The printer writes out nesting that the short forms leave implied, so its text may meet that limit.
std::optional<Function> read_again(const std::string& text) {
  try {
    return parse_function(text);
  } catch (const Error& error) {
    INGOT_ASSERT(std::string_view(error.what()).find("nested too deeply") != std::string_view::npos,
                 "a printed program cannot be read: {}\n{}", error.what(), text);
    return std::nullopt;
  }
}

void check_round_trip(const Function& function) {
  const std::optional<Function> again = read_again(to_string(function));
  if (!again) return;
  INGOT_ASSERT(count_nodes(again->body) == count_nodes(function.body), "printing changed a program:\n{}{}",
               to_string(function), to_string(*again));
  // Names that clash get suffixes, which may take a second printing to settle.
  const std::string settled = to_string(*again);
  const std::optional<Function> last = read_again(settled);
  INGOT_ASSERT(last && to_string(*last) == settled, "a program's text does not settle:\n{}", settled);
}

void fuzz(std::string_view text) {
  std::vector<Function> functions;
  try {
    functions = parse_functions(text);
  } catch (const Error&) {
    return;
  }
  for (const Function& function : functions) {
    if (static_cast<double>(count_nodes(function.body)) > kLargestFuzzedProgram) continue;
    check_round_trip(function);
    std::optional<Schedule> schedule;
    try {
      schedule.emplace(function);
    } catch (const Error&) {
      continue;
    }
    require_sound(schedule->function(), "naming the loops");
    checked_lowering(schedule->function());
  }
}

}  // namespace
}  // namespace ingot::tir

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::tir::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
