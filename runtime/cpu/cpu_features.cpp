#include "runtime/cpu/cpu_features.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/core/error.h"
#include "runtime/core/text.h"

namespace ingot::runtime {
namespace {

enum CpuidRegister : uint8_t { Eax, Ebx, Ecx, Edx };

// Bits of XCR0. A vector register is usable only if the operating system saves it on a context switch.
constexpr uint32_t kYmm = 0x06;
constexpr uint32_t kZmm = 0xe6;
constexpr uint32_t kExtendedLeaf = 0x80000001;

struct X86Feature {
  std::string_view name;
  uint32_t leaf;
  uint32_t subleaf;
  CpuidRegister word;
  int bit;
  uint32_t saved_state = 0;
};

constexpr X86Feature kX86Features[] = {
    {"sse2", 1, 0, Edx, 26},
    {"sse3", 1, 0, Ecx, 0},
    {"ssse3", 1, 0, Ecx, 9},
    {"sse4.1", 1, 0, Ecx, 19},
    {"sse4.2", 1, 0, Ecx, 20},
    {"sse4a", kExtendedLeaf, 0, Ecx, 6},
    {"popcnt", 1, 0, Ecx, 23},
    {"movbe", 1, 0, Ecx, 22},
    {"lzcnt", kExtendedLeaf, 0, Ecx, 5},
    {"bmi", 7, 0, Ebx, 3},
    {"bmi2", 7, 0, Ebx, 8},
    {"gfni", 7, 0, Ecx, 8},
    {"avx", 1, 0, Ecx, 28, kYmm},
    {"avx2", 7, 0, Ebx, 5, kYmm},
    {"fma", 1, 0, Ecx, 12, kYmm},
    {"fma4", kExtendedLeaf, 0, Ecx, 16, kYmm},
    {"xop", kExtendedLeaf, 0, Ecx, 11, kYmm},
    {"f16c", 1, 0, Ecx, 29, kYmm},
    {"avxvnni", 7, 1, Eax, 4, kYmm},
    {"avxvnniint8", 7, 1, Edx, 4, kYmm},
    {"avxneconvert", 7, 1, Edx, 5, kYmm},
    {"avx512f", 7, 0, Ebx, 16, kZmm},
    {"avx512dq", 7, 0, Ebx, 17, kZmm},
    {"avx512cd", 7, 0, Ebx, 28, kZmm},
    {"avx512bw", 7, 0, Ebx, 30, kZmm},
    {"avx512vl", 7, 0, Ebx, 31, kZmm},
    {"avx512vbmi", 7, 0, Ecx, 1, kZmm},
    {"avx512vbmi2", 7, 0, Ecx, 6, kZmm},
    {"avx512vnni", 7, 0, Ecx, 11, kZmm},
    {"avx512bitalg", 7, 0, Ecx, 12, kZmm},
    {"avx512vpopcntdq", 7, 0, Ecx, 14, kZmm},
    {"avx512bf16", 7, 1, Eax, 5, kZmm},
    {"avx512fp16", 7, 0, Edx, 23, kZmm},
};

/// A bit of the hardware capabilities that Linux reports: word 1 is AT_HWCAP, and word 2 AT_HWCAP2.
struct ArmFeature {
  std::string_view name;
  int word;
  int bit;
};

constexpr ArmFeature kArmFeatures[] = {
    {"neon", 1, 1}, {"fullfp16", 1, 10}, {"rdm", 1, 12},  {"dotprod", 1, 20}, {"fp16fml", 1, 23},
    {"sve", 1, 22}, {"sve2", 2, 1},      {"i8mm", 2, 13}, {"bf16", 2, 14},
};

#if defined(__x86_64__)

bool cpuid_bit(uint32_t leaf, uint32_t subleaf, CpuidRegister word, int bit) {
  std::array<uint32_t, 4> words{};
  __get_cpuid_count(leaf, subleaf, &words[Eax], &words[Ebx], &words[Ecx], &words[Edx]);
  return (words[word] >> bit & 1) != 0;
}

uint32_t saved_state() {
  constexpr int kHasXgetbv = 27;
  uint32_t low = 0;
  if (cpuid_bit(1, 0, Ecx, kHasXgetbv)) asm volatile("xgetbv" : "=a"(low) : "c"(0) : "edx");
  return low;
}

std::vector<std::string_view> detect_features() {
  const uint32_t saved = saved_state();
  std::vector<std::string_view> names;
  for (const X86Feature& feature : kX86Features) {
    if ((saved & feature.saved_state) == feature.saved_state &&
        cpuid_bit(feature.leaf, feature.subleaf, feature.word, feature.bit)) {
      names.push_back(feature.name);
    }
  }
  return names;
}

#elif defined(__aarch64__)

std::vector<std::string_view> detect_features() {
  std::vector<std::string_view> names;
  for (const ArmFeature& feature : kArmFeatures) {
    if ((getauxval(feature.word == 1 ? AT_HWCAP : AT_HWCAP2) >> feature.bit & 1) != 0) {
      names.push_back(feature.name);
    }
  }
  return names;
}

#else
#error "Ingot runs on x86-64 and AArch64"
#endif

}  // namespace

std::span<const std::string_view> known_cpu_features() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const X86Feature& feature : kX86Features) all.push_back(feature.name);
    for (const ArmFeature& feature : kArmFeatures) all.push_back(feature.name);
    return all;
  }();
  return names;
}

bool host_has_feature(std::string_view name) {
  // Once only: under a hypervisor each cpuid is a trap.
  static const std::vector<std::string_view> present = detect_features();
  return std::find(present.begin(), present.end(), name) != present.end();
}

void require_cpu_features(const std::vector<std::string>& features, std::string_view target) {
  std::vector<std::string> missing = features;
  std::erase_if(missing, host_has_feature);
  if (!missing.empty()) {
    throw Error("the model was compiled for {}, and this CPU lacks {}; compile it again for this machine",
                target, join(missing, ", "));
  }
}

}  // namespace ingot::runtime
