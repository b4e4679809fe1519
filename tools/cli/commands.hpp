#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "server/server.hpp"
#include "sources/source.hpp"
#include "tauline/engine.hpp"

namespace tauline::cli {

enum class Output : std::uint8_t { kTable, kJson };

/// Every flag of every command, read and checked as far as it can be on its own.
struct Arguments {
  std::vector<std::string> files;
  Model model;
  bool max_keys_given = false;
  bool taus_given = false;
  EngineOptions engine;
  sources::ReadOptions reading;
  Output output = Output::kTable;
  std::string forecasts;
  std::string resume;
  bool anew = false;
  bool next = false;
  std::string curve;
  std::optional<double> limit;
  std::optional<double> fail_above;
  std::string save;
  std::string report;
  std::string config;
  server::ServedModel served;
  server::ServerOptions server;
  std::string token_file;
  server::Address to = served.ingest;
  server::Address from = served.snapshots;
  Duration retry = std::chrono::seconds(60);
  std::uint64_t count = 0;
};

/// A comparison exceeded --fail-above. It has an exit status of its own.
class GateFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Each throws on failure: std::invalid_argument for the flags, anything else for the run.
void replay(const Arguments& arguments);
void merge(const Arguments& arguments);
void compare(const Arguments& arguments);
void predict(const Arguments& arguments);
void serve(const Arguments& arguments);
void demo(const Arguments& arguments);
void send(const Arguments& arguments);
void watch(const Arguments& arguments);

/// The arguments of `serve` for each model of a TOML file, by name, in the file's order.
[[nodiscard]] std::vector<std::pair<std::string, Arguments>> read_config(const std::string& path);
/// Reads words such as "--y=ms" as flags of `serve`.
[[nodiscard]] Arguments parse_serve_flags(std::vector<std::string> words);

/// An exact engine with every record of one file or record log. Throws if none is accepted.
[[nodiscard]] Engine read_whole(const Arguments& arguments, const Model& model,
                                const std::string& path);

[[nodiscard]] server::Security security_of(const Arguments& arguments);
/// The model of the flags, or if they have no --y that of a saved state or state folder.
[[nodiscard]] Model model_of(const Arguments& arguments, const std::string& stored);

}  // namespace tauline::cli
