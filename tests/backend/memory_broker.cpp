#include "backend/memory_broker.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tauline::cluster {
namespace {

Message message_with(std::string_view data) {
  const auto copy = std::make_shared<const std::string>(data);
  return {copy, *copy, {}, {}};
}

void lose_acknowledgement_if(std::optional<MemoryBroker::Fault> fault) {
  if (fault == MemoryBroker::Fault::kLostAcknowledgement)
    throw BrokerError("the acknowledgement was lost");
}

}  // namespace

class MemoryBroker::MemorySubscription : public Subscription {
 public:
  MemorySubscription(MemoryBroker& broker, const std::string& subject) : broker_(&broker) {
    const std::scoped_lock lock(broker.mutex_);
    broker.subscribers_.emplace(subject, queue_);
  }

  std::optional<Message> next(milliseconds timeout) override {
    std::unique_lock lock(broker_->mutex_);
    if (!broker_->changed_.wait_for(lock, timeout, [this] { return !queue_->empty(); }))
      return std::nullopt;
    Message message = std::move(queue_->front());
    queue_->pop_front();
    return message;
  }

 private:
  MemoryBroker* broker_;
  std::shared_ptr<std::deque<Message>> queue_ = std::make_shared<std::deque<Message>>();
};

class MemoryBroker::MemoryConsumer : public Consumer {
 public:
  MemoryConsumer(MemoryBroker& broker, std::string stream, std::uint64_t first)
      : broker_(&broker), stream_(std::move(stream)), next_(first), made_(broker.tick()) {}

  void request(std::uint64_t /*messages*/, std::size_t /*bytes*/,
               milliseconds /*expiry*/) override {}

  /// A request expires as soon as one short wait is in vain.
  std::optional<Message> next(milliseconds /*timeout*/) override {
    std::unique_lock lock(broker_->mutex_);
    const auto has_message = [this] {
      const Stream& stream = broker_->stream_named(stream_);
      if (made_ < stream.consumers_since) throw BrokerError("the consumer is gone");
      return stream.messages.lower_bound(next_) != stream.messages.end();
    };
    if (!broker_->changed_.wait_for(lock, milliseconds(5), has_message)) return Message();
    const Stream& stream = broker_->stream_named(stream_);
    const auto& [sequence, stored] = *stream.messages.lower_bound(next_);
    next_ = sequence + 1;
    Message message = message_with(stored.data);
    message.metadata = {sequence, ++delivered_, stream.last - sequence, stored.time};
    return message;
  }

 private:
  MemoryBroker* broker_;
  std::string stream_;
  std::uint64_t next_;
  std::int64_t made_;
  std::uint64_t delivered_ = 0;
};

void MemoryBroker::inject(Operation operation, const std::string& target, Fault fault, int count) {
  const std::scoped_lock lock(mutex_);
  injections_.emplace_back(operation, target, fault, count);
}

int MemoryBroker::clear_faults() {
  const std::scoped_lock lock(mutex_);
  int left = 0;
  for (const Injection& injection : std::exchange(injections_, {})) left += injection.count;
  return left;
}

int MemoryBroker::refusals() const {
  const std::scoped_lock lock(mutex_);
  return refusals_;
}

std::optional<MemoryBroker::Fault> MemoryBroker::take_fault(Operation operation,
                                                            const std::string& target) {
  for (Injection& injection : injections_) {
    if (injection.count == 0 || injection.operation != operation ||
        !target.contains(injection.target))
      continue;
    --injection.count;
    if (injection.fault == Fault::kLostRequest) throw BrokerError("the request was lost");
    return injection.fault;
  }
  return std::nullopt;
}

MemoryBroker::Stream& MemoryBroker::stream_named(const std::string& name) {
  const auto found = streams_.find(name);
  if (found == streams_.end()) throw BrokerError("there is no stream " + name);
  return found->second;
}

// Events are ten seconds apart, well beyond the precision of stored_at().
std::int64_t MemoryBroker::tick() { return time_ += 10'000'000'000; }

void MemoryBroker::delete_stream(const std::string& stream) {
  const std::scoped_lock lock(mutex_);
  streams_.erase(stream);
}

void MemoryBroker::change_creation_time(const std::string& stream) {
  const std::scoped_lock lock(mutex_);
  Stream& found = stream_named(stream);
  found.created = found.consumers_since = tick();
}

void MemoryBroker::roll_back(const std::string& stream, std::uint64_t last) {
  const std::scoped_lock lock(mutex_);
  Stream& found = stream_named(stream);
  found.messages.erase(found.messages.upper_bound(last), found.messages.end());
  found.last = last;
  found.consumers_since = tick();
}

std::vector<std::string> MemoryBroker::messages(const std::string& stream) const {
  const std::scoped_lock lock(mutex_);
  return streams_.at(stream).messages | std::views::values | std::views::transform(&Stored::data) |
         std::ranges::to<std::vector>();
}

void MemoryBroker::publish(const std::string& subject, std::string_view data,
                           const std::string& reply) {
  Message message = message_with(data);
  message.reply = reply;
  const std::scoped_lock lock(mutex_);
  for (const auto& [wanted, subscriber] : subscribers_) {
    if (const auto queue = subscriber.lock(); queue && wanted == subject) queue->push_back(message);
  }
  changed_.notify_all();
}

std::unique_ptr<Subscription> MemoryBroker::subscribe(const std::string& subject) {
  return std::make_unique<MemorySubscription>(*this, subject);
}

void MemoryBroker::add_stream(const std::string& name, const std::string& subject,
                              std::uint64_t max_bytes, std::uint32_t /*replicas*/) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t now = tick();
  streams_.try_emplace(name, Stream{subject, max_bytes, now, now, 0, {}});
}

std::optional<StreamState> MemoryBroker::state_of(const std::string& stream) {
  const std::scoped_lock lock(mutex_);
  if (!streams_.contains(stream)) return std::nullopt;
  const Stream& found = stream_named(stream);
  if (!found.messages.empty())
    return StreamState{found.created, found.messages.begin()->first, found.last};
  return StreamState{found.created, found.last == 0 ? 0 : found.last + 1, found.last};
}

std::uint64_t MemoryBroker::append(const std::string& subject, std::string_view data) {
  if (data.size() > max_payload() + 64) throw std::length_error("the message is too large");
  const std::scoped_lock lock(mutex_);
  const std::optional<Fault> fault = take_fault(Operation::kAppend, subject);
  if (fault == Fault::kSequenceZero) return 0;
  for (Stream& stream : std::views::values(streams_)) {
    const std::string_view prefix(stream.subject.data(), stream.subject.size() - 1);
    if (stream.subject.ends_with('*') ? !subject.starts_with(prefix) : subject != stream.subject)
      continue;
    std::size_t bytes = data.size();
    for (const Stored& stored : std::views::values(stream.messages)) bytes += stored.data.size();
    if (stream.max_bytes != 0 && bytes > stream.max_bytes) {
      ++refusals_;
      throw BrokerError("the stream is full", BrokerError::Cause::kFull);
    }
    stream.messages[++stream.last] = {subject, std::string(data), tick()};
    changed_.notify_all();
    lose_acknowledgement_if(fault);
    return stream.last;
  }
  throw BrokerError("no stream has the subject " + subject);
}

Message MemoryBroker::fetch(const std::string& stream, std::uint64_t sequence) {
  const std::scoped_lock lock(mutex_);
  const auto& stored = stream_named(stream).messages;
  if (!stored.contains(sequence)) throw BrokerError("there is no such message");
  return message_with(stored.at(sequence).data);
}

std::optional<std::int64_t> MemoryBroker::stored_at(const std::string& stream,
                                                    std::uint64_t sequence) {
  const std::scoped_lock lock(mutex_);
  const auto& stored = stream_named(stream).messages;
  return stored.contains(sequence) ? std::optional(stored.at(sequence).time) : std::nullopt;
}

void MemoryBroker::purge(const std::string& stream, std::uint64_t before,
                         const std::string& subject) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Fault> fault = take_fault(Operation::kPurge, stream);
  std::erase_if(stream_named(stream).messages, [&](const auto& entry) {
    return entry.first < before && (subject.empty() || entry.second.subject == subject);
  });
  lose_acknowledgement_if(fault);
}

std::unique_ptr<Consumer> MemoryBroker::consume(const std::string& stream, std::uint64_t first) {
  const std::scoped_lock lock(mutex_);
  return std::make_unique<MemoryConsumer>(*this, stream, first);
}

std::optional<KeyEntry> MemoryBroker::get(const std::string& bucket, const std::string& key) {
  const std::scoped_lock lock(mutex_);
  const auto& entries = buckets_[bucket];
  return entries.contains(key) ? std::optional(entries.at(key)) : std::nullopt;
}

void MemoryBroker::put(const std::string& bucket, const std::string& key, std::string_view value) {
  const std::scoped_lock lock(mutex_);
  buckets_[bucket][key] = {std::string(value), ++revision_};
}

std::optional<std::uint64_t> MemoryBroker::compare_and_swap(const std::string& bucket,
                                                            const std::string& key,
                                                            std::string_view value,
                                                            std::uint64_t revision) {
  const std::scoped_lock lock(mutex_);
  const std::optional<Fault> fault = take_fault(Operation::kCompareAndSwap, key);
  auto& entries = buckets_[bucket];
  const bool matches = revision == (entries.contains(key) ? entries.at(key).revision : 0);
  if (matches) entries[key] = {std::string(value), ++revision_};
  lose_acknowledgement_if(fault);
  return matches ? std::optional(revision_) : std::nullopt;
}

std::vector<std::string> MemoryBroker::keys(const std::string& bucket, const std::string& prefix) {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> found;
  for (const std::string& key : std::views::keys(buckets_[bucket])) {
    if (key.starts_with(prefix)) found.push_back(key);
  }
  return found;
}

void MemoryBroker::remove(const std::string& bucket, const std::string& key,
                          std::uint64_t revision) {
  const std::scoped_lock lock(mutex_);
  auto& entries = buckets_[bucket];
  if (entries.contains(key) && entries.at(key).revision <= revision) entries.erase(key);
}

}  // namespace tauline::cluster
