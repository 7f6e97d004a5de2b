#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot::runtime {

/// Says what a file is, once it has proved not to be what its reader wanted: "it is a Git LFS pointer: ...",
/// "it is empty" and so on. Nothing if it is of no kind that people give by mistake.
std::optional<std::string> describe_foreign_file(std::string_view contents);

}  // namespace ingot::runtime
