#pragma once

#include <stdexcept>

namespace tauline {

/// Input that cannot be read on, as opposed to one bad record. The text names place and cause.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace tauline
