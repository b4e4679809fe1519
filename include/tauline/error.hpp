#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tauline {

/// Input that cannot be read on, as opposed to one bad record. The text names place and cause, for
/// people; programs decide by the code.
class InputError : public std::runtime_error {
 public:
  enum class Code : std::uint8_t {
    kInvalid,
    kMissingColumn,
    kTooLarge,      ///< Past a stated limit.
    kDamaged,       ///< Stored data fails its checks.
    kLaterVersion,  ///< Stored data comes from a later release.
  };

  explicit InputError(const std::string& text, Code code = Code::kInvalid)
      : std::runtime_error(text), code_(code) {}
  [[nodiscard]] Code code() const { return code_; }
  /// The same error, with the name of its file or stream before the text.
  [[nodiscard]] InputError in(const std::string& source) const {
    return InputError(source + ": " + what(), code_);
  }

 private:
  Code code_;
};

}  // namespace tauline
