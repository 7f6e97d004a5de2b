#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tir/schedule/script.h"

namespace ingot::test {

/// One of the programs that the tests share, by name.
tir::Function program(const std::string& name);

/// That program after a script.
tir::Schedule scheduled(const std::string& name, std::string_view script);

/// Checks that a scheduled program computes what the original does, as it stands and once lowered, for
/// several values of its sizes, and that it round-trips.
void expect_faithful(const tir::Schedule& schedule, const tir::Function& original);

/// Checks that a scheduled program and its trace survive being printed and read back.
void expect_round_trips(const tir::Schedule& schedule, const tir::Function& original);

}  // namespace ingot::test
