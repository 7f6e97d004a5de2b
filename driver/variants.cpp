#include "driver/variants.h"

#include <algorithm>

#include "codegen/target.h"

namespace ingot::driver {
namespace {

CompileOptions options_for(const std::string& target, const CompileOptions& all) {
  CompileOptions options = all;
  options.target = target;
  // Tuning records are for the kernels that a target gets alone.
  options.shares_weights = all.database.empty();
  if (!all.dump_directory.empty()) options.dump_directory += "/" + target;
  if (all.progress) {
    options.progress = [&](std::string_view stage, size_t done, size_t total) {
      all.progress(fmt::format("{}: {}", target, stage), done, total);
    };
  }
  return options;
}

}  // namespace

std::vector<std::string> split_targets(const std::string& list) {
  if (list.find(',') == std::string::npos) return {list};
  std::vector<std::string> names;
  for (size_t start = 0, end = 0; end < list.size(); start = end + 1) {
    end = std::min(list.find(',', start), list.size());
    const std::string name = list.substr(start, end - start);
    if (codegen::find_target(name).gpu) throw Error("a list of targets takes only CPUs, not \"{}\"", name);
    if (std::ranges::count(names, name) > 0) throw Error("the target \"{}\" is given twice", name);
    names.push_back(name);
  }
  return names;
}

vm::Executable compile_variants(const CompileOptions& options,
                                const std::function<vm::Executable(const CompileOptions&)>& compile_one) {
  if (options.target.find(',') == std::string::npos) return compile_one(options);
  std::vector<vm::Program> variants;
  for (const std::string& target : split_targets(options.target))
    variants.push_back(compile_one(options_for(target, options)).program());
  std::ranges::sort(variants, std::greater(), [](const vm::Program& variant) {
    return std::pair(variant.cpu_features.size(), variant.target);
  });
  return vm::Executable(std::move(variants));
}

}  // namespace ingot::driver
