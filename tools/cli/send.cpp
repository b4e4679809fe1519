
#include <future>

#include "backend/cluster/producer.hpp"
#include "cli/commands.hpp"
#include "cli/reading.hpp"
#include "report/rejection_log.hpp"
#include "server/sender.hpp"
#include "tauline/error.hpp"
#include "util/log.hpp"

namespace tauline::cli {
namespace {

// Records for a cluster wait to fill a message, but not through a pause in the input, nor for long.
constexpr std::chrono::milliseconds kPause(5);
constexpr std::chrono::milliseconds kLongestWait(200);

class Tally {
 public:
  [[nodiscard]] std::uint64_t records() const { return accepted_ + rejected_; }

  void add(const std::string& source, const v1::Reply& reply) {
    accepted_ += reply.accepted();
    rejected_ += reply.rejected();
    all_counted_ = all_counted_ && !reply.repeated();
    for (const v1::Rejection& rejection : reply.rejections()) rejections_.report(source, rejection);
    rejections_.skip(reply.rejected() - static_cast<std::uint64_t>(reply.rejections_size()));
  }

  void finish(std::string_view done) {
    rejections_.flush();
    if (accepted_ == 0 && all_counted_ &&
        (rejected_ > 0 || Reading::control().resumed_files == 0)) {
      throw InputError(rejected_ == 0
                           ? "the input holds no records"
                           : fmt::format("none of the {} records was accepted", rejected_));
    }
    log_line("{} {}, {} rejected{}", accepted_, done, rejected_,
             all_counted_ ? "" : ", besides those applied just before a connection was lost");
  }

 private:
  report::RejectionLog rejections_;
  std::uint64_t accepted_ = 0;
  std::uint64_t rejected_ = 0;
  bool all_counted_ = true;
};

sources::ReadOptions read_options(const Arguments& arguments, const v1::Welcome& welcome,
                                  sources::PositionLookup position_of) {
  sources::ReadOptions options = arguments.reading;
  options.position_of = std::move(position_of);
  options.columns.assign(welcome.columns().begin(), welcome.columns().end());
  options.dialect = welcome.dialect();
  options.dialect.MergeFrom(arguments.reading.dialect);
  if (options.time.empty()) options.time = welcome.time();
  return options;
}

void send_to_server(const Arguments& arguments) {
  Tally tally;
  server::Sender sender(arguments.to, security_of(arguments), arguments.retry,
                        std::bind_front(&Tally::add, &tally), &Reading::control().stop);
  Reading reading(arguments.files,
                  read_options(arguments, sender.welcome(),
                               std::bind_front(&server::Sender::position_of, &sender)),
                  arguments.anew);
  reading.each_file([&](const std::string& name, sources::Source& source) {
    while (std::optional<v1::Frame> frame = source.next()) {
      sender.send(*std::move(frame), name);
      // The next frame may be long in coming, and this one must not wait for it to be sent again.
      if (arguments.reading.follow || arguments.reading.speed > 0) sender.flush();
      reading.show_progress(tally.records());
    }
    sender.flush();
  });
  tally.finish("accepted");
}

std::optional<v1::Frame> next_or_flush(sources::Source& source, cluster::Producer& producer,
                                       cluster::SteadyClock::time_point& due) {
  if (!source.live()) return source.next();
  auto coming = std::async(std::launch::async, [&source] { return source.next(); });
  if (coming.wait_for(kPause) != std::future_status::ready || cluster::SteadyClock::now() > due) {
    try {
      producer.flush();
    } catch (...) {
      Reading::control().stop = true;  // The read may never end by itself.
      throw;
    }
    due = cluster::SteadyClock::now() + kLongestWait;
  }
  return coming.get();
}

void send_to_cluster(const Arguments& arguments) {
  cluster::ClusterOptions options = arguments.served.cluster;
  if (options.name.empty()) options.name = arguments.served.name;
  const auto found = cluster::Cluster::find(options, arguments.retry);
  cluster::Producer producer(found, arguments.retry);
  Tally tally;
  Reading reading(
      arguments.files,
      read_options(arguments, backend::welcome_to(found.model(), found.config.dialect()),
                   std::bind_front(&cluster::Producer::position_of, &producer)),
      arguments.anew);
  auto due = cluster::SteadyClock::now();
  try {
    reading.each_file([&](const std::string& name, sources::Source& source) {
      while (std::optional<v1::Frame> frame = next_or_flush(source, producer, due)) {
        frame->clear_producer();  // A record log names those of its own time.
        tally.add(name, backend::reply_to(producer.send(*frame)));
        reading.show_progress(tally.records());
      }
    });
  } catch (const InputError&) {
    producer.flush();  // As with a server, the records before the fault count.
    throw;
  }
  producer.flush();
  tally.finish("stored");
}

}  // namespace

void send(const Arguments& arguments) {
  arguments.served.cluster.broker.urls.empty() ? send_to_server(arguments)
                                               : send_to_cluster(arguments);
}

}  // namespace tauline::cli
