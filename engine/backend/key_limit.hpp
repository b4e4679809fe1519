#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "tauline/engine.hpp"
#include "tauline/v1/ingest.pb.h"

// One frame can bring more new keys than the memory budget has room for. The server then gives it
// a key limit: a new key is rejected while the engine has that many. The limit is logged with the
// frame, so that a replay rejects the same records.
namespace tauline::backend {

/// 0 for none.
[[nodiscard]] std::uint64_t key_limit_of(const v1::Frame& frame);
void set_key_limit(v1::Frame& frame, std::uint64_t limit);

/// Engine::add() under a key limit.
std::vector<Outcome> add_within(std::uint64_t limit, Engine& engine,
                                std::span<const Batch* const> batches);

}  // namespace tauline::backend
