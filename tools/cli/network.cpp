#include "cli/commands.hpp"
#include "cli/outputs.hpp"
#include "cli/printing.hpp"
#include "server/connection.hpp"
#include "storage/state_folder.hpp"

namespace tauline::cli {
namespace {

/// The state that the server goes on from; empty if there is none.
std::string stored_state_of(const Arguments& arguments) {
  namespace fs = std::filesystem;
  const fs::path& folder = arguments.served.backend.state;
  if (!folder.empty() && fs::exists(storage::checkpoint_path(folder))) return folder;
  const bool saved = fs::is_regular_file(arguments.save) && !fs::is_empty(arguments.save);
  return saved ? arguments.save : "";
}

server::ServedModel served_model(const std::string& name, const Arguments& arguments) {
  server::ServedModel served = arguments.served;
  served.name = name;
  if (served.cluster.name.empty()) served.cluster.name = name;
  backend::BackendOptions& backend = served.backend;
  backend.model = model_of(arguments, stored_state_of(arguments));
  backend.engine = arguments.engine;
  backend.dialect = arguments.reading.dialect;
  backend.forecasts = arguments.forecasts;
  backend.save = arguments.save;
  return served;
}

}  // namespace

server::Security security_of(const Arguments& arguments) {
  server::Security security = arguments.server.security;
  security.token = server::read_token(arguments.token_file);
  security.tls = security.tls || !security.authority.empty();
  return security;
}

void serve(const Arguments& arguments) {
  const auto models = arguments.config.empty()
                          ? std::vector{std::pair(arguments.served.name, arguments)}
                          : read_config(arguments.config);
  server::ServerOptions options = models.front().second.server;
  options.security = security_of(models.front().second);
  FileUses files;
  files.add_input("--config", arguments.config);
  for (const auto& [name, own] : models) files.add_server(own);
  files.check();
  for (const auto& [name, own] : models) {
    server::ServedModel& served = options.models.emplace_back(served_model(name, own));
    if (options.models.size() == 1) continue;
    // Only the first model can have the default ports.
    if (served.ingest.text() == server::kDefaultIngest) served.ingest.port = 0;
    if (served.snapshots.text() == server::kDefaultSnapshots) served.snapshots.port = 0;
  }
  server::serve(options);
}

void watch(const Arguments& arguments) {
  server::Connection connection(arguments.from, security_of(arguments));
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
