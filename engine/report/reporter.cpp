#include "report/reporter.hpp"

#include <chrono>

#include "report/snapshot.hpp"
#include "util/parallel.hpp"

namespace tauline::report {

Report Reporter::report(EngineView engine) {
  const auto start = std::chrono::steady_clock::now();
  const std::vector<const SeriesView*> views = sorted_views(engine);
  Report result{totals_of(engine), {}};
  result.series.resize(views.size());
  std::vector<Version> versions(views.size());
  parallel_for(views.size(), engine.options.threads, [&](std::size_t i) {
    SeriesView& view = engine.views[static_cast<std::size_t>(views[i] - engine.views.data())];
    std::uint64_t records = view.deferred ? view.deferred->count() : 0;
    for (const Pane& pane : view.contents.panes) records += pane.summary->count();
    versions[i] = {view.identity->serial, view.contents.window, records,
                   view.identity->design.columns(*engine.layout), view.closed};
    const auto found = solved_.find(versions[i]);
    result.series[i] = found != solved_.end()
                           ? found->second
                           : std::make_shared<const v1::Series>(solve(engine, view));
    view.contents.panes.clear();
    view.deferred.reset();
  });
  for (const Version& version : versions) result.reused += solved_.count(version);
  solved_.clear();
  solved_.reserve(views.size());
  for (std::size_t i = 0; i < views.size(); ++i) solved_.emplace(versions[i], result.series[i]);
  result.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return result;
}

}  // namespace tauline::report
