#include "runtime/io/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <string_view>

#include "runtime/core/utf8.h"

namespace ingot::runtime {
namespace {

constexpr std::string_view kGap = "  ";
constexpr std::string_view kEllipsis = "...";
constexpr size_t kNarrowest = 8;

/// Where the character after the first `count` starts, in UTF-8 text.
size_t offset_after(std::string_view text, size_t count) {
  for (size_t offset = 0; offset < text.size(); ++offset) {
    if (starts_character(text[offset]) && count-- == 0) return offset;
  }
  return text.size();
}

std::string fit(std::string text, Column::Kind kind, size_t width) {
  text = printable(std::move(text));
  const size_t length = count_characters(text);
  if (length <= width) return text.insert(kind == Column::Number ? 0 : text.size(), width - length, ' ');
  const size_t kept = width - kEllipsis.size();
  if (kind == Column::Path) return text.replace(0, offset_after(text, length - kept), kEllipsis);
  return text.replace(offset_after(text, kept), std::string::npos, kEllipsis);
}

std::vector<size_t> choose_widths(const std::vector<Column>& columns, const std::vector<Row>& rows,
                                  size_t width) {
  std::vector<size_t> widths;
  for (size_t index = 0; index < columns.size(); ++index) {
    size_t widest = count_characters(columns[index].title);
    for (const Row& row : rows) widest = std::max(widest, count_characters(printable(row.at(index))));
    widths.push_back(widest);
  }
  for (size_t total = std::accumulate(widths.begin(), widths.end(), kGap.size() * (widths.size() - 1));
       total > width; --total) {
    size_t* widest = nullptr;
    for (size_t index = 0; index < columns.size(); ++index) {
      if (columns[index].kind != Column::Number &&
          widths[index] > (widest != nullptr ? *widest : kNarrowest)) {
        widest = &widths[index];
      }
    }
    if (widest == nullptr) break;
    --*widest;
  }
  return widths;
}

}  // namespace

std::string format_table(const std::vector<Column>& columns, const std::vector<Row>& rows, size_t width) {
  const std::vector<size_t> widths = choose_widths(columns, rows, width);
  const auto format_row = [&](const Row& row) {
    std::string line;
    for (size_t index = 0; index < columns.size(); ++index) {
      line.append(fit(row[index], columns[index].kind, widths[index])).append(kGap);
    }
    return line.erase(line.find_last_not_of(' ') + 1) + '\n';
  };
  Row titles;
  for (const Column& column : columns) titles.push_back(column.title);
  std::string text = format_row(titles);
  for (const Row& row : rows) text += format_row(row);
  return text;
}

std::string valid_utf8(std::string text) {
  for (size_t offset = 0; offset < text.size();) {
    const size_t length = character_bytes(std::string_view(text).substr(offset));
    if (length == 0) text[offset] = '?';
    offset += std::max<size_t>(length, 1);
  }
  return text;
}

std::string printable(std::string text) {
  text = valid_utf8(std::move(text));
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return text;
}

std::string format_bytes(size_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  const auto amount = static_cast<double>(bytes);
  if (amount < 1e6) return fmt::format("{:.1f} kB", amount / 1e3);
  return amount < 1e9 ? fmt::format("{:.1f} MB", amount / 1e6) : fmt::format("{:.2f} GB", amount / 1e9);
}

}  // namespace ingot::runtime
