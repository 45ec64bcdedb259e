#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/formats/hdf5/older_format.h"

namespace shardwave {
namespace {

/// No fuzzer would find the checksums. Each read is of one block, so it is sealed on the way, unless it
/// starts with a byte that stands for damage.
class SealingSource : public ByteSource {
 public:
  explicit SealingSource(std::string_view bytes) : bytes_(bytes) {}
  const std::string& name() const override { return name_; }
  std::uint64_t size() const override { return bytes_.size(); }

  mutable std::uint64_t read_bytes = 0;

 private:
  void read_within(std::uint64_t offset, std::span<std::byte> out) const override {
    const std::span block(reinterpret_cast<char*>(out.data()), out.size());
    read_bytes += bytes_.copy(block.data(), block.size(), offset);
    if (block.size() > 4 && block[0] != '!') OlderFormat::seal(block);
  }

  std::string name_ = "a.h5";
  std::string_view bytes_;
};

/// Reads as libhdf5 might: object headers, and then the blocks of their indexes, wherever those start.
void read_everywhere(std::string_view file) {
  const SealingSource source(file);
  OlderFormat format(source);
  const std::uint64_t base = std::min(file.find("\x89HDF"), file.size());
  const auto show = [&](std::uint64_t offset, std::string bytes) {
    source.read_bytes = 0;
    format.translate(base, offset, std::as_writable_bytes(std::span(bytes)));
    // A header and the blocks may each fill the file. Each message of the header may lead to 72 more bytes.
    if (source.read_bytes > 16 * file.size()) __builtin_trap();
  };
  for (std::size_t at = file.find('O'); at != std::string_view::npos; at = file.find('O', at + 1)) {
    if (file.substr(at, 4) == "OHDR") show(at, std::string(file.substr(at, 34)));
    if (file.substr(at, 4) == "OCHK") show(at, source.read_text(at, 256));
  }
  for (std::size_t at = 0; at < file.size(); ++at) show(at, "12345678");
}

}  // namespace
}  // namespace shardwave

// The input is a file of HDF5 2.0. older_format_seeds.py writes some.
// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    shardwave::read_everywhere({reinterpret_cast<const char*>(data), size});
  } catch (const shardwave::DataError&) {
    return 0;
  }
  return 0;
}
