// Reads a tuning database, summarises it, and checks that each record can be written and read again.

#include "tir/database/summary.h"
#include "tir/schedule/script.h"

namespace ingot::tir {
namespace {

void check_record(const Record& record) {
  const std::string line = to_line(record);
  const std::optional<Record> again = parse_record(line);
  INGOT_ASSERT(again && to_line(*again) == line, "a record changed in a round trip: {}", line);
  try {
    parse_trace(record.trace);
  } catch (const Error&) {  // A compilation warns of such a record.
  }
}

void fuzz(std::string_view text) {
  std::vector<Record> records;
  try {
    records = parse_database(text, "tuning.jsonl", [](const std::string&) {});
  } catch (const Error&) {
    return;
  }
  for (const Record& record : records) check_record(record);
  const std::vector<KernelSummary> summaries = summarize(records);
  for (const KernelSummary& summary : summaries)
    INGOT_ASSERT(summary.gain >= 1, "a winner has a gain of {}", summary.gain);
  INGOT_ASSERT(!to_string(summaries, 100).empty(), "the summary is empty");
}

}  // namespace
}  // namespace ingot::tir

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  ingot::tir::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
