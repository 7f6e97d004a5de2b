#include "vm/machine/recording.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "runtime/core/text.h"

namespace ingot::vm {
namespace {

using Role = Operand::Role;
using Sizes = std::span<const int64_t>;

double count_elements(const Operand& operand, Sizes sizes) {
  double elements = 1;
  for (const Formula& extent : operand.shape) elements *= evaluate(extent, sizes);
  return elements;
}

std::string describe_operands(const Work& work, Sizes sizes) {
  const auto text_of = [&](const Formula& extent) { return fmt::format("{:.0f}", evaluate(extent, sizes)); };
  std::vector<std::string> read;
  std::vector<std::string> written;
  for (const Operand& operand : work.operands) {
    (operand.role == Role::Output ? written : read)
        .push_back(
            fmt::format("{}[{}]", name_of(operand.dtype), runtime::join(operand.shape, ", ", text_of)));
  }
  return runtime::join(read, ", ") + " -> " + runtime::join(written, ", ");
}

void add_call(Recording::Totals& totals, const Work& work, Sizes sizes) {
  if (totals.calls++ == 0 && !work.operands.empty()) totals.shapes = describe_operands(work, sizes);
  totals.operations += evaluate(work.operations, sizes);
  for (const Operand& operand : work.operands) {
    const double touched = std::min(count_elements(operand, sizes), evaluate(operand.accesses, sizes));
    (operand.role == Role::Weight ? totals.weight_bytes : totals.other_bytes) +=
        touched * static_cast<double>(size_of(operand.dtype));
  }
}

/// The launches between which one tensor is needed.
struct Lifetime {
  size_t first = 0;
  size_t last = 0;
  double bytes = 0;
  bool is_read = false;
};

}  // namespace

uint32_t first_phase_of(const Program& program, uint32_t call_site) {
  return call_site - std::min(program.call_sites[call_site].phase, call_site);
}

void Recording::on_launch(uint32_t call_site, const runtime::KernelCall& call) {
  launches_.push_back({call_site,
                       {call.scalars.begin(), call.scalars.end()},
                       {call.buffers.begin(), call.buffers.end()},
                       {call.thread_spans.begin(), call.thread_spans.end()}});
  scratch_bytes_ = std::max(scratch_bytes_, call.scratch_bytes);
}

const Work& Recording::work_of(const Launch& launch) const {
  return program_.call_sites[first_phase_of(program_, launch.call_site)].work;
}

std::vector<Recording::Totals> Recording::totals() const {
  // Each phase starts once in a call, with its counters at zero, unless it has no tasks at all.
  std::vector<Totals> totals(program_.call_sites.size());
  for (const Launch& launch : launches_) {
    const Work& work = work_of(launch);
    const size_t sizes = work.operands.empty() ? launch.scalars.size() : work.sizes;
    const Sizes counters = Sizes(launch.scalars).subspan(std::min(sizes, launch.scalars.size()));
    if (std::ranges::count(counters, 0) == std::ssize(counters))
      add_call(totals[launch.call_site], work, launch.scalars);
  }
  for (uint32_t site = 0; site < totals.size(); ++site) {
    Totals phase = std::exchange(totals[site], {});
    Totals& call = totals[first_phase_of(program_, site)];
    if (phase.calls > call.calls) call = std::move(phase);
  }
  return totals;
}

std::vector<size_t> Recording::live_bytes(std::span<const void* const> results) const {
  std::vector<double> changes(launches_.size() + 1);
  const auto close = [&](const Lifetime& lifetime) {
    changes[lifetime.first] += lifetime.bytes;
    changes[lifetime.last + 1] -= lifetime.bytes;
  };
  std::unordered_map<const void*, Lifetime> open;
  for (size_t now = 0; now < launches_.size(); ++now) {
    const Launch& launch = launches_[now];
    const std::vector<Operand>& operands = work_of(launch).operands;
    for (size_t i = 0; i < std::min(operands.size(), launch.buffers.size()); ++i) {
      if (operands[i].role == Role::Weight) continue;
      const double bytes =
          count_elements(operands[i], launch.scalars) * static_cast<double>(size_of(operands[i].dtype));
      const Lifetime fresh{now, now, bytes};
      Lifetime& lifetime = open.try_emplace(launch.buffers[i], fresh).first->second;
      // A write starts a new tensor, unless it is in place, or adds to one that nothing has read yet. A read
      // of another size finds one that the VM has copied there.
      const bool is_write = operands[i].role == Role::Output;
      if (bytes != lifetime.bytes || (is_write && lifetime.is_read && lifetime.last != now))
        close(std::exchange(lifetime, fresh));
      lifetime.last = now;
      lifetime.is_read = !is_write;
    }
  }
  for (auto& [address, lifetime] : open) {
    if (std::ranges::count(results, address) > 0) lifetime.last = launches_.size() - 1;
    close(lifetime);
  }
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  std::vector<size_t> live;
  // An artifact's formulas may give anything, and fmax makes zero of a NaN.
  for (const double bytes : std::span(changes).first(launches_.size()))
    live.push_back(static_cast<size_t>(std::min(std::fmax(bytes, 0), 0x1p63)));
  return live;
}

}  // namespace ingot::vm
