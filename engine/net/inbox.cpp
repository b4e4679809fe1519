#include "net/inbox.hpp"

#include <algorithm>

#include "formats/decode.hpp"
#include "formats/limits.hpp"
#include "model/parallel.hpp"

namespace tauline::net {
namespace {

constexpr std::size_t kBytesWorthAThread = 16U << 10U;

/// Does nothing if another thread has come first.
void decode(Inbox::Letter& letter, std::span<const Input> inputs) {
  if (letter.claimed.test_and_set()) return;
  try {
    letter.batch = formats::decode(letter.delivery.frame, inputs);
  } catch (const std::exception& error) {
    letter.error = error.what();
  }
  letter.decoded.test_and_set();
  letter.decoded.notify_all();
}

}  // namespace

std::uint64_t Inbox::push(Station::Delivery delivery) {
  const auto letter = std::make_shared<Letter>();
  letter->bytes = delivery.frame.ByteSizeLong();
  letter->delivery = std::move(delivery);
  if (threads_ == 1 || letter->bytes < kBytesWorthAThread) {
    decode(*letter, *inputs_);
  } else {
    model::run_in_background([letter, inputs = inputs_] { decode(*letter, *inputs); });
  }
  const std::scoped_lock lock(mutex_);
  bytes_ += letter->bytes;
  letters_.push_back(letter);
  return pushed_++;
}

std::shared_ptr<Inbox::Letter> Inbox::pop() {
  const std::scoped_lock lock(mutex_);
  if (letters_.empty()) return nullptr;
  std::shared_ptr<Letter> letter = std::move(letters_.front());
  letters_.pop_front();
  bytes_ -= letter->bytes;
  return letter;
}

std::shared_ptr<Inbox::Letter> Inbox::first_unclaimed() {
  const std::scoped_lock lock(mutex_);
  const auto found =
      std::ranges::find_if(letters_, [](const auto& letter) { return !letter->claimed.test(); });
  return found == letters_.end() ? nullptr : *found;
}

std::vector<std::shared_ptr<Inbox::Letter>> Inbox::take(std::uint64_t number, std::size_t values) {
  if (number < taken_) return {};
  std::vector<std::shared_ptr<Letter>> taken;
  std::size_t gathered = 0;
  std::size_t bytes = 0;
  while (taken.empty() || (gathered < values && bytes < formats::kMostGatheredBytes)) {
    const std::shared_ptr<Letter> letter = pop();
    if (!letter) break;
    for (auto next = letter; next && !letter->decoded.test(); next = first_unclaimed())
      decode(*next, *inputs_);
    letter->decoded.wait(false);
    gathered += letter->batch.values();
    bytes += letter->bytes;
    taken.push_back(letter);
    ++taken_;
  }
  if (gathered > 0)
    wanted_bytes_ = std::min(values * bytes / gathered, formats::kMostGatheredBytes);
  return taken;
}

}  // namespace tauline::net
