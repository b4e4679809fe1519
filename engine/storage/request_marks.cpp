#include "storage/request_marks.hpp"

#include <fmt/format.h>
#include <xxhash.h>

#include <bit>

namespace tauline::storage {
namespace {

// A name is a prefix, the hash of the key if there is one, the digest, and the frame's index.
constexpr std::string_view kKeyedPrefix = "\xffhttp/k";
constexpr std::string_view kUnkeyedPrefix = "\xffhttp/c";
using HashBytes = std::array<char, sizeof(XXH128_canonical_t)>;

std::string hash_bytes(std::string_view text, std::uint64_t seed) {
  XXH128_canonical_t hash{};
  XXH128_canonicalFromHash(&hash, XXH3_128bits_withSeed(text.data(), text.size(), seed));
  const auto bytes = std::bit_cast<HashBytes>(hash);
  return {bytes.data(), bytes.size()};
}

}  // namespace

void RequestMarks::restore(const v1::StateHeader& header) {
  *this = RequestMarks(capacity_);
  for (const v1::RequestMark& stored : header.requests())
    mark_for(stored.name()) = {stored.sequence(), stored.reply()};
}

void RequestMarks::store_in(v1::StateHeader& header) const {
  for (const auto& order : order_) {
    for (const auto& entry : order) {
      v1::RequestMark& stored = *header.add_requests();
      stored.set_name(entry->first);
      stored.set_sequence(entry->second.sequence);
      stored.set_reply(entry->second.reply);
    }
  }
}

std::string RequestMarks::digest(std::string_view body, std::string_view parameters) {
  return hash_bytes(body, XXH3_64bits(parameters.data(), parameters.size()));
}

void RequestMarks::name(v1::Frame& frame, std::string_view key, std::string_view digest,
                        std::size_t index) {
  frame.set_producer(
      key.empty() ? fmt::format("{}{}{}", kUnkeyedPrefix, digest, index)
                  : fmt::format("{}{}{}{}", kKeyedPrefix, hash_bytes(key, 0), digest, index));
  frame.set_sequence(1);
}

bool RequestMarks::covers(const v1::Frame& frame) {
  return frame.producer().starts_with(kKeyedPrefix) || frame.producer().starts_with(kUnkeyedPrefix);
}

bool RequestMarks::is_new(const v1::Frame& frame) const {
  // A cluster cuts a frame into parts, whose sequences rise.
  const auto found = marks_.find(frame.producer());
  return found == marks_.end() || frame.sequence() > found->second.sequence;
}

bool RequestMarks::conflicts(const v1::Frame& frame) const {
  constexpr std::size_t kKeyEnd = kKeyedPrefix.size() + sizeof(HashBytes);
  const std::string& name = frame.producer();
  if (!name.starts_with(kKeyedPrefix)) return false;
  const std::string key = name.substr(0, kKeyEnd);
  const auto found = marks_.lower_bound(key);
  return found != marks_.end() && found->first.starts_with(key) &&
         !found->first.starts_with(name.substr(0, kKeyEnd + sizeof(HashBytes)));
}

RequestMarks::Mark& RequestMarks::mark_for(const std::string& name) {
  const auto [entry, added] = marks_.try_emplace(name);
  auto& order = order_.at(name.starts_with(kKeyedPrefix) ? 1 : 0);
  if (added) order.push_back(entry);
  if (order.size() > capacity_) {
    marks_.erase(order.front());
    order.pop_front();
  }
  return entry->second;
}

void RequestMarks::note(const v1::Frame& frame) {
  mark_for(frame.producer()).sequence = frame.sequence();
}

void RequestMarks::note(const v1::Frame& frame, v1::Reply reply) {
  while (reply.rejections_size() > 1) reply.mutable_rejections()->RemoveLast();
  mark_for(frame.producer()) = {frame.sequence(), reply.SerializeAsString()};
}

v1::Reply RequestMarks::reply_to(const v1::Frame& frame) const {
  v1::Reply reply;
  if (const auto found = marks_.find(frame.producer()); found != marks_.end())
    reply.ParseFromString(found->second.reply);
  reply.set_repeated(true);
  return reply;
}

}  // namespace tauline::storage
