#pragma once

#include <chrono>
#include <cstdint>
#include <list>
#include <mutex>

#include "backend/process_memory.hpp"
#include "tauline/model.hpp"

namespace tauline::backend {

/// Decides how many more keys the engines of this process may take. A key grows a hundredfold after
/// it is admitted, so each reserves memory ahead. Any thread may call it.
class MemoryBudget {
  struct Entry {
    std::uint64_t mature_key_bytes;
    std::uint64_t keys = 0;
  };

 public:
  /// One engine's part.
  class Account {
   public:
    explicit Account(const Model& model);
    Account(const Account&) = delete;
    Account(Account&&) = delete;
    Account& operator=(const Account&) = delete;
    Account& operator=(Account&&) = delete;
    ~Account();

    void set_keys(std::uint64_t keys);
    /// How many more it may take. With `shared`, only its share of the room of all accounts.
    [[nodiscard]] std::uint64_t room_for_keys(bool shared = false) const;

   private:
    std::list<Entry>::iterator entry_;
  };

  struct Status {
    std::uint64_t budget;
    std::uint64_t used;
    std::uint64_t reserved;  ///< For the keys to grow into.
    bool full;               ///< There is no room for another key.
    bool exhausted;          ///< So near a limit of the system that nothing more may grow.
  };

  static MemoryBudget& of_process();

  /// 0 is the default: half of what the system allows.
  void set_budget(std::uint64_t bytes);
  [[nodiscard]] std::uint64_t budget();
  /// The most that the system allows.
  [[nodiscard]] std::uint64_t limit() const { return limit_; }
  [[nodiscard]] Status status();
  /// Whether the system has the memory to solve a snapshot of that many keys.
  [[nodiscard]] bool fits_snapshot(std::uint64_t keys);
  /// Returns free pages to the system, and measures again.
  void release_free_memory();

 private:
  using SteadyClock = std::chrono::steady_clock;

  MemoryBudget();
  // The rest need the mutex.
  void measure();
  void trim();
  [[nodiscard]] std::uint64_t keys() const;
  [[nodiscard]] std::uint64_t reserved() const;
  [[nodiscard]] std::uint64_t room_for(const Entry& entry) const;
  [[nodiscard]] bool exhausted() const;
  /// Whether `more` bytes would take the process past that share of a limit of the system.
  [[nodiscard]] bool would_pass(double share, std::uint64_t more) const;

  MemoryUse limits_ = memory_limits();
  std::uint64_t limit_;
  std::mutex mutex_;
  std::uint64_t budget_;
  std::list<Entry> entries_;
  MemoryUse use_ = memory_use();
  std::uint64_t free_in_heap_ = 0;  // As of the last trim.
  SteadyClock::time_point measured_;
  SteadyClock::time_point next_trim_;
};

}  // namespace tauline::backend
