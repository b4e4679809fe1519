#include <utility>

#include "report/snapshot_printer.hpp"

namespace tauline::report {
namespace {

class JsonPrinter : public SnapshotPrinter {
 public:
  JsonPrinter(const v1::Snapshot& totals, TextWriter write)
      : write_(std::move(write)), rest_(to_json(totals)) {
    constexpr std::string_view kOpening = "\"series\":[";
    const std::size_t inside = rest_.find(kOpening) + kOpening.size();
    write_(std::string_view(rest_).substr(0, inside));
    rest_.erase(0, inside);
  }

  void add(const v1::Series& series) override {
    if (!std::exchange(first_, false)) write_(",");
    write_(to_json(series));
  }

  void finish() override { write_(rest_ + "\n"); }

 private:
  TextWriter write_;
  std::string rest_;
  bool first_ = true;
};

}  // namespace

std::unique_ptr<SnapshotPrinter> json_printer(const v1::Snapshot& totals, TextWriter write) {
  return std::make_unique<JsonPrinter>(totals, std::move(write));
}

}  // namespace tauline::report
