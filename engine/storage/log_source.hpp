#pragma once

#include "sources/source.hpp"

namespace tauline::storage {

/// The frames of a state folder's record log. Throws InputError if it has none.
[[nodiscard]] std::unique_ptr<sources::Source> open_log(const std::string& folder,
                                                        sources::Control& control);

}  // namespace tauline::storage
