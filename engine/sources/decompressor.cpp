#include "sources/decompressor.hpp"

#define ZLIB_CONST
#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <string>

#include "tauline/error.hpp"
#include "util/text.hpp"

namespace tauline::sources {
namespace {

/// After the end of compressed data, steps over the padding that tapes, disks and shells add.
/// Returns whether more data follows. Anything else may be records, so it is not ignored.
bool skip_padding(std::string_view& input, const char* format, bool (*starts_data)(char)) {
  using namespace std::string_view_literals;
  input.remove_prefix(std::min(input.find_first_not_of("\0\r\n "sv), input.size()));
  if (input.empty() || starts_data(input[0])) return !input.empty();
  throw InputError(
      fmt::format("the {0} data is followed by bytes that are neither {0} nor padding: {1}", format,
                  in_quotes(input.substr(0, 20))));
}

bool starts_gzip(char byte) { return byte == '\x1f'; }
/// A frame, or one of the sixteen kinds that are skipped.
bool starts_zstd(char byte) { return byte == '\x28' || (byte >= '\x50' && byte <= '\x5f'); }

class Gzip : public Decompressor {
 public:
  Gzip() {
    if (inflateInit2(&stream_, 16 + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }

  std::size_t run(std::string_view& input, std::span<char> room) override {
    if (ended_ && !skip_padding(input, "gzip", starts_gzip)) return 0;
    if (ended_) inflateReset(&stream_);  // Files may be joined end to end.
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(room.data());
    stream_.avail_out = static_cast<uInt>(room.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw InputError(std::string("the gzip data is damaged: ") +
                       (stream_.msg != nullptr ? stream_.msg : zError(status)));
    }
    ended_ = status == Z_STREAM_END;
    input.remove_prefix(input.size() - stream_.avail_in);
    return room.size() - stream_.avail_out;
  }

  [[nodiscard]] bool at_boundary() const override { return ended_; }

 private:
  z_stream stream_{};
  std::unique_ptr<z_stream, decltype(&inflateEnd)> owner_{&stream_, inflateEnd};
  bool ended_ = false;
};

class Zstd : public Decompressor {
 public:
  std::size_t run(std::string_view& input, std::span<char> room) override {
    if (ended_ && !skip_padding(input, "zstd", starts_zstd)) return 0;
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{room.data(), room.size(), 0};
    const std::size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(status) != 0) {
      throw InputError(std::string("the zstd data is damaged: ") + ZSTD_getErrorName(status));
    }
    ended_ = status == 0;
    input.remove_prefix(in.pos);
    return out.pos;
  }

  [[nodiscard]] bool at_boundary() const override { return ended_; }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool ended_ = false;
};

}  // namespace

std::unique_ptr<Decompressor> Decompressor::for_start(std::string_view bytes) {
  if (bytes.starts_with("\x1f\x8b")) return std::make_unique<Gzip>();
  if (bytes.starts_with("\x28\xb5\x2f\xfd") || bytes.starts_with("\x50\x2a\x4d\x18")) {
    return std::make_unique<Zstd>();
  }
  return nullptr;
}

}  // namespace tauline::sources
