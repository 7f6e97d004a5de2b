// Memory, and what the runtime finds out about the machine.

#include <sched.h>

#include <cstring>
#include <map>

#include "runtime/cpu/cpu_count.h"
#include "runtime/cpu/cpu_features.h"
#include "runtime/platform/memory.h"
#include "tests/runtime/support.h"

namespace ingot::runtime {
namespace {

TEST(Memory, IsAlignedAndHasSpareBytes) {
  for (const size_t bytes : {size_t{0}, size_t{1}, size_t{4096}, kHugePageBytes, 2 * kHugePageBytes + 1}) {
    const std::shared_ptr<std::byte> block = allocate_host(bytes);
    EXPECT_EQ(
        reinterpret_cast<uintptr_t>(block.get()) % (bytes < kHugePageBytes ? kAlignment : kHugePageBytes), 0);
    std::memset(block.get(), 1, bytes + kAlignment);
  }
  EXPECT_ERROR(allocate_host(SIZE_MAX), "out of memory");
}

TEST(CpuCount, ReadsTheQuota) {
  using Files = std::map<std::string, std::string>;
  const std::tuple<std::string, Files, std::optional<double>> cases[] = {
      {"0::/\n", {{"cpu.max", "250000 100000\n"}}, 2.5},
      {"0::/a\n", {{"a/cpu.max", "max 100000\n"}}, std::nullopt},
      {"0::/a/b\n", {{"a/cpu.max", "50000 100000\n"}, {"a/b/cpu.max", "400000 100000\n"}}, 0.5},
      {"5:cpuset:/a\n", {{"cpu/a/cpu.cfs_quota_us", "1"}, {"cpu/a/cpu.cfs_period_us", "1"}}, std::nullopt},
      {"1:cpu:/\n", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100"}}, std::nullopt},
      {"5:memory:/\n4:cpu,cpuacct:/not/mounted\n",
       {{"cpu/cpu.cfs_quota_us", "300"}, {"cpu/cpu.cfs_period_us", "100"}},
       3}};
  for (const auto& [groups, files, quota] : cases) {
    const TemporaryFolder root;
    root.write("proc/self/cgroup", groups);
    for (const auto& [name, contents] : files) root.write("sys/fs/cgroup/" + name, contents);
    EXPECT_EQ(cgroup_cpu_quota(root.path()), quota) << groups;
  }
}

TEST(CpuCount, FollowsAffinity) {
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  cpu_set_t one{};
  CPU_SET(sched_getcpu(), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  EXPECT_EQ(available_cpus(), 1);
  sched_setaffinity(0, sizeof before, &before);
}

TEST(CpuFeatures, AgreeWithTheCompiler) {
#if defined(__x86_64__)
#define EXPECT_FEATURE(name) EXPECT_EQ(host_has_feature(name), __builtin_cpu_supports(name) != 0) << name
  EXPECT_FEATURE("ssse3");
  EXPECT_FEATURE("sse4.2");
  EXPECT_FEATURE("sse4a");
  EXPECT_FEATURE("bmi2");
  EXPECT_FEATURE("avx2");
  EXPECT_FEATURE("fma");
  EXPECT_FEATURE("gfni");
  EXPECT_FEATURE("avx512f");
  EXPECT_FEATURE("avx512bw");
  EXPECT_FEATURE("avx512vl");
  EXPECT_FEATURE("avx512vnni");
#endif
  EXPECT_NE(host_has_feature("sse2"), host_has_feature("neon"));
  EXPECT_THAT(known_cpu_features(), ::testing::IsSupersetOf({"avxvnni", "f16c", "dotprod"}));
}

TEST(CpuFeatures, ListsWhatIsMissing) {
  const std::string foreign = host_has_feature("neon") ? "sse2" : "neon";
  EXPECT_ERROR(require_cpu_features({"sse2", "neon", "future"}, "other"),
               "compiled for other, and this CPU lacks " + foreign + ", future;");
}

}  // namespace
}  // namespace ingot::runtime
