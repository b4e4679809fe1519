#include <utility>

#include "formats/snapshot_printer.hpp"

namespace tauline::formats {
namespace {

class JsonPrinter : public SnapshotPrinter {
 public:
  JsonPrinter(const v1::Snapshot& totals, Sink sink)
      : sink_(std::move(sink)), rest_(to_json(totals)) {
    constexpr std::string_view kOpening = "\"series\":[";
    const std::size_t inside = rest_.find(kOpening) + kOpening.size();
    sink_(std::string_view(rest_).substr(0, inside));
    rest_.erase(0, inside);
  }

  void add(const v1::Series& series) override {
    if (!std::exchange(first_, false)) sink_(",");
    sink_(to_json(series));
  }

  void finish() override { sink_(rest_ + "\n"); }

 private:
  Sink sink_;
  std::string rest_;
  bool first_ = true;
};

}  // namespace

std::unique_ptr<SnapshotPrinter> json_printer(const v1::Snapshot& totals, Sink sink) {
  return std::make_unique<JsonPrinter>(totals, std::move(sink));
}

}  // namespace tauline::formats
