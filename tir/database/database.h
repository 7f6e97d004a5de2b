#pragma once

// A tuning database is a file of records, one to a line, in any order.

#include <functional>
#include <map>
#include <span>

#include "tir/database/record.h"

namespace ingot::tir {

using Warn = std::function<void(const std::string&)>;

/// Whether a file with these contents claims to be a database. An empty one does.
bool is_database(std::string_view text);

/// Skips what it cannot read, and tells `warn` unless that is only a torn last line. Throws Error if the file
/// cannot be opened or is no database.
std::vector<Record> read_database(const std::string& path, const Warn& warn = nullptr);
/// The same for a file's contents. `path` is for messages.
std::vector<Record> parse_database(std::string_view text, const std::string& path,
                                   const Warn& warn = nullptr);

/// Adds to a file, which it makes if there is none. Any number of processes may do so at once.
void append_to_database(const std::string& path, std::span<const Record> records);

/// The record that a compilation should follow for each kernel that has one, by the kernel's hash.
///
/// Only winners that were measured again count, each by its latest measurement, and only at the sizes that
/// the kernel was last tuned for. A check inside the model overrules all repeats before it.
std::map<std::string, Record> find_winners(std::span<const Record> records, const Machine& machine);

}  // namespace ingot::tir
