#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/decode.hpp"
#include "formats/splitter.hpp"
#include "report/snapshot_printer.hpp"
#include "support/data.hpp"
#include "tauline/engine.hpp"
#include "tauline/error.hpp"

namespace tauline::test {

/// What became of some text.
struct Result {
  std::vector<Rejection> rejections;
  std::vector<v1::Snapshot> closed;
  std::vector<double> forecasts;
  std::vector<double> means;
};

/// Feeds `text` to the engine, at once or in pieces of random sizes.
inline Result feed(Engine& engine, std::string_view text, Dice* dice = nullptr,
                   const v1::Dialect& dialect = {}) {
  Result result;
  formats::Splitter splitter(column_names(engine.inputs()), dialect);
  const auto drain = [&] {
    while (const auto frame = splitter.next()) {
      const Outcome outcome = engine.add(formats::decode(*frame, engine.inputs()));
      std::ranges::copy(outcome.rejections, std::back_inserter(result.rejections));
      for (const Moment& moment : outcome.closed_windows)
        result.closed.push_back(moment.snapshot());
      // NaN would never compare equal.
      for (const double q : outcome.forecasts.quantiles)
        result.forecasts.push_back(std::isnan(q) ? -0.0 : q);
      for (const double m : outcome.forecasts.means)
        result.means.push_back(std::isnan(m) ? -0.0 : m);
    }
  };
  const auto push = [&](std::size_t first, std::size_t count) {
    splitter.push(text.substr(first, count));
    drain();
  };
  dice == nullptr ? push(0, text.size()) : in_pieces(text.size(), *dice, push);
  splitter.close();
  drain();
  return result;
}

inline v1::Snapshot snapshot_of(const Model& model, std::string_view text,
                                const EngineOptions& options = {}) {
  Engine engine(model, options);
  feed(engine, text);
  return engine.snapshot();
}

inline std::string json_of(const Engine& engine) { return report::to_json(engine.snapshot()); }

/// The series of every window that a replay would print, in order.
inline std::vector<v1::Series> windows_of(Engine& engine, std::string_view text,
                                          Dice* dice = nullptr) {
  std::vector<v1::Snapshot> snapshots = feed(engine, text, dice).closed;
  for (const Moment& moment : engine.finish()) snapshots.push_back(moment.snapshot());
  std::vector<v1::Series> windows;
  for (const v1::Snapshot& snapshot : snapshots)
    std::ranges::copy(snapshot.series(), std::back_inserter(windows));
  return windows;
}

inline std::string lines(std::string header, std::size_t count,
                         const std::function<std::string(std::size_t)>& line) {
  header += '\n';
  for (std::size_t i = 0; i < count; ++i) header += line(i) + '\n';
  return header;
}

template <class Error = InputError>
auto throws(const std::string& part) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(part));
}

/// An empty folder of the running test's own.
class Folder {
 public:
  Folder() {
    std::string pattern = std::filesystem::temp_directory_path() / "tauline-XXXXXX";
    path_ = ::mkdtemp(pattern.data());
  }
  Folder(const Folder&) = delete;
  Folder(Folder&&) = delete;
  Folder& operator=(const Folder&) = delete;
  Folder& operator=(Folder&&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tauline::test
