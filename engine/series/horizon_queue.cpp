#include "series/horizon_queue.hpp"

#include <algorithm>

namespace tauline {

void HorizonQueue::add(Record record) {
  // The share recovers slowly, so that it follows the rate of records.
  if (waiting().size() < kCapacity / 2) share_ = std::min(1.0, share_ * 1.01);
  record.priority = random_.uniform();
  if (record.priority > share_) return;
  if (first_ >= kCapacity / 8 || waiting().size() >= kCapacity) {
    records_.erase(records_.begin(), records_.begin() + static_cast<std::ptrdiff_t>(first_));
    first_ = 0;
  }
  while (records_.size() - first_ >= kCapacity) {
    share_ *= 0.9;
    std::erase_if(records_, [this](const Record& each) { return each.priority > share_; });
  }
  const auto place =
      std::ranges::upper_bound(records_.begin() + static_cast<std::ptrdiff_t>(first_),
                               records_.end(), record.time, {}, &Record::time);
  records_.insert(place, std::move(record));
}

bool HorizonQueue::release(std::int64_t time, std::int64_t horizon,
                           const std::function<void(const Record&)>& take) {
  const std::int64_t newest = time - horizon;
  if (released_until_ > newest) {
    const std::int64_t most = horizon / 4;
    if (released_until_ - most <= newest)
      lateness_ = std::min(lateness_ + (2 * (released_until_ - newest)), most);
    return false;
  }
  for (; first_ < records_.size() && records_[first_].time <= newest - lateness_; ++first_) {
    take(records_[first_]);
    released_until_ = std::max(released_until_, records_[first_].time);
    records_[first_] = {};
    lateness_ -= (lateness_ + 4095) / 4096;
  }
  return true;
}

void HorizonQueue::widen() {
  for (Record& record : std::span(records_).subspan(first_)) record.x.push_back(0);
}

}  // namespace tauline
