#pragma once

#include <string>
#include <vector>

#include "vm/bytecode/program.h"
#include "vm/machine/observer.h"

namespace ingot::vm {

/// The call site at which this one's call starts, and which has its Work.
uint32_t first_phase_of(const Program& program, uint32_t call_site);

/// Notes the launches of one run. It only copies while the run lasts, and does its sums afterwards.
class Recording final : public Observer {
 public:
  struct Launch {
    uint32_t call_site;
    std::vector<int64_t> scalars;
    std::vector<void*> buffers;
    std::vector<runtime::ThreadSpan> threads;
  };

  /// The sums over the calls that one place in the program made.
  struct Totals {
    int64_t calls = 0;
    double operations = 0;
    double weight_bytes = 0;
    double other_bytes = 0;
    std::string shapes;
  };

  explicit Recording(const Program& program) : program_(program) {}

  void on_launch(uint32_t call_site, const runtime::KernelCall& call) override;

  const std::vector<Launch>& launches() const { return launches_; }
  /// The most that a launch asked for, on each thread.
  size_t scratch_bytes() const { return scratch_bytes_; }
  /// By call site. Those of later phases are empty.
  std::vector<Totals> totals() const;
  /// For each launch, the bytes of the tensors that exist by then and are still needed. Those at the
  /// addresses of `results` are needed to the end.
  std::vector<size_t> live_bytes(std::span<const void* const> results) const;

 private:
  const Work& work_of(const Launch& launch) const;

  const Program& program_;
  std::vector<Launch> launches_;
  size_t scratch_bytes_ = 0;
};

}  // namespace ingot::vm
