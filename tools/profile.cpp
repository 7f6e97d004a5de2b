#include <filesystem>

#include "driver/report/profile_formats.h"
#include "runtime/io/atomic_file.h"
#include "runtime/io/mapped_file.h"
#include "tools/commands.h"
#include "tools/model_file.h"
#include "tools/session.h"
#include "tools/terminal.h"
#include "vm/profile_report.h"

namespace ingot::tools {
namespace {

bool starts_as_json(std::string_view text) {
  const size_t start = text.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  return start != std::string_view::npos && text[start] == '{';
}

vm::Profile read_profile(const std::string& path) {
  const runtime::MappedFile file(path);
  try {
    return driver::profile_from_json(file.text());
  } catch (const Error& error) {
    throw Error("\"{}\": {}", path, error.what());
  }
}

vm::Profile take_profile(const ProfileArguments& arguments) {
  const std::string& path = arguments.bench.session.model;
  if (starts_as_json(runtime::MappedFile(path).text())) return read_profile(path);
  Session session = open_session(arguments.bench);
  return vm::profile(session.machine, session.inputs, {session.repetition, !arguments.no_roofline});
}

}  // namespace

void profile_command(const ProfileArguments& arguments) {
  const std::string& model = arguments.bench.session.model;
  for (const std::string& file : {arguments.csv_file, arguments.trace_file, arguments.html_file}) {
    if (file.empty()) continue;
    check_destination(file, model);
    if (!arguments.compare_file.empty())
      check_destination(file, arguments.compare_file, "the earlier profile");
  }
  std::optional<vm::Profile> before;
  if (!arguments.compare_file.empty()) before = read_profile(arguments.compare_file);
  std::optional<vm::Grouping> grouping;
  if (!arguments.group.empty()) grouping = {vm::parse_grouping(arguments.group), arguments.depth};
  const vm::Profile profile = take_profile(arguments);

  if (!arguments.csv_file.empty()) runtime::write_file(arguments.csv_file, profile_csv(profile, grouping));
  if (!arguments.trace_file.empty())
    runtime::write_file(arguments.trace_file, driver::profile_trace(profile));
  if (!arguments.html_file.empty()) {
    const driver::PageOptions page{std::filesystem::path(model).filename(), arguments.depth,
                                   before ? &*before : nullptr};
    runtime::write_file(arguments.html_file, driver::profile_page(profile, page));
  }
  if (before) {
    const driver::Comparison comparison =
        driver::compare_profiles(*before, profile, grouping.value_or(vm::Grouping{}));
    print(arguments.bench.json ? to_json(comparison) : comparison_table(comparison, output_width()));
  } else {
    print(arguments.bench.json ? driver::to_json(profile, arguments.depth)
                               : profile_table(profile, output_width(), grouping));
  }
}

}  // namespace ingot::tools
