#include "tir/database/database.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <tuple>

#include "runtime/io/foreign_file.h"
#include "runtime/io/mapped_file.h"
#include "runtime/platform/file_descriptor.h"

namespace ingot::tir {
namespace {

/// Without the blanks and byte order marks around it.
std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n\xef\xbb\xbf";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

/// Cuts at line breaks and also before each record, since `cat` may have put one behind a torn line.
std::string_view take_piece(std::string_view& rest) {
  size_t end = rest.find_first_of("\n{", 1);
  while (end != rest.npos && rest[end] == '{' && !rest.substr(end).starts_with(kRecordStart))
    end = rest.find_first_of("\n{", end + 1);
  const std::string_view piece = rest.substr(0, end);
  rest.remove_prefix(piece.size());
  return trimmed(piece);
}

/// Takes a kernel's repeats and checks inside the model, newest first.
const Record* find_winner(const std::vector<const Record*>& records) {
  std::vector<const Record*> latest;
  std::set<std::string> candidates;
  bool was_checked_in_model = false;
  for (const Record* record : records) {
    const bool is_overruled = was_checked_in_model && record->stage != Record::Stage::Model;
    if (is_overruled || !record->has_same_sizes(*records.front())) continue;
    was_checked_in_model |= record->stage == Record::Stage::Model;
    if (candidates.insert(record->identity()).second) latest.push_back(record);
  }
  std::erase_if(latest, [](const Record* record) { return !record->wins(); });
  return latest.empty() ? nullptr : std::ranges::max(latest, {}, &Record::gain);
}

}  // namespace

bool is_database(std::string_view text) {
  text = trimmed(text);
  std::string_view line = text.substr(0, text.find('\n'));
  // A line that is torn this early says nothing. Any JSON file may start with a brace of its own.
  while (!text.empty() && kRecordStart.starts_with(trimmed(line))) {
    text = trimmed(text.substr(line.size()));
    line = text.substr(0, text.find('\n'));
  }
  // A tool such as jq may have put the fields in another order.
  const bool has_fields = line.find("\"version\"") != line.npos && line.find("\"kernel\"") != line.npos;
  // Other formats have a version too, but mostly as a string.
  const bool has_start =
      line.starts_with(kRecordStart) && !trimmed(line.substr(kRecordStart.size())).starts_with('"');
  return text.empty() || has_start || (line.starts_with('{') && has_fields);
}

std::vector<Record> read_database(const std::string& path, const Warn& warn) {
  return parse_database(runtime::MappedFile(path).text(), path, warn);
}

std::vector<Record> parse_database(std::string_view text, const std::string& path, const Warn& warn) {
  if (!is_database(text)) {
    const std::optional<std::string> kind = runtime::describe_foreign_file(text);
    throw Error("\"{}\" is not a tuning database{}", path, kind ? ": " + *kind : "");
  }
  std::vector<Record> records;
  std::map<std::string, size_t> skipped;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view piece = take_piece(rest);
    if (piece.empty()) continue;
    try {
      if (std::optional<Record> record = parse_record(piece)) {
        records.push_back(std::move(*record));
      } else if (!rest.empty()) {
        ++skipped["it is torn or damaged"];
      }
    } catch (const Error& error) {
      ++skipped[error.what()];
    }
  }
  for (const auto& [reason, count] : skipped) {
    const std::string others = count == 1 ? "" : fmt::format(" (and {} more like it)", count - 1);
    if (warn) warn(fmt::format("a record in \"{}\" is skipped: {}{}", path, reason, others));
  }
  return records;
}

void append_to_database(const std::string& path, std::span<const Record> records) {
  const auto fail = [&] { throw Error("cannot add to \"{}\": {}", path, std::strerror(errno)); };
  runtime::FileDescriptor file(open(path.c_str(), O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  if (!file.is_open()) fail();
  if (records.empty()) return;
  std::string lines;
  for (const Record& record : records) lines += to_line(record) + '\n';
  // Where a file system has no locks, O_APPEND and the single write are enough in practice.
  while (flock(file.number(), LOCK_EX) != 0 && errno == EINTR) {
  }
  char last = '\n';
  if (const off_t size = lseek(file.number(), 0, SEEK_END);
      size > 0 && pread(file.number(), &last, 1, size - 1) != 1)
    fail();
  if (last != '\n') lines.insert(0, "\n");
  if (!file.write_all(std::as_bytes(std::span(lines)))) fail();
  // Closing would leave the lock with any process that another thread has forked meanwhile.
  flock(file.number(), LOCK_UN);
  if (!file.close()) fail();
}

std::map<std::string, Record> find_winners(std::span<const Record> records, const Machine& machine) {
  std::map<std::string, std::vector<const Record*>> by_kernel;
  for (const Record& record : records) {
    if (record.machine == machine && record.stage != Record::Stage::Trial)
      by_kernel[record.kernel].push_back(&record);
  }
  std::map<std::string, Record> winners;
  for (auto& [kernel, measured] : by_kernel) {
    // No tie goes by the order of the lines, so files may be joined in any order.
    std::ranges::sort(measured, std::greater(), [](const Record* record) {
      return std::tie(record->time, record->stage, record->program, record->trace);
    });
    if (const Record* winner = find_winner(measured)) winners.emplace(kernel, *winner);
  }
  return winners;
}

}  // namespace ingot::tir
