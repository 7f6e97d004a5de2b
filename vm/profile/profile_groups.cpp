#include "vm/profile/profile_groups.h"

#include <algorithm>
#include <array>

#include "runtime/core/text.h"

namespace ingot::vm {
namespace {

using By = Grouping::By;

constexpr std::array<std::string_view, 4> kNames{"node", "kernel", "operator", "scope"};
constexpr int kDeepestScope = 16;

/// Exporters divide names with slashes, or else with dots. The last part names the node itself.
std::string scope_of(const std::string& name, int depth) {
  const char separator = name.find('/') == std::string::npos ? '.' : '/';
  size_t end = 0;
  for (int part = 0; part < depth; ++part) {
    const size_t next = name.find(separator, end + 1);
    if (next == std::string::npos) break;
    end = next;
  }
  return end == 0 ? "(top)" : name.substr(0, end);
}

std::string label_of(const KernelProfile& kernel, const Grouping& grouping) {
  switch (grouping.by) {
    case By::Node: return kernel.nodes.empty() ? kernel.name : kernel.nodes[0].name;
    case By::Kernel: return kernel.name;
    case By::Operator: return kernel.op_type();
    case By::Scope: return scope_of(kernel.nodes.empty() ? "" : kernel.nodes[0].name, grouping.depth);
  }
  INGOT_BUG("an unknown grouping");
}

}  // namespace

std::string_view name_of(By by) { return kNames.at(static_cast<size_t>(by)); }

By parse_grouping(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end())
    throw Error("kernels cannot be grouped by \"{}\", only by {}", name, runtime::quoted_names(kNames));
  return static_cast<By>(found - kNames.begin());
}

std::vector<GroupProfile> group_kernels(const Profile& profile, Grouping grouping) {
  if (grouping.by == By::Scope && grouping.depth <= 0) grouping.depth = telling_depth(profile);
  std::vector<GroupProfile> groups;
  std::map<std::string, size_t> positions;
  for (size_t i = 0; i < profile.kernels.size(); ++i) {
    const auto [position, is_new] =
        positions.try_emplace(label_of(profile.kernels[i], grouping), groups.size());
    if (is_new) groups.push_back({{}, position->first});
    groups[position->second] += profile.kernels[i];
    groups[position->second].kernels.push_back(i);
  }
  std::ranges::sort(groups, {},
                    [](const GroupProfile& group) { return std::pair(-group.total_ms, group.kernels[0]); });
  return groups;
}

int telling_depth(const Profile& profile) {
  int best = 1;
  size_t most_groups = 0;
  for (int depth = 1; depth <= kDeepestScope; ++depth) {
    const std::vector<GroupProfile> groups = group_kernels(profile, {By::Scope, depth});
    if (groups.empty() || 2 * groups[0].total_ms <= profile.kernel_cost().total_ms) return depth;
    if (groups.size() > most_groups) best = depth;
    most_groups = groups.size();
  }
  return best;
}

}  // namespace ingot::vm
