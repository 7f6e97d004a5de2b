#pragma once

#include <optional>
#include <string>

namespace ingot::runtime {

/// How many threads this process can keep busy: the CPUs of its affinity mask, or its quota if that is less.
int available_cpus();

/// The CPUs' worth of time that the process's control groups (version 1 or 2) allow it, if they set a limit.
/// `root` is the folder that holds proc/ and sys/.
std::optional<double> cgroup_cpu_quota(const std::string& root = "/");

}  // namespace ingot::runtime
