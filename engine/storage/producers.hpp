#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "sources/file_positions.hpp"
#include "tauline/v1/ingest.pb.h"
#include "tauline/v1/state.pb.h"

namespace tauline::storage {

/// The last frame applied from each producer, and the position in each file, so that what is sent
/// again is not counted twice.
class Producers {
 public:
  static constexpr std::size_t kMostRemembered = 65536;

  Producers() = default;
  explicit Producers(const v1::StateHeader& header);
  void store_in(v1::StateHeader& header) const;

  /// Throws InputError if the frame's producer or sequence is out of bounds.
  static void check_name(const v1::Frame& frame);
  /// Throws InputError if earlier frames of this producer are missing, unless they may be.
  [[nodiscard]] bool is_new(const v1::Frame& frame, bool may_skip = false) const;
  void note(const v1::Frame& frame);
  [[nodiscard]] const sources::FilePositions& files() const { return files_; }

 private:
  struct Mark {
    std::uint64_t sequence;
    std::uint64_t heard;
  };

  std::map<std::string, Mark> marks_;
  std::uint64_t heard_ = 0;
  sources::FilePositions files_;
};

}  // namespace tauline::storage
