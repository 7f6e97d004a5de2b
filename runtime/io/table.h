#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace ingot::runtime {

struct Column {
  /// A Number is set to the right and never cut. Text that is too long loses its end, and a Path its start.
  enum Kind : uint8_t { Text, Path, Number };

  std::string title;
  Kind kind = Text;
};

/// A cell for each column. Further cells are ignored.
using Row = std::vector<std::string>;

/// Lines of aligned columns, titles first. The widest columns are cut until the lines fit in `width`
/// characters, or cannot be cut further. Every cell is made `printable`.
std::string format_table(const std::vector<Column>& columns, const std::vector<Row>& rows, size_t width);

/// Each byte that is no part of a UTF-8 character becomes "?".
std::string valid_utf8(std::string text);

/// So do control characters, which could command a terminal.
std::string printable(std::string text);

/// Such as "45.2 MB".
std::string format_bytes(size_t bytes);

}  // namespace ingot::runtime
