#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

namespace tauline::sources {

class Decompressor {
 public:
  /// For gzip or zstd, told by the first four bytes; null for anything else.
  [[nodiscard]] static std::unique_ptr<Decompressor> for_start(std::string_view bytes);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor(Decompressor&&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  Decompressor& operator=(Decompressor&&) = delete;
  virtual ~Decompressor() = default;

  /// Takes bytes off `input`, and returns how many it wrote to `room`. Throws InputError.
  virtual std::size_t run(std::string_view& input, std::span<char> room) = 0;
  /// Whether the input may end here.
  [[nodiscard]] virtual bool at_boundary() const = 0;
};

}  // namespace tauline::sources
