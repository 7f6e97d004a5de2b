#include "driver/report/inspection.h"
#include "tools/commands.h"
#include "tools/session.h"
#include "tools/terminal.h"

namespace ingot::tools {

void bench_command(const BenchArguments& arguments) {
  Session session = open_session(arguments);
  const vm::Latency latency = vm::benchmark(session.machine, session.inputs, session.repetition);
  if (arguments.json)
    return print(driver::to_json(latency, session.machine, session.inputs, session.load_ms));
  const auto show = [&](double ms) { return fmt::format("{:.{}f} ms", ms, latency.median_ms < 0.1 ? 5 : 3); };
  print(fmt::format("median {}, min {}, p90 {} (runs: {}, threads: {}, load: {:.1f} ms)\n",
                    show(latency.median_ms), show(latency.min_ms), show(latency.p90_ms), latency.runs,
                    session.machine.threads(), session.load_ms));
  if (latency.device_median_ms)
    print(fmt::format("on the GPU, without transfers: median {}\n", show(*latency.device_median_ms)));
}

}  // namespace ingot::tools
