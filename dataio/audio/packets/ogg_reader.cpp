#include "shardwave/dataio/audio/packets/ogg_reader.h"

#include <fmt/core.h>
#include <ogg/ogg.h>

#include <utility>

#include "shardwave/dataio/audio/headers/fields.h"
#include "shardwave/dataio/audio/headers/tags.h"
#include "shardwave/dataio/audio/samples/faults.h"
#include "shardwave/dataio/core/limits.h"

namespace shardwave {
namespace {

constexpr std::string_view kCapture("OggS\0", 5);
constexpr std::size_t kFixedHeaderBytes = 27;
constexpr std::uint64_t kContinued = 1;
constexpr std::uint64_t kFirstPage = 2;
constexpr std::uint64_t kLastPage = 4;
constexpr char kFullSegment = '\xFF';

bool has_flag(std::string_view page, std::uint64_t flag) {
  return (big_endian_field(page, 5, 1) & flag) != 0;
}
std::size_t header_bytes(std::string_view page) { return kFixedHeaderBytes + big_endian_field(page, 26, 1); }

std::size_t sum_of(std::string_view lacing) {
  std::size_t sum = 0;
  for (const char segment : lacing) sum += static_cast<unsigned char>(segment);
  return sum;
}

bool checksum_is_right(std::string& bytes) {
  const std::uint64_t stated = little_endian_field(bytes, 22, 4);
  auto* const data = reinterpret_cast<unsigned char*>(bytes.data());
  const auto header = static_cast<long>(header_bytes(bytes));
  ogg_page page{data, header, data + header, std::ssize(bytes) - header};
  ogg_page_checksum_set(&page);
  return stated == little_endian_field(bytes, 22, 4);
}

}  // namespace

std::string OggReader::blemish() const {
  std::string noted = stray_bytes_blemish(stray_bytes_, "pages");
  if (is_cut_) note_blemish(noted, "it ends inside its last page, of which only the whole packets are read");
  return noted;
}

/// Moves to the next page, if there is one.
bool OggReader::skip_stray_bytes() {
  constexpr std::uint64_t kSearchBytes = 4096;
  for (std::uint64_t at = offset_; at + kCapture.size() <= source_.size();) {
    const std::string_view bytes = window_.from(at, kSearchBytes);
    const std::size_t found = bytes.find(kCapture);
    if (found == std::string_view::npos) {
      at += bytes.size() - kCapture.size() + 1;
      continue;
    }
    // The pages' numbers show a loss within a stream, but not that of its first or last page.
    const std::string_view head = window_.view(at + found, kFixedHeaderBytes);
    const bool starts_link = has_flag(head, kFirstPage);
    if (starts_link ? past_first_pages_ && !ended_ : !serials_.contains(little_endian_field(head, 14, 4)))
      throw_damaged_audio(source_, fmt::format("its Ogg pages break off at byte {}", offset_));
    stray_bytes_ += at + found - offset_;
    offset_ = at + found;
    may_jump_ = false;
    return true;
  }
  // Tags may follow a stream that has ended.
  if (!ended_) throw_damaged_audio(source_, fmt::format("its Ogg pages end early, at byte {}", offset_));
  return false;
}

/// Of page_, in which the file ends. False if there are none.
bool OggReader::keep_whole_packets(std::size_t stated_bytes) {
  constexpr std::size_t kFlagsEnd = 6;
  const bool is_last = page_.size() < kFlagsEnd || has_flag(page_, kLastPage);
  const bool is_ours = page_.size() < kFixedHeaderBytes || little_endian_field(page_, 14, 4) == serial_;
  // In a short file, the last page is most of the audio.
  const bool lacks_little = 4 * (stated_bytes - page_.size()) <= audio_bytes_ + stated_bytes;
  if (has_flag(page_, kFirstPage) || !(ended_ || (serial_ && is_last && is_ours && lacks_little)))
    throw_truncated_audio(source_, fmt::format("it ends inside the Ogg page at byte {}", offset_));
  is_cut_ = true;
  return !ended_ && page_.size() > header_bytes(page_);
}

bool OggReader::load_page() {
  const std::string_view start = window_.view(offset_, kCapture.size());
  if (start.empty() || is_cut_ || (!kCapture.starts_with(start) && !skip_stray_bytes())) return false;
  const std::string_view head = window_.view(offset_, kFixedHeaderBytes + 255);
  std::size_t size = header_bytes(head);
  if (size <= head.size()) size += sum_of(head.substr(kFixedHeaderBytes, size - kFixedHeaderBytes));
  page_ = window_.view(offset_, size);
  if (page_.size() < size && !keep_whole_packets(size)) return false;
  if (!is_cut_ && !checksum_is_right(page_)) {
    throw_damaged_audio(source_, fmt::format("the Ogg page at byte {} fails its checksum", offset_));
  }
  if (little_endian_field(page_, 6, 8) != 0) audio_bytes_ += size;
  offset_ += page_.size();
  return true;
}

void OggReader::check_sequence() {
  const std::uint64_t sequence = little_endian_field(page_, 18, 4);
  const bool continued = has_flag(page_, kContinued);
  const bool follows = sequence == sequence_ + 1 && continued == (dropping_packet_ || !packet_.bytes.empty());
  if (!follows && !has_flag(page_, kFirstPage)) {
    if (!may_jump_ || !packet_.bytes.empty()) {
      throw_damaged_audio(source_,
                          fmt::format("Ogg pages are missing before byte {}", offset_ - page_.size()));
    }
    dropping_packet_ = continued;
  }
  may_jump_ = false;
  sequence_ = sequence;
}

bool OggReader::next_page_of_stream() {
  while (load_page()) {
    const bool is_first = has_flag(page_, kFirstPage);
    const std::uint64_t serial = little_endian_field(page_, 14, 4);
    if (is_first && past_first_pages_) {
      next_link_ = offset_ - page_.size();
      return false;
    }
    past_first_pages_ = !is_first;
    if (is_first) serials_.insert(serial);
    if (!serial_ && !is_first) return false;
    if (!serial_ && wanted_(std::string_view(page_).substr(header_bytes(page_)))) serial_ = serial;
    if (serial != serial_) continue;
    check_sequence();
    ended_ = has_flag(page_, kLastPage);
    unread_body_ = header_bytes(page_);
    unread_lacing_ = std::string_view(page_).substr(kFixedHeaderBytes, unread_body_ - kFixedHeaderBytes);
    return true;
  }
  if (!packet_.bytes.empty() && !is_cut_) throw_truncated_audio(source_, "it ends inside an Ogg packet");
  return false;
}

const OggPacket* OggReader::next() {
  packet_.bytes.clear();
  packet_.pieces.clear();
  while (!unread_lacing_.empty() || next_page_of_stream()) {
    if (unread_lacing_.empty()) continue;
    const std::size_t last = unread_lacing_.find_first_not_of(kFullSegment);
    const bool completes = last != std::string_view::npos;
    const std::string_view lacing = completes ? unread_lacing_.substr(0, last + 1) : unread_lacing_;
    const std::size_t size = sum_of(lacing);
    if (unread_body_ + size > page_.size()) break;  // The file ends inside it.
    if (!dropping_packet_) {
      packet_.pieces.push_back({offset_ - page_.size() + unread_body_, size});
      packet_.bytes.append(page_, unread_body_, size);
    }
    if (packet_.bytes.size() > kMaxAudioPacketBytes) throw_damaged_audio(source_, "an Ogg packet has no end");
    unread_lacing_.remove_prefix(lacing.size());
    unread_body_ += size;
    if (!completes || std::exchange(dropping_packet_, false)) continue;

    const bool ends_page = unread_lacing_.find_first_not_of(kFullSegment) == std::string_view::npos;
    const auto granule = static_cast<std::int64_t>(little_endian_field(page_, 6, 8));
    packet_.granule = ends_page && granule >= 0 ? std::optional(granule) : std::nullopt;
    packet_.ends_stream = ends_page && ended_;
    return &packet_;
  }
  return nullptr;
}

std::string check_ogg_pages(const ByteSource& source) {
  const std::uint64_t offset = after_leading_tags(source);
  if (source.read_text(offset, 4) != "OggS") return {};
  OggReader pages(source, offset, [](std::string_view) { return true; });
  while (pages.next() != nullptr) {
  }
  return pages.blemish();
}

}  // namespace shardwave
