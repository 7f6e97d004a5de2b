#include "runtime/atomic_file.h"
#include "tools/commands.h"
#include "tools/json.h"
#include "tools/session.h"
#include "tools/terminal.h"
#include "vm/profile_report.h"

namespace ingot::tools {

void profile_command(const ProfileArguments& arguments) {
  Session session = open_session(arguments.bench);
  const vm::Profile profile = vm::profile(session.machine, session.inputs, arguments.bench.repetition);
  if (!arguments.csv_file.empty()) runtime::write_file(arguments.csv_file, vm::profile_csv(profile));
  print(arguments.bench.json ? to_json(profile) : vm::profile_table(profile, output_width()));
}

}  // namespace ingot::tools
