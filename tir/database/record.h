#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tir/database/knobs.h"
#include "tir/ir/stmt.h"
#include "tir/target/target.h"

namespace ingot::tir {

/// Where a time was measured: records serve only the same target and number of threads.
struct Machine {
  auto operator<=>(const Machine&) const = default;

  std::string target;
  /// Zero for a GPU.
  int threads = 0;
};

/// "native" goes by its CPU's name, and zero threads stand for one to each CPU that is available.
Machine machine_of(const Target& target, int threads);
/// Such as "znver3 on 2 threads".
std::string to_string(const Machine& machine);

/// A candidate's time for one call, and that of the default, measured in turn with it.
struct Timing {
  /// Such as "batch=1 sequence=128". Empty if the kernel has no symbolic extent.
  std::string sizes;
  double ms = 0;
  double default_ms = 0;
};

/// One measurement of one candidate: a line of a tuning database. See docs/internals/tuner.md.
struct Record {
  enum class Stage : uint8_t {
    Trial,   ///< Short, and good only for guiding the search.
    Repeat,  ///< One of the best, measured again at more length or inside the model.
    Model,   ///< The very best, checked inside the model along with those of the other kernels.
  };

  /// The geometric mean of the default's time over the candidate's. Zero for a failure.
  double gain() const;
  /// Whether it is clearly faster than the default, and at no size clearly slower.
  bool wins() const;
  /// Records are of the same candidate if these are the same, whichever knobs led to them.
  std::string identity() const { return program + trace; }
  bool has_same_sizes(const Record& other) const;

  /// The hash of the kernel as an untuned compilation makes it, and its name for people.
  std::string kernel;
  std::string name;
  Machine machine;
  /// The knobs that are turned, and the values that they would have had.
  Settings knobs;
  Settings usual;
  /// The hash of what the trace applies to. It is `kernel` unless a knob changed the algorithm.
  std::string program;
  std::string trace;
  Stage stage = Stage::Trial;
  /// Microseconds since 1970.
  int64_t time = 0;
  std::vector<Timing> timings;
  /// Why the candidate must not be used. Its timings may then hold only the sizes.
  std::string failure;
  /// What the cost model knows of the kernel.
  std::vector<float> features;
};

/// Depends only on the program's text, and not on its name.
std::string hash_of(Function program);

/// How every line that `to_line` writes begins.
inline constexpr std::string_view kRecordStart = "{\"version\":";

/// One JSON object, with no line break.
std::string to_line(const Record& record);
/// Gives nothing if the line is not a whole record. Throws Error if it is one of another format version.
std::optional<Record> parse_record(std::string_view line);

}  // namespace ingot::tir
