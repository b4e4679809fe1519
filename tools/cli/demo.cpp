
#include <array>
#include <cmath>
#include <random>
#include <thread>

#include "cli/commands.hpp"
#include "server/sender.hpp"
#include "util/log.hpp"

namespace tauline::cli {
namespace {

constexpr std::int64_t kTick = 250;  // Milliseconds between an endpoint's requests.
constexpr std::int64_t kTicksOfHistory = 2400;

struct Endpoint {
  std::string_view path;
  double idle_ms;
  double ms_at_full_load;
};
constexpr std::array<Endpoint, 6> kEndpoints = {{{"/checkout", 80, 200},
                                                 {"/cart", 25, 70},
                                                 {"/search", 40, 190},
                                                 {"/product", 15, 40},
                                                 {"/login", 60, 90},
                                                 {"/home", 8, 20}}};

/// Latency and its spread grow with load. For 15 s of each minute, /checkout often stalls.
std::string requests_at(std::int64_t tick, std::int64_t start, std::mt19937& random) {
  std::uniform_real_distribution<double> uniform;
  const bool incident = (tick - kTicksOfHistory + 280) % 240 < 60 && tick > kTicksOfHistory - 60;
  std::string lines;
  for (const auto& [path, idle_ms, ms_at_full_load] : kEndpoints) {
    const double load =
        0.45 + (0.35 * std::sin(static_cast<double>(tick) / 25)) + (0.12 * uniform(random));
    double ms =
        std::lerp(idle_ms, ms_at_full_load, load) * std::lognormal_distribution(0.0, 0.14)(random);
    if (incident && path == "/checkout" && uniform(random) < 0.4)
      ms *= 1.6 + (1.5 * uniform(random));
    lines += fmt::format("{},{},{:.3f},{:.1f}\n", start + (tick * kTick), path, load, ms);
  }
  return lines;
}

void simulate(const std::stop_token& stop, const server::Address& address) try {
  server::Sender sender(address, {}, {}, [](const std::string&, const v1::Reply&) {});
  std::mt19937 random(1);
  const std::int64_t start = (wall_time() / 1'000'000) - (kTicksOfHistory * kTick);
  for (std::int64_t tick = 0; !stop.stop_requested(); ++tick) {
    v1::Frame frame;
    frame.mutable_text()->set_header("time,endpoint,load,ms");
    frame.mutable_text()->set_data(requests_at(tick, start, random));
    sender.send(std::move(frame), "simulation");
    if (tick >= kTicksOfHistory) std::this_thread::sleep_for(std::chrono::milliseconds(kTick));
  }
} catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the server has stopped.
}

}  // namespace

void demo(const Arguments& arguments) {
  server::ServerOptions options = arguments.server;
  options.http = options.http.value_or(server::Address::parse(":0"));
  server::ServedModel& served = options.models.emplace_back();
  served.ingest.port = served.snapshots.port = 0;
  served.backend.model = {
      .y = "ms", .x = {"load"}, .taus = {0.01, 0.5, 0.99}, .by = {"endpoint"}, .time = "time"};
  std::jthread simulation;
  options.ready = [&simulation](const server::Address& ingest) {
    log_line("the traffic is simulated, and /checkout has an incident; Ctrl-C ends it");
    simulation = std::jthread(simulate, ingest);
  };
  server::serve(options);
}

}  // namespace tauline::cli
