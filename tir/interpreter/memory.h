#pragma once

#include <string>
#include <vector>

#include "runtime/core/tensor.h"
#include "tir/interpreter/program.h"
#include "tir/ir/scalar.h"

namespace ingot::tir::interpreter {

Scalar to_scalar(DType dtype, Value value);
Value to_value(const Scalar& scalar);

/// The elements of one buffer, and what is known of each.
class Storage {
 public:
  /// When an element was last touched, on the clock of the RaceDetector.
  struct History {
    uint64_t written = 0;
    uint64_t read = 0;
    /// By another strand than `read`, which may yet resume and write.
    uint64_t other_read = 0;
  };

  Storage(const BufferPlan& plan, size_t index) : plan(&plan), index_(index) {}

  /// Each takes the shape and the strides as they have been set. Empty strides mean row-major.
  void adopt(const Tensor& argument);
  void allocate(uint64_t now);

  Value read(int64_t offset) const;
  void write(int64_t offset, Value value);
  /// Hands an element to a C function. What that writes is unknown, so from now on all count as written.
  void* expose(int64_t offset);
  History& history(int64_t offset);

  bool is_parameter() const { return is_parameter_; }
  uint64_t allocated_at() const { return allocated_at_; }
  /// Such as "A[3, 4]".
  std::string element_name(int64_t offset) const;

  const BufferPlan* plan;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;

 private:
  /// Fills in the strides, and returns how many elements they span.
  int64_t lay_out();
  void hold(const Tensor& elements);

  size_t index_;
  Tensor elements_;
  std::byte* data_ = nullptr;
  size_t element_bytes_ = 0;
  int64_t capacity_ = -1;
  bool is_parameter_ = false;
  bool is_all_written_ = false;
  /// An element is written if its stamp is the current generation, so allocating again clears nothing.
  std::vector<uint32_t> stamps_;
  uint32_t generation_ = 0;
  uint64_t allocated_at_ = 0;
  std::vector<History> histories_;
};

/// Finds races while strands that could run at the same time (the iterations of a parallel loop, or GPU
/// threads from one barrier to the next) run one after another. A clock ticks as each strand starts. An
/// earlier access is concurrent with this one if it happened after a group began but before its current
/// strand did.
class RaceDetector {
 public:
  /// `strands` names them in errors, as in "threads".
  void fork(std::string strands);
  void next_strand() { resume_strand(groups_.back().starts.size()); }
  /// For strands that take several turns each.
  void resume_strand(size_t number) {
    groups_.back().starts.push_back(tick());
    groups_.back().numbers.push_back(number);
  }
  void join() { groups_.pop_back(); }
  uint64_t tick() { return ++now_; }

  bool watches(const Storage& storage) const { return !groups_.empty() && storage.plan->is_written; }
  void on_read(Storage& storage, int64_t offset) const;
  void on_write(Storage& storage, int64_t offset) const;

 private:
  struct Group {
    std::string strands;
    /// For each turn, when it began and whose it is.
    std::vector<uint64_t> starts;
    std::vector<size_t> numbers;

    size_t number_at(uint64_t time) const;
  };

  /// The group, from `depth` inward, in which `time` belongs to another strand; or null.
  const Group* concurrent_group(const Storage& storage, uint64_t time, size_t depth) const;
  [[noreturn]] static void report(const Group& group, uint64_t time, const std::string& element,
                                  std::string_view earlier, std::string_view later);

  std::vector<Group> groups_;
  uint64_t now_ = 0;
};

}  // namespace ingot::tir::interpreter
