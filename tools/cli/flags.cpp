#include "cli/flags.hpp"

#include <CLI/CLI.hpp>
#include <cmath>
#include <map>
#include <memory>

#include "cli/commands.hpp"
#include "cli/values.hpp"
#include "formats/times.hpp"
#include "storage/state_folder.hpp"
#include "tauline/error.hpp"
#include "tauline/simd.hpp"
#include "util/parallel.hpp"

namespace tauline::cli {
namespace {

using Text = const std::string&;

/// Adds flags to one command, under one heading of its help.
class Flags {
 public:
  Flags(CLI::App* command, std::string heading) : command_(command), heading_(std::move(heading)) {}

  CLI::Option* add(Text name, Text value, Text help, const std::function<void(Text)>& take) {
    const auto take_each = [name, take](const CLI::results_t& results) {
      try {
        for (const std::string& result : results) take(result);
      } catch (const std::invalid_argument& error) {
        throw std::invalid_argument(name + ": " + error.what());
      }
      return true;
    };
    return command_->add_option(name, take_each, help)->type_name(value)->group(heading_);
  }

  CLI::Option* text(Text name, Text value, Text help, std::string& target) {
    return add(name, value, help, [&target](Text text) { target = text; });
  }

  CLI::Option* duration(Text name, Text help, Duration& target) {
    return add(name, "TIME", help, [&target](Text text) { target = positive_duration_of(text); });
  }

  CLI::Option* address(Text name, Text help, server::Address& target) {
    return add(name, "HOST:PORT", help + " [" + target.text() + "]",
               [&target](Text text) { target = server::Address::parse(text); });
  }

  /// A list may be given in several parts.
  CLI::Option* list(Text name, Text value, Text help, std::vector<std::string>& target) {
    const auto append = [&target](Text text) {
      for (std::string& item : list_of(text)) target.push_back(std::move(item));
    };
    return add(name, value, help, append)->take_all();
  }

  CLI::Option* choice(Text name, Text help, const std::vector<std::string>& choices,
                      const std::function<void(std::size_t)>& take) {
    const std::string all = CLI::detail::join(choices, "|");
    return add(name, all, help, [choices, all, take](Text text) {
      const auto found = std::ranges::find(choices, text);
      if (found == choices.end())
        throw std::invalid_argument("'" + text + "' is not one of " + all);
      take(static_cast<std::size_t>(found - choices.begin()));
    });
  }

  CLI::Option* on(Text name, Text help, const std::function<void()>& take) {
    return command_->add_flag_callback(name, take, help)->group(heading_);
  }

 private:
  CLI::App* command_;
  std::string heading_;
};

void add_model_flags(CLI::App* command, Arguments& arguments) {
  Model& model = arguments.model;
  Flags flags(command, "Model");
  flags.text("--y", "COL", "The response", model.y);
  flags.list("--x", "TERM,...",
             "Predictors: a, log(a), a^2, a:b, lag(a,k), cat(a), cycle(time,24h)", model.x);
  flags.add("--tau", "LEVEL,...", "Quantile levels [0.1,0.5,0.9]", [&arguments, &model](Text text) {
    arguments.taus_given = true;
    model.taus.clear();
    for (const std::string& level : list_of(text)) model.taus.push_back(number_of(level));
  });
  flags.list("--by", "COL,...", "Keep a series for each value of these", model.by);
  flags.text("--weight", "COL", "How many records each counts for", model.weight);
  flags.on("--no-intercept", "Fit through the origin",
           [&model] { model.regression.intercept = false; });
  flags.add("--ridge", "L", "Penalty on the squared slopes [0]",
            [&model](Text text) { model.regression.ridge = number_of(text); });
  flags.add("--max-keys", "N", "Records of further keys are rejected [100000]",
            [&arguments](Text text) {
              arguments.model.max_keys = count_of(text);
              arguments.max_keys_given = true;
            });

  Flags time(command, "Time");
  time.text("--time", "COL", "The time of each record", model.time);
  time.duration("--window", "Estimate over windows of this length, such as 60s", model.window);
  time.duration("--every", "Slide the window by this step", model.every);
  time.add("--lateness", "TIME", "Keep a window open this much longer [as records need]",
           [&model](Text text) { model.lateness = duration_of(text); });
  time.add("--half-life", "TIME|N", "Forget at this rate, in time or in records",
           [&model](Text text) { set_half_life(text, model); });
  time.duration("--horizon", "Forecast from records at least this much older", model.horizon);
  time.duration("--expire", "Drop a key that is idle for this long", model.expire);
}

Flags add_input_flags(CLI::App* command, Arguments& arguments) {
  v1::Dialect& dialect = arguments.reading.dialect;
  Flags flags(command, "Input (found out by itself unless given)");
  flags.choice("--format", "The kind of text", {"csv", "jsonl", "influx", "statsd"},
               [&dialect](std::size_t choice) {
                 dialect.set_format(
                     static_cast<v1::Dialect::Format>(v1::Dialect::CSV + static_cast<int>(choice)));
               });
  flags.add("--measurement", "NAME", "Of line protocol or StatsD, read only this [all]",
            [&dialect](Text text) { dialect.set_measurement(text); });
  flags.add("--delimiter", "CHAR", "Between fields",
            [&dialect](Text text) { dialect.set_delimiter(delimiter_of(text)); });
  flags.choice("--decimal", "The decimal mark", {".", ","},
               [&dialect](std::size_t choice) { dialect.set_decimal(choice == 0 ? "." : ","); });
  flags.choice(
      "--date-order", "Of dates such as 01/02/2024", {"dmy", "mdy"},
      [&dialect](std::size_t choice) {
        dialect.set_date_order(choice == 0 ? v1::Dialect::DAY_FIRST : v1::Dialect::MONTH_FIRST);
      });
  flags.add("--time-format", "FORMAT", "s, ms, us, ns, excel or a strftime pattern",
            [&dialect](Text text) {
              dialect.set_time_format(text);
              static_cast<void>(formats::TimeReader(dialect));
            });
  flags.add("--time-zone", "NAME", "Of daily patterns and of times that name none [UTC]",
            [&dialect, &model = arguments.model](Text text) {
              dialect.set_time_zone(text);
              model.time_zone = formats::TimeReader(dialect).zone().name();
            });
  return {command, "Options"};
}

CLI::Option* add_files(CLI::App* command, Arguments& arguments) {
  return command
      ->add_option("FILE", arguments.files,
                   "CSV, JSON Lines or protobuf, maybe gzip or zstd; - for standard input; or a "
                   "--state folder")
      ->required()
      ->type_name("");
}

void add_engine_flags(Flags& flags, Arguments& arguments) {
  flags.on("--strict", "Stop at the first bad record",
           [&arguments] { arguments.engine.strict = true; });
  flags.add("--threads", "N", "Results do not depend on it [all cores]", [&arguments](Text text) {
    arguments.engine.threads = std::min<std::uint64_t>(count_of(text), 256);
  });
}

void add_pace_flags(Flags& flags, Arguments& arguments) {
  flags.add("--speed", "60x", "Pace the records by their time [flat out]",
            [&arguments](Text text) { arguments.reading.speed = speed_of(text); });
  flags.on("--anew", "Read files from their start, although they were read before",
           [&arguments] { arguments.anew = true; });
  flags.on("--follow", "Wait for the last file to grow, across rotations",
           [&arguments] { arguments.reading.follow = true; });
}

void add_output_flag(Flags flags, Arguments& arguments) {
  flags.choice("--output", "[table]", {"table", "json"}, [&arguments](std::size_t choice) {
    arguments.output = static_cast<Output>(choice);
  });
}

void add_forecasts_flag(Flags& flags, Arguments& arguments) {
  flags.text("--forecasts", "FILE", "Write each record's forecast, as CSV", arguments.forecasts);
}

Flags add_token_flag(CLI::App* command, Arguments& arguments) {
  Flags flags(command, "Security");
  flags.text("--token-file", "FILE", "Holds the token; needed beyond loopback [TAULINE_TOKEN]",
             arguments.token_file);
  return flags;
}

void add_client_security_flags(CLI::App* command, Arguments& arguments) {
  server::Security& security = arguments.server.security;
  Flags flags = add_token_flag(command, arguments);
  flags.on("--tls", "Use TLS, trusting the system's authorities",
           [&security] { security.tls = true; });
  flags.text("--tls-ca", "FILE", "Use TLS, trusting this certificate", security.authority);
}

void add_server_security_flags(CLI::App* command, Arguments& arguments) {
  server::ServerOptions& server = arguments.server;
  Flags flags = add_token_flag(command, arguments);
  CLI::Option* certificate =
      flags.text("--tls-cert", "FILE", "Use TLS on every TCP address", server.security.certificate);
  certificate->needs(
      flags.text("--tls-key", "FILE", "Its private key", server.security.private_key)
          ->needs(certificate));
  flags.list("--statsd-allow", "NET,...", "Who may send StatsD; needed beyond loopback",
             arguments.served.statsd_allowed);
}

/// Returns --nats, which all the others need.
CLI::Option* add_cluster_flags(CLI::App* command, Arguments& arguments, bool worker) {
  cluster::ClusterOptions& options = arguments.served.cluster;
  cluster::BrokerOptions& broker = options.broker;
  Flags flags(command, "Cluster");
  CLI::Option* nats = flags.list("--nats", "URL,...",
                                 worker ? "Be a worker of a cluster on these NATS servers"
                                        : "Send to a cluster on these NATS servers",
                                 broker.urls);
  flags.text("--cluster", "NAME", "Which cluster [default]", options.name)->needs(nats);
  flags
      .text("--nats-credentials", "FILE", "Holds user:password, a token, or a NATS .creds file",
            broker.credentials)
      ->needs(nats);
  flags.text("--nats-ca", "FILE", "Use TLS, trusting this certificate", broker.authority)
      ->needs(nats);
  CLI::Option* certificate =
      flags.text("--nats-cert", "FILE", "Use TLS, showing this certificate", broker.certificate)
          ->needs(nats);
  certificate->needs(
      flags.text("--nats-key", "FILE", "Its private key", broker.private_key)->needs(certificate));
  if (!worker) return nats;
  const auto count = [&](Text name, Text help, std::uint32_t most,
                         std::optional<std::uint32_t>& target) {
    flags
        .add(name, "N", help,
             [&target, most](Text text) {
               if (count_of(text) > most)
                 throw std::invalid_argument("the limit is " + std::to_string(most));
               target = count_of(text);
             })
        ->needs(nats);
  };
  count("--partitions", "Fixed by the first worker, as are the next three [16]",
        cluster::kMostPartitions, options.partitions);
  count("--replicas", "Copies of each stream [3]", 5, options.replicas);
  flags
      .add("--backlog", "SIZE", "What a partition may hold before producers wait [256MB]",
           [&options](Text text) { options.backlog = bytes_of(text); })
      ->needs(nats);
  flags
      .on("--spread", "Deal records out whatever their key, and merge the results",
          [&options] { options.spread = true; })
      ->needs(nats);
  return nats;
}

CLI::App* add_replay(CLI::App& app, Arguments& arguments, bool exact) {
  CLI::App* command = exact ? app.add_subcommand("fit", "Solve exactly, with all records in memory")
                            : app.add_subcommand("replay", "Stream files through the estimators");
  add_files(command, arguments);
  add_model_flags(command, arguments);
  Flags flags = add_input_flags(command, arguments);
  add_output_flag(flags, arguments);
  add_engine_flags(flags, arguments);
  flags.text("--save", "FILE", "Save the state at the end", arguments.save);
  if (exact) return command->callback([&arguments] { arguments.engine.exact = true; });
  add_forecasts_flag(flags, arguments);
  flags.text("--report", "FILE", "Write the dashboard's views as one HTML file", arguments.report);
  flags.text("--resume", "FILE", "Go on from a saved state", arguments.resume);
  add_pace_flags(flags, arguments);
  return command;
}

CLI::App* add_merge(CLI::App& app, Arguments& arguments) {
  CLI::App* command = app.add_subcommand("merge", "Combine saved states of one model");
  command->add_option("STATE", arguments.files, "Files written by --save")
      ->required()
      ->type_name("");
  Flags flags(command, "Options");
  flags.text("--save", "FILE", "Save the combined state", arguments.save);
  add_output_flag(flags, arguments);
  return command;
}

CLI::App* add_compare(CLI::App& app, Arguments& arguments) {
  CLI::App* command =
      app.add_subcommand("compare", "Say how the quantiles changed, at equal predictors");
  const auto add_side = [&](Text name, Text help) {
    command
        ->add_option_function<std::string>(
            name, [&arguments](Text path) { arguments.files.push_back(path); }, help)
        ->required()
        ->type_name("");
  };
  add_side("BEFORE", "A log, a --state folder, or a file written by --save");
  add_side("AFTER", "Likewise. A state or folder brings its model.");
  add_model_flags(command, arguments);
  for (const char* name :
       {"--window", "--every", "--lateness", "--half-life", "--horizon", "--expire"})
    command->get_option(name)->group("");  // Hidden; compare() says why they are refused.
  Flags flags = add_input_flags(command, arguments);
  flags.add("--fail-above", "RATIO", "Exit with status 3 if a ratio is clearly above this",
            [&arguments](Text text) {
              const double ratio = number_of(text);
              if (!(ratio > 0 && std::isfinite(ratio)))
                throw std::invalid_argument("it takes a ratio above 0, such as 1.1 for 10% more");
              arguments.fail_above = ratio;
            });
  add_output_flag(flags, arguments);
  add_engine_flags(flags, arguments);
  return command;
}

CLI::App* add_predict(CLI::App& app, Arguments& arguments) {
  CLI::App* command =
      app.add_subcommand("predict", "Say what is normal at given predictors, from a saved state");
  command->add_option("STATE", arguments.resume, "A file written by --save, or a --state folder")
      ->required()
      ->type_name("");
  add_files(command, arguments)->required(false);
  Flags flags = add_input_flags(command, arguments);
  flags.choice("--output", "[csv]", {"csv", "json"}, [&arguments](std::size_t choice) {
    arguments.output = static_cast<Output>(choice);
  });
  flags.on("--next", "Forecast the next record, in place of what is normal",
           [&arguments] { arguments.next = true; });
  flags.text("--curve", "COL", "Answer over the whole range of this predictor", arguments.curve);
  flags
      .add("--limit", "Y", "Find where along --curve each level reaches this",
           [&arguments](Text text) { arguments.limit = number_of(text); })
      ->needs("--curve");
  return command;
}

CLI::App* add_serve(CLI::App& app, Arguments& arguments) {
  CLI::App* command = app.add_subcommand("serve", "Take records and publish snapshots over TCP");
  server::ServerOptions& server = arguments.server;
  add_model_flags(command, arguments);
  Flags flags = add_input_flags(command, arguments);
  flags.address("--ingest", "Where records come in", arguments.served.ingest);
  flags.address("--snapshots", "Where snapshots go out", arguments.served.snapshots);
  flags.add("--http", "HOST:PORT", "Serve the dashboard, the HTTP API and /metrics [off]",
            [&server](Text text) { server.http = server::Address::parse(text); });
  flags.add("--statsd", "HOST:PORT", "Take StatsD timers and histograms over UDP [off]",
            [&arguments](Text text) { arguments.served.statsd = server::Address::parse(text); });
  CLI::Option* config =
      flags.text("--config", "FILE", "Several models from a TOML file, in place of all other flags",
                 arguments.config);
  command->callback([command, config] {
    if (config->count() > 0 && command->parse_order().size() > 1)
      throw std::invalid_argument("--config: put the other flags in the file");
  });
  add_server_security_flags(command, arguments);
  flags.duration("--interval", "Between snapshots [1s]", arguments.served.interval);
  CLI::Option* state =
      flags.add("--state", "DIR", "Keep a record log and checkpoints, and recover from them",
                [&arguments](Text text) { arguments.served.backend.state = text; });
  arguments.served.backend.retention = storage::kDefaultRetention;
  flags
      .add("--retain", "SIZE", "How much of the log to keep [1GB]",
           [&arguments](Text text) { arguments.served.backend.retention = bytes_of(text); })
      ->needs(state);
  flags.add("--memory", "SIZE", "Past this, new keys are rejected [a share of the machine's]",
            [&arguments](Text text) { arguments.served.backend.memory = bytes_of(text); });
  add_forecasts_flag(flags, arguments);
  flags.text("--save", "FILE", "Save the state on stopping", arguments.save);
  add_engine_flags(flags, arguments);
  CLI::Option* nats = add_cluster_flags(command, arguments, true);
  for (const char* local : {"--state", "--save", "--forecasts", "--strict"}) nats->excludes(local);
  return command;
}

CLI::App* add_demo(CLI::App& app, Arguments& arguments) {
  CLI::App* command = app.add_subcommand("demo", "Serve the dashboard of a simulated web service");
  Flags(command, "Options")
      .add("--http", "HOST:PORT", "[a free port on loopback]",
           [&arguments](Text text) { arguments.server.http = server::Address::parse(text); });
  return command;
}

CLI::App* add_send(CLI::App& app, Arguments& arguments) {
  CLI::App* command =
      app.add_subcommand("send", "Send files to a server or a cluster, exactly once");
  add_files(command, arguments);
  Flags flags = add_input_flags(command, arguments);
  add_client_security_flags(command, arguments);
  flags.address("--to", "The server's --ingest", arguments.to);
  flags.add("--retry", "TIME", "Try this long to get a lost connection back [60s]",
            [&arguments](Text text) { arguments.retry = duration_of(text); });
  add_pace_flags(flags, arguments);
  CLI::Option* nats = add_cluster_flags(command, arguments, false);
  for (const char* direct : {"--to", "--token-file", "--tls", "--tls-ca"}) nats->excludes(direct);
  flags.text("--time", "COL", "The time for --speed [the server's]", arguments.reading.time);
  return command;
}

CLI::App* add_watch(CLI::App& app, Arguments& arguments) {
  CLI::App* command = app.add_subcommand("watch", "Print a server's snapshots");
  Flags flags(command, "Options");
  add_client_security_flags(command, arguments);
  flags.address("--from", "The server's --snapshots", arguments.from);
  flags.add("--count", "N", "Stop after this many",
            [&arguments](Text text) { arguments.count = count_of(text); });
  add_output_flag(flags, arguments);
  return command;
}

}  // namespace

Arguments parse_serve_flags(std::vector<std::string> words) {
  Arguments arguments;
  arguments.engine.threads = available_cores();
  CLI::App app;
  add_serve(app, arguments);
  words.insert(words.begin(), "serve");
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument(error.what());
  }
  return arguments;
}

std::function<int()> parse_command_line(int argc, const char* const* argv) {
  const auto arguments = std::make_shared<Arguments>();
  arguments->engine.threads = available_cores();
  CLI::App app("Streaming quantiles, quantile regression and least squares.", "tauline");
  app.set_version_flag("--version",
                       "tauline " TAULINE_VERSION " (" + std::string(simd_path()) + ")");
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(26);
  const std::map<CLI::App*, void (*)(const Arguments&)> commands = {
      {add_replay(app, *arguments, false), replay},
      {add_replay(app, *arguments, true), replay},
      {add_merge(app, *arguments), merge},
      {add_compare(app, *arguments), compare},
      {add_demo(app, *arguments), demo},
      {add_predict(app, *arguments), predict},
      {add_serve(app, *arguments), serve},
      {add_send(app, *arguments), send},
      {add_watch(app, *arguments), watch}};
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() != 0) throw std::invalid_argument(error.what());
    app.exit(error);
    return [] { return 0; };
  }
  if (app.get_subcommands().empty()) {
    std::cerr << app.help();
    return [] { return 2; };
  }
  return [arguments, command = commands.at(app.get_subcommands().front())] {
    command(*arguments);
    return 0;
  };
}

}  // namespace tauline::cli
