#include "tune/measure/job.h"

#include <array>

#include "vm/artifact/encoding.h"

namespace ingot::tune {
namespace {

constexpr std::string_view kJobMark = "ingot job 1\n";
constexpr std::string_view kOutcomeMark = "ingot result 1\n";

template <typename Message>
Message read(std::string_view bytes, std::string_view mark, const char* what) {
  try {
    if (!bytes.starts_with(mark)) throw Error("they do not start like one");
    Message message;
    vm::decode(std::as_bytes(std::span(bytes.substr(mark.size()))), message);
    return message;
  } catch (const Error& error) {
    throw Error("the bytes are no {} of this version of Ingot: {}", what, error.what());
  }
}

}  // namespace

std::string function_name(Role role, size_t sizes_index) {
  constexpr std::array kNames{"default", "reference", "candidate"};
  return kNames[static_cast<size_t>(role)] + std::to_string(sizes_index);
}

std::string to_bytes(const Job& job) { return std::string(kJobMark) + vm::encode(job); }
std::string to_bytes(const Outcome& outcome) { return std::string(kOutcomeMark) + vm::encode(outcome); }

Job read_job(std::string_view bytes) { return read<Job>(bytes, kJobMark, "measuring job"); }
Outcome read_outcome(std::string_view bytes) {
  return read<Outcome>(bytes, kOutcomeMark, "measuring result");
}

}  // namespace ingot::tune
