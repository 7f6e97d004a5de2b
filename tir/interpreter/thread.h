#pragma once

#include <array>

#include "tir/interpreter/memory.h"

namespace ingot::tir::interpreter {

/// Thrown when a CheckedIndex fails.
struct FailedCheck {
  int code;
};

/// One flow of control: the function's own, or a GPU thread. It evaluates expressions one lane at a time,
/// so vectors need no registers, and an IfElse leaves the other side alone in every lane.
struct Thread {
  Value evaluate(const Node& node, int lane = 0) const;
  /// For a value that has an effect, and so must stem from written elements. `use` says which effect.
  int64_t evaluate_defined(const Node& node, int lane, std::string_view use) const {
    const Value value = evaluate(node, lane);
    if (value.poison != 0) report_poison(value, use);
    return value.bits;
  }
  [[noreturn]] void report_poison(Value value, std::string_view use) const;

  Storage& storage_of(const Node& element) const { return *storages[element.number]; }
  /// The offset of the element that a load or an address names, or -1 if that is out of bounds.
  int64_t find(const Node& element, int lane) const;
  /// The same, but out of bounds is an Error.
  int64_t locate(const Node& element, int lane) const;

  /// An element of an asynchronous store.
  struct Arrival {
    Storage* storage;
    int64_t offset;
    Value value;
    /// How many waits the thread has passed since.
    size_t age = 0;
  };

  std::vector<Arrival> arrivals;
  size_t next_step = 0;
  std::array<int64_t, 3> index{};
  std::vector<Value> slots;
  std::vector<Storage*> storages;
  const RaceDetector* races = nullptr;

 private:
  Value load(const Node& element, int lane) const;
  Value evaluate_other(const Node& node, int lane) const;
  Value reduce(Op op, const Node& vector) const;
};

}  // namespace ingot::tir::interpreter
