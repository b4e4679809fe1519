#include "model/reporter.hpp"

#include <chrono>

#include "model/parallel.hpp"
#include "model/report.hpp"

namespace tauline::model {

Report Reporter::report(Capture capture) {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<const View*> views = sorted_views(capture);
  Report result{report_totals(capture), {}};
  result.series.resize(views.size());
  std::vector<Version> versions(views.size());
  parallel_for(views.size(), capture.options.threads, [&](std::size_t i) {
    View& view = capture.views[static_cast<std::size_t>(views[i] - capture.views.data())];
    std::uint64_t records = view.sleeper ? view.sleeper->count() : 0;
    for (const Pane& pane : view.contents.panes) records += pane.summary->count();
    versions[i] = {view.identity->serial, view.contents.window, records,
                   view.identity->design.columns(*capture.layout), view.closed};
    const auto found = solved_.find(versions[i]);
    result.series[i] = found != solved_.end()
                           ? found->second
                           : std::make_shared<const v1::Series>(model::report(capture, view));
    view.contents.panes.clear();
    view.sleeper.reset();
  });
  solved_.clear();
  solved_.reserve(views.size());
  for (std::size_t i = 0; i < views.size(); ++i) solved_.emplace(versions[i], result.series[i]);
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace tauline::model
