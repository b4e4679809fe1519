#include <spdlog/spdlog.h>

#include "cli/commands.hpp"
#include "cli/printing.hpp"
#include "cli/reading.hpp"
#include "formats/rejection_log.hpp"
#include "net/sender.hpp"
#include "tauline/error.hpp"

namespace tauline::cli {
namespace {

net::Security security_of(const Arguments& arguments) {
  net::Security security = arguments.server.security;
  security.token = net::read_token(arguments.token_file);
  security.tls = security.tls || !security.authority.empty();
  return security;
}

net::ServedModel served_model(const std::string& name, const Arguments& arguments) {
  check_output("--save", arguments.save, {});
  check_output("--forecasts", arguments.forecasts, {arguments.save});
  net::ServedModel served = arguments.served;
  served.name = name;
  net::StationOptions& station = served.station;
  station.model =
      model_of(arguments, std::filesystem::is_directory(station.state) ? station.state : "");
  station.engine = arguments.engine;
  station.dialect = arguments.reading.dialect;
  station.forecasts = arguments.forecasts == "-" ? "/dev/stdout" : arguments.forecasts;
  station.save = arguments.save;
  return served;
}

}  // namespace

void serve(const Arguments& arguments) {
  const auto models = arguments.config.empty()
                          ? std::vector{std::pair(arguments.served.name, arguments)}
                          : read_config(arguments.config);
  net::ServerOptions options = models.front().second.server;
  options.security = security_of(models.front().second);
  std::vector<std::string> outputs;
  for (const auto& [name, own] : models) {
    for (const auto& [flag, path] :
         {std::pair("--save", own.save), std::pair("--forecasts", own.forecasts)}) {
      check_output(flag, path, outputs);
      outputs.push_back(path);
    }
    net::ServedModel& served = options.models.emplace_back(served_model(name, own));
    if (options.models.size() == 1) continue;
    // Only the first model can have the default ports.
    if (served.ingest.text() == net::kDefaultIngest) served.ingest.port = 0;
    if (served.snapshots.text() == net::kDefaultSnapshots) served.snapshots.port = 0;
  }
  net::serve(options);
}

void send(const Arguments& arguments) {
  formats::RejectionLog rejections;
  std::uint64_t accepted = 0;
  std::uint64_t rejected = 0;
  bool all_counted = true;
  net::Sender sender(
      arguments.to, security_of(arguments), arguments.retry,
      [&](const std::string& source, const v1::Reply& reply) {
        accepted += reply.accepted();
        rejected += reply.rejected();
        all_counted = all_counted && !reply.repeated();
        for (const v1::Rejection& rejection : reply.rejections())
          rejections.report(source, rejection);
        rejections.skip(reply.rejected() - static_cast<std::uint64_t>(reply.rejections_size()));
      });

  sources::ReadOptions options = arguments.reading;
  options.columns.assign(sender.welcome().columns().begin(), sender.welcome().columns().end());
  options.dialect = sender.welcome().dialect();
  options.dialect.MergeFrom(arguments.reading.dialect);
  if (options.time.empty()) options.time = sender.welcome().time();
  Reading reading(arguments.files, options);
  reading.each_file([&](const std::string& name, std::unique_ptr<sources::Source> source) {
    const bool live = options.follow || options.speed > 0;
    while (std::optional<v1::Frame> frame = source->next()) {
      sender.send(*std::move(frame), name);
      // The next frame may be long in coming, and this one must not wait for it to be sent again.
      if (live) sender.flush();
      reading.show_progress(accepted + rejected);
    }
    sender.flush();
  });
  rejections.flush();
  if (accepted == 0 && all_counted) {
    throw InputError(rejected == 0 ? "the input holds no records"
                                   : fmt::format("none of the {} records was accepted", rejected));
  }
  spdlog::info("{} accepted, {} rejected{}", accepted, rejected,
               all_counted ? "" : ", besides those applied just before a connection was lost");
}

void watch(const Arguments& arguments) {
  net::Connection connection(arguments.from, security_of(arguments));
  Printer printer(arguments.output);
  for (std::uint64_t seen = 0; arguments.count == 0 || seen < arguments.count; ++seen) {
    v1::Snapshot snapshot;
    connection.read(snapshot);
    const bool last = snapshot.last();
    printer.print(std::move(snapshot));
    if (last) break;
  }
}

}  // namespace tauline::cli
