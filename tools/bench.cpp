#include "tools/commands.h"
#include "tools/json.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace ingot::tools {

void bench_command(const BenchArguments& arguments) {
  Session session = open_session(arguments);
  const vm::Latency latency = vm::benchmark(session.machine, session.inputs, arguments.repetition);
  if (arguments.json) return print(to_json(latency, session));
  print(
      fmt::format("median {:.3f} ms, min {:.3f} ms, p90 {:.3f} ms (runs: {}, threads: {}, load: {:.1f} ms)\n",
                  latency.median_ms, latency.min_ms, latency.p90_ms, latency.runs, session.machine.threads(),
                  session.load_ms));
}

}  // namespace ingot::tools
