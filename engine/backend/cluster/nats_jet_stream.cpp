// NatsBroker: streams and key-value buckets.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "backend/cluster/nats_broker.hpp"
#include "util/unique_name.hpp"

namespace tauline::cluster {
namespace {

constexpr std::chrono::nanoseconds kConsumerInactivity = std::chrono::seconds(10);

// A bucket is a stream. Using it as one gives reads from the leader, and tells a failed comparison
// from a lost connection; the library's key-value calls do neither.
std::string stream_of(const std::string& bucket) { return "KV_" + bucket; }
std::string subject_of(const std::string& bucket, const std::string& key) {
  return "$KV." + bucket + "." + key;
}

/// Empty if an expectation failed.
std::optional<std::uint64_t> publish_to_stream(jsCtx* jet_stream, const std::string& subject,
                                               std::string_view data, jsPubOptions options) {
  NatsHandle<jsPubAck, jsPubAck_Destroy> acknowledgement;
  jsErrCode code{};
  const void* const bytes = data.data();
  const natsStatus status = js_Publish(acknowledgement.out(), jet_stream, subject.c_str(), bytes,
                                       static_cast<int>(data.size()), &options, &code);
  if (code == JSStreamWrongLastSequenceErr) return std::nullopt;
  check_nats(status, "store in " + subject, code);
  return acknowledgement->Sequence;
}

using StreamInfo = NatsHandle<jsStreamInfo, jsStreamInfo_Destroy>;

/// Returns false if there is no such stream. `info` lists the subjects that match `filter`, if any.
bool read_stream_info(jsCtx* jet_stream, const std::string& stream, const char* filter,
                      StreamInfo& info) {
  jsOptions options{};
  options.Stream.Info.SubjectsFilter = filter;
  jsErrCode code{};
  const natsStatus status =
      js_GetStreamInfo(info.out(), jet_stream, stream.c_str(), &options, &code);
  if (code == JSStreamNotFoundErr) return false;
  check_nats(status, "look up the stream " + stream, code);
  // Any replica may answer while there is no leader, however far behind it is.
  const jsClusterInfo* const cluster = info->Cluster;
  if (cluster != nullptr && cluster->ReplicasLen > 0 &&
      (cluster->Leader == nullptr || *cluster->Leader == 0)) {
    throw BrokerError("NATS: the stream " + stream + " has no leader");
  }
  return true;
}

/// Does nothing if the message is gone already.
void delete_message(jsCtx* jet_stream, const std::string& stream, std::uint64_t sequence) {
  jsErrCode code{};
  const natsStatus status = js_DeleteMsg(jet_stream, stream.c_str(), sequence, nullptr, &code);
  if (code == JSSequenceNotFoundErr || code == JSStreamMsgDeleteFailed) return;
  check_nats(status, "delete from " + stream, code);
}

/// One by one, as a replica of NATS 2.9.10 that was killed replays a purge without its filter
/// (nats-server issue 4196).
void delete_messages_before(jsCtx* jet_stream, const std::string& stream, std::uint64_t before,
                            const std::string& subject) {
  for (std::uint64_t sequence = 1; sequence < before; ++sequence) {
    NatsMessage message;
    jsDirectGetMsgOptions wanted{.Sequence = sequence, .NextBySubject = subject.c_str()};
    const natsStatus status =
        js_DirectGetMsg(message.out(), jet_stream, stream.c_str(), nullptr, &wanted);
    if (status == NATS_NOT_FOUND) return;
    check_nats(status, "read " + stream);
    sequence = std::max(sequence, natsMsg_GetSequence(message.get()));
    if (sequence < before) delete_message(jet_stream, stream, sequence);
  }
}

class NatsConsumer : public Consumer {
 public:
  NatsConsumer(Broker& broker, const std::string& stream, const std::string& name)
      : broker_(&broker),
        subject_(fmt::format("$JS.API.CONSUMER.MSG.NEXT.{}.{}", stream, name)),
        inbox_("_INBOX." + name),
        subscription_(broker.subscribe(inbox_)) {}

  void request(std::uint64_t messages, std::size_t bytes, milliseconds expiry) override {
    broker_->publish(subject_,
                     fmt::format(R"({{"batch":{},"max_bytes":{},"expires":{}}})", messages, bytes,
                                 std::chrono::nanoseconds(expiry).count()),
                     inbox_);
  }

  std::optional<Message> next(milliseconds timeout) override {
    return subscription_->next(timeout);
  }

 private:
  Broker* broker_;
  std::string subject_;
  std::string inbox_;
  std::unique_ptr<Subscription> subscription_;
};

}  // namespace

void NatsBroker::add_stream(const std::string& name, const std::string& subject,
                            std::uint64_t max_bytes, std::uint32_t replicas) {
  const char* subjects = subject.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = name.c_str();
  config.Subjects = &subjects;
  config.SubjectsLen = 1;
  config.MaxBytes = max_bytes == 0 ? -1 : static_cast<std::int64_t>(max_bytes);
  config.Discard = js_DiscardNew;
  config.Replicas = replicas;
  config.AllowDirect = true;
  jsErrCode code{};
  const natsStatus status = js_AddStream(nullptr, jet_stream_.get(), &config, nullptr, &code);
  if (code != JSStreamNameExistErr) check_nats(status, "create the stream " + name, code);
}

std::optional<StreamState> NatsBroker::state_of(const std::string& stream) {
  StreamInfo info;
  if (!read_stream_info(jet_stream_.get(), stream, nullptr, info)) return std::nullopt;
  return StreamState{info->Created, info->State.FirstSeq, info->State.LastSeq};
}

std::uint64_t NatsBroker::append(const std::string& subject, std::string_view data) {
  return publish_to_stream(jet_stream_.get(), subject, data, {}).value_or(0);
}

Message NatsBroker::fetch(const std::string& stream, std::uint64_t sequence) {
  const auto message = std::make_shared<NatsMessage>();
  jsDirectGetMsgOptions wanted{.Sequence = sequence};
  check_nats(js_DirectGetMsg(message->out(), jet_stream_.get(), stream.c_str(), nullptr, &wanted),
             "read message " + std::to_string(sequence) + " of " + stream);
  return to_message(message);
}

std::optional<std::int64_t> NatsBroker::stored_at(const std::string& stream,
                                                  std::uint64_t sequence) {
  NatsMessage message;
  jsErrCode code{};
  const natsStatus status =
      js_GetMsg(message.out(), jet_stream_.get(), stream.c_str(), sequence, nullptr, &code);
  if (code == JSNoMessageFoundErr) return std::nullopt;
  check_nats(status, "read " + stream, code);
  return natsMsg_GetTime(message.get());
}

void NatsBroker::purge(const std::string& stream, std::uint64_t before,
                       const std::string& subject) {
  if (before <= 1) return;  // The server would take that for no limit.
  if (!subject.empty()) return delete_messages_before(jet_stream_.get(), stream, before, subject);
  // A replica may also replay a purge without its limit, and so lose unread records.
  if (StreamInfo info;
      read_stream_info(jet_stream_.get(), stream, nullptr, info) && info->Config->Replicas > 1) {
    for (std::uint64_t sequence = std::max<std::uint64_t>(info->State.FirstSeq, 1);
         sequence < before; ++sequence)
      delete_message(jet_stream_.get(), stream, sequence);
    return;
  }
  jsOptions options{};
  options.Stream.Purge.Sequence = before;
  check_nats(js_PurgeStream(jet_stream_.get(), stream.c_str(), &options, nullptr),
             "purge " + stream);
}

std::unique_ptr<Consumer> NatsBroker::consume(const std::string& stream, std::uint64_t first) {
  const std::string name = unique_name();
  jsConsumerConfig config;
  jsConsumerConfig_Init(&config);
  config.Name = name.c_str();
  config.DeliverPolicy = js_DeliverByStartSequence;
  config.OptStartSeq = first;
  config.AckPolicy = js_AckNone;
  config.InactiveThreshold = kConsumerInactivity.count();
  config.Replicas = 1;
  config.MemoryStorage = true;
  check_nats(js_AddConsumer(nullptr, jet_stream_.get(), stream.c_str(), &config, nullptr, nullptr),
             "read " + stream);
  return std::make_unique<NatsConsumer>(*this, stream, name);
}

void NatsBroker::add_bucket(const std::string& name, std::uint32_t replicas) {
  if (state_of(stream_of(name))) return;
  kvConfig config;
  kvConfig_Init(&config);
  config.Bucket = name.c_str();
  config.Replicas = static_cast<int>(replicas);
  NatsHandle<kvStore, kvStore_Destroy> bucket;
  check_nats(js_CreateKeyValue(bucket.out(), jet_stream_.get(), &config),
             "create the bucket " + name);
}

std::optional<KeyEntry> NatsBroker::get(const std::string& bucket, const std::string& key) {
  const auto message = std::make_shared<NatsMessage>();
  jsErrCode code{};
  const natsStatus status =
      js_GetLastMsg(message->out(), jet_stream_.get(), stream_of(bucket).c_str(),
                    subject_of(bucket, key).c_str(), nullptr, &code);
  if (code == JSNoMessageFoundErr || code == JSStreamNotFoundErr) return std::nullopt;
  check_nats(status, "read the bucket " + bucket, code);
  return KeyEntry{std::string(to_message(message).data), natsMsg_GetSequence(message->get())};
}

std::optional<std::uint64_t> NatsBroker::compare_and_swap(const std::string& bucket,
                                                          const std::string& key,
                                                          std::string_view value,
                                                          std::uint64_t revision) {
  return publish_to_stream(jet_stream_.get(), subject_of(bucket, key), value,
                           {.ExpectLastSubjectSeq = revision, .ExpectNoMessage = revision == 0});
}

void NatsBroker::put(const std::string& bucket, const std::string& key, std::string_view value) {
  store(subject_of(bucket, key), value);
}

std::vector<std::string> NatsBroker::keys(const std::string& bucket, const std::string& prefix) {
  StreamInfo info;
  if (!read_stream_info(jet_stream_.get(), stream_of(bucket),
                        subject_of(bucket, prefix + "*").c_str(), info))
    throw BrokerError("NATS: the bucket " + bucket + " is gone");
  std::vector<std::string> keys;
  if (const jsStreamStateSubjects* subjects = info->State.Subjects) {
    for (const auto& entry : std::span(subjects->List, static_cast<std::size_t>(subjects->Count)))
      keys.push_back(std::string(entry.Subject).substr(subject_of(bucket, "").size()));
  }
  return keys;
}

void NatsBroker::remove(const std::string& bucket, const std::string& /*key*/,
                        std::uint64_t revision) {
  // A bucket keeps one message for each key, and its sequence is the revision.
  delete_message(jet_stream_.get(), stream_of(bucket), revision);
}

}  // namespace tauline::cluster
