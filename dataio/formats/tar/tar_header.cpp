#include "shardwave/dataio/formats/tar/tar_header.h"

#include "shardwave/dataio/core/parse_whole.h"
#include "shardwave/dataio/core/text.h"

namespace shardwave {
namespace {

using namespace std::string_view_literals;

std::string_view until_zero(std::string_view field) { return field.substr(0, field.find('\0')); }

/// Octal digits or, from 8 GiB on, GNU's big-endian bytes after a marker.
std::optional<std::uint64_t> parse_field(std::string_view field) {
  if (field.front() != '\x80') {
    const std::string_view digits = trimmed(until_zero(field));
    return digits.empty() ? 0 : parse_whole<std::uint64_t>(digits, 8);
  }
  std::uint64_t number = 0;
  for (const char byte : field.substr(1)) {
    if (number >> 56U != 0) return std::nullopt;
    number = (number << 8U) | static_cast<unsigned char>(byte);
  }
  return number;
}

bool matches_checksum(std::string_view block) {
  const std::string_view field = block.substr(148, 8);
  // The field itself counts as spaces. Some old writers add the bytes up as signed.
  std::uint32_t sum = 8 * ' ';
  std::uint32_t high_bytes = 0;
  for (const std::string_view part : {block.substr(0, 148), block.substr(156)}) {
    for (const char letter : part) {
      const auto byte = static_cast<unsigned char>(letter);
      sum += byte;
      high_bytes += byte >> 7U;
    }
  }
  const std::optional<std::uint64_t> stored = parse_field(field);
  return stored != 0 && (stored == sum || stored == sum - (256 * high_bytes));
}

}  // namespace

std::optional<TarHeader> parse_tar_header(std::string_view block) {
  const std::optional<std::uint64_t> size = parse_field(block.substr(124, 12));
  if (!size || !matches_checksum(block)) return std::nullopt;
  TarHeader header{.name = std::string(until_zero(block.substr(0, 100))),
                   .link = std::string(until_zero(block.substr(157, 100))),
                   .size = *size,
                   .type = block[156]};
  header.sparse_map_continues = header.type == 'S' && block[482] != 0;
  // GNU's magic differs, and its headers keep times where ustar has the start of a long name.
  const std::string_view folder =
      block.substr(257, 6) == "ustar\0"sv ? until_zero(block.substr(345, 155)) : "";
  if (!folder.empty()) header.name = std::string(folder) + '/' + header.name;
  return header;
}

bool parse_pax_records(std::string_view text, TarExtension& extension) {
  std::optional<std::string_view> sparse_name;
  // A record is "LENGTH KEY=VALUE\n", and its length counts all of it.
  while (!text.empty() && text.front() != '\0') {
    const std::size_t space = text.find(' ');
    const std::uint64_t length = parse_whole<std::uint64_t>(text.substr(0, space)).value_or(0);
    if (length > text.size() || space >= length || text[length - 1] != '\n') return false;
    const std::string_view record = text.substr(space + 1, length - space - 2);
    text.remove_prefix(length);
    const std::size_t sign = record.find('=');
    if (sign == std::string_view::npos) return false;
    const std::string_view key = record.substr(0, sign);
    const std::string_view value = record.substr(sign + 1);
    if (value.empty()) continue;
    if (key == "path") extension.name = value;
    if (key == "linkpath") extension.link = value;
    if (key == "GNU.sparse.name") sparse_name = value;
    if (key.starts_with("GNU.sparse.")) extension.sparse = true;
    if (key != "size") continue;
    extension.size = parse_whole<std::uint64_t>(value);
    if (!extension.size) return false;
  }
  if (sparse_name) extension.name = *sparse_name;
  return true;
}

}  // namespace shardwave
