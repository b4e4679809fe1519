// The broker's streams and key-value buckets.
#include <span>

#include "backend/cluster/nats.hpp"

namespace tauline::cluster {
namespace {

constexpr std::int64_t kConsumerLife = 10'000'000'000;

// A bucket is a stream. Using it as one gives reads from the leader, and tells a lost swap from a
// lost connection; this library's own calls do neither.
std::string stream_of(const std::string& bucket) { return "KV_" + bucket; }
std::string subject_of(const std::string& bucket, const std::string& key) {
  return "$KV." + bucket + "." + key;
}

/// Empty if an expectation failed.
std::optional<std::uint64_t> append(jsCtx* jet_stream, const std::string& subject,
                                    std::string_view data, jsPubOptions options) {
  Owned<jsPubAck, jsPubAck_Destroy> acknowledgement;
  jsErrCode code{};
  const void* const bytes = data.data();
  const natsStatus status = js_Publish(acknowledgement.out(), jet_stream, subject.c_str(), bytes,
                                       static_cast<int>(data.size()), &options, &code);
  if (code == JSStreamWrongLastSequenceErr) return std::nullopt;
  check(status, "store in " + subject, code);
  return acknowledgement->Sequence;
}

}  // namespace

void Broker::add_stream(const std::string& name, const std::string& subject, std::uint64_t most,
                        std::uint32_t replicas) const {
  const char* subjects = subject.c_str();
  jsStreamConfig config;
  jsStreamConfig_Init(&config);
  config.Name = name.c_str();
  config.Subjects = &subjects;
  config.SubjectsLen = 1;
  config.MaxBytes = most == 0 ? -1 : static_cast<std::int64_t>(most);
  config.Discard = js_DiscardNew;
  config.Replicas = replicas;
  config.AllowDirect = true;
  jsErrCode code{};
  const natsStatus status =
      js_AddStream(nullptr, handles_->jet_stream.get(), &config, nullptr, &code);
  if (code != JSStreamNameExistErr) check(status, "make the stream " + name, code);
}

std::optional<StreamState> Broker::state_of(const std::string& stream,
                                            const std::string& filter) const {
  jsOptions options{};
  options.Stream.Info.SubjectsFilter = filter.empty() ? nullptr : filter.c_str();
  Owned<jsStreamInfo, jsStreamInfo_Destroy> info;
  jsErrCode code{};
  const natsStatus status =
      js_GetStreamInfo(info.out(), handles_->jet_stream.get(), stream.c_str(), &options, &code);
  if (code == JSStreamNotFoundErr) return std::nullopt;
  check(status, "check_stream up the stream " + stream, code);
  // Any replica may answer while there is no leader, however far behind it is.
  const jsClusterInfo* const cluster = info->Cluster;
  if (cluster != nullptr && cluster->ReplicasLen > 0 &&
      (cluster->Leader == nullptr || *cluster->Leader == 0)) {
    throw BrokerError("NATS: the stream " + stream + " has no leader");
  }
  StreamState state{info->Created, info->State.FirstSeq, info->State.LastSeq, {}};
  if (const jsStreamStateSubjects* subjects = info->State.Subjects) {
    for (const auto& entry : std::span(subjects->List, static_cast<std::size_t>(subjects->Count)))
      state.subjects.emplace_back(entry.Subject);
  }
  return state;
}

std::uint64_t Broker::store(const std::string& subject, std::string_view data,
                            const std::string& id) const {
  return append(handles_->jet_stream.get(), subject, data,
                {.MsgId = id.empty() ? nullptr : id.c_str()})
      .value_or(0);
}

Message Broker::fetch(const std::string& stream, std::uint64_t sequence) const {
  const auto message = std::make_shared<OwnedMessage>();
  jsDirectGetMsgOptions wanted{.Sequence = sequence};
  check(
      js_DirectGetMsg(message->out(), handles_->jet_stream.get(), stream.c_str(), nullptr, &wanted),
      "read message " + std::to_string(sequence) + " of " + stream);
  return message_of(message);
}

bool Broker::holds(const std::string& stream, std::uint64_t sequence) const {
  OwnedMessage message;
  jsErrCode code{};
  const natsStatus status = js_GetMsg(message.out(), handles_->jet_stream.get(), stream.c_str(),
                                      sequence, nullptr, &code);
  if (code == JSNoMessageFoundErr) return false;
  check(status, "read " + stream, code);
  return true;
}

void Broker::purge(const std::string& stream, std::uint64_t before,
                   const std::string& subject) const {
  if (before <= 1) return;  // The server would take that for no limit.
  jsOptions options{};
  options.Stream.Purge = {subject.empty() ? nullptr : subject.c_str(), before, 0};
  check(js_PurgeStream(handles_->jet_stream.get(), stream.c_str(), &options, nullptr),
        "purge " + stream);
}

void Broker::add_consumer(const std::string& stream, const std::string& name,
                          std::uint64_t first) const {
  jsConsumerConfig config;
  jsConsumerConfig_Init(&config);
  config.Name = name.c_str();
  config.DeliverPolicy = js_DeliverByStartSequence;
  config.OptStartSeq = first;
  config.AckPolicy = js_AckNone;
  config.InactiveThreshold = kConsumerLife;
  config.Replicas = 1;
  config.MemoryStorage = true;
  check(js_AddConsumer(nullptr, handles_->jet_stream.get(), stream.c_str(), &config, nullptr,
                       nullptr),
        "read " + stream);
}

void Broker::add_bucket(const std::string& name, std::uint32_t replicas) const {
  if (state_of(stream_of(name))) return;
  kvConfig config;
  kvConfig_Init(&config);
  config.Bucket = name.c_str();
  config.Replicas = static_cast<int>(replicas);
  Owned<kvStore, kvStore_Destroy> bucket;
  check(js_CreateKeyValue(bucket.out(), handles_->jet_stream.get(), &config),
        "make the bucket " + name);
}

std::optional<KeyEntry> Broker::get(const std::string& bucket, const std::string& key) const {
  const auto message = std::make_shared<OwnedMessage>();
  jsErrCode code{};
  const natsStatus status =
      js_GetLastMsg(message->out(), handles_->jet_stream.get(), stream_of(bucket).c_str(),
                    subject_of(bucket, key).c_str(), nullptr, &code);
  if (code == JSNoMessageFoundErr || code == JSStreamNotFoundErr) return std::nullopt;
  check(status, "read the bucket " + bucket, code);
  return KeyEntry{std::string(message_of(message).data), natsMsg_GetSequence(message->get())};
}

std::optional<std::uint64_t> Broker::swap(const std::string& bucket, const std::string& key,
                                          std::string_view value, std::uint64_t revision) const {
  return append(handles_->jet_stream.get(), subject_of(bucket, key), value,
                {.ExpectLastSubjectSeq = revision, .ExpectNoMessage = revision == 0});
}

void Broker::put(const std::string& bucket, const std::string& key, std::string_view value) const {
  store(subject_of(bucket, key), value);
}

std::vector<std::string> Broker::keys(const std::string& bucket, const std::string& prefix) const {
  std::optional<StreamState> state = state_of(stream_of(bucket), subject_of(bucket, prefix + "*"));
  if (!state) throw BrokerError("NATS: the bucket " + bucket + " is gone");
  for (std::string& subject : state->subjects) subject.erase(0, subject_of(bucket, "").size());
  return std::move(state->subjects);
}

void Broker::forget(const std::string& bucket, const std::string& key,
                    std::uint64_t revision) const {
  purge(stream_of(bucket), revision + 1, subject_of(bucket, key));
}

}  // namespace tauline::cluster
