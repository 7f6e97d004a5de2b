#include <algorithm>

#include "driver/parallel.h"
#include "runtime/core/interruption.h"
#include "tir/lower/lower.h"
#include "tune/search/search.h"

namespace ingot::tune {
namespace {

/// Lowering is where a GPU's limits on threads and shared memory are checked.
bool can_be_lowered(const Candidate& candidate, const tir::Target& target) try {
  tir::lower(candidate.scheduled, target);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

std::vector<Listing> list_candidates(const Subject& subject, const TuneOptions& options, size_t count) {
  constexpr size_t kBatch = 64;
  Workload workload = find_tasks(subject, options.compile, options.sizes);
  std::ranges::sort(workload.tasks, std::greater(),
                    [](const Task& task) { return task.weight * task.operations; });
  std::vector<Listing> listings;
  for (const Task& task : workload.tasks) {
    Listing& listing = listings.emplace_back(Listing{task.kernel.call().kernel.name, task.kernel.hash});
    Space space(task, workload.target);
    Search search(space, options.seed);
    for (std::vector<Candidate> batch = search.start(); !batch.empty();
         batch = search.draw(std::min(kBatch, count - listing.candidates.size()))) {
      std::vector<char> is_valid(batch.size());
      driver::for_each_in_parallel(
          batch.size(), [&](size_t i) { is_valid[i] = can_be_lowered(batch[i], workload.target); });
      for (size_t i = 0; i < batch.size() && listing.candidates.size() < count; ++i) {
        if (is_valid[i]) listing.candidates.push_back(tir::turned(batch[i].knobs));
      }
      if (options.compile.progress)
        options.compile.progress("listing " + listing.name, listing.candidates.size(), count);
      runtime::check_interruption();
    }
  }
  return listings;
}

}  // namespace ingot::tune
