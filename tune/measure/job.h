#pragma once

// What a Runner's bytes hold.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tir/database/record.h"

namespace ingot::tune {

/// The entry functions of a job's artifact. There is one of each for every set of sizes.
enum class Role : uint8_t {
  Default,    ///< What the candidate is timed against.
  Reference,  ///< What it is checked against: the same program, with its default schedule.
  Candidate,
};
std::string function_name(Role role, size_t sizes_index);

/// The names of the inputs that are constant in the model start with this.
inline constexpr std::string_view kWeightPrefix = "weight";

struct Job {
  /// The CPU that the timings will be filed under, if the target is the tuner's own.
  std::string cpu;
  int32_t threads = 0;
  double timeout_seconds = 0;
  /// About how long to go on timing, for each set of sizes.
  double seconds = 0;
  /// Those of the whole model, which say how long a weight has been out of use when its turn comes.
  uint64_t weight_bytes = 0;
  /// A label for each set of sizes.
  std::vector<std::string> sizes;
  std::string artifact;
};

struct Outcome {
  enum class Kind : uint8_t {
    Measured,
    Failed,   ///< The candidate is at fault.
    Refused,  ///< No job of this kind can be done on this machine.
  };

  Kind kind = Kind::Measured;
  std::string message;
  std::vector<tir::Timing> timings;
};

std::string to_bytes(const Job& job);
std::string to_bytes(const Outcome& outcome);
/// These throw Error if the bytes are something else.
Job read_job(std::string_view bytes);
Outcome read_outcome(std::string_view bytes);

}  // namespace ingot::tune
