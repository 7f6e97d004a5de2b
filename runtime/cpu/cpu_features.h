#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::runtime {

/// The features that `host_has_feature` knows, of every architecture, spelt as LLVM spells them.
std::span<const std::string_view> known_cpu_features();

/// Whether both this CPU and the operating system support a feature. False for an unknown name.
bool host_has_feature(std::string_view name);

/// Throws an Error that lists what this CPU lacks of the features that code for `target` uses.
void require_cpu_features(const std::vector<std::string>& features, std::string_view target);

}  // namespace ingot::runtime
