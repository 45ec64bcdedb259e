#include "shardwave/dataio/metas/noted_values.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "shardwave/dataio/core/text.h"

namespace shardwave {

FieldNotes::FieldNotes(std::string field, NoteAs as, std::size_t rows)
    : field_(std::move(field)),
      as_(as),
      numbers_(as == NoteAs::kNumber ? rows : 0, kNoNumber),
      extents_(as == NoteAs::kText ? rows : 0) {}

void FieldNotes::set_text(std::size_t row, std::string_view text) {
  if (as_ == NoteAs::kNumber) {
    const std::optional<double> number = parse_number(text);
    numbers_[row] = number && std::isfinite(*number) ? *number : kOddNumber;
    return;
  }
  // The limit on a row's length keeps a run's text far below 4 GiB.
  extents_[row] = {static_cast<std::uint32_t>(text_.size()), static_cast<std::uint32_t>(text.size())};
  text_ += text;
}

void NotedValues::start(const std::filesystem::path& spill_folder) {
  rows_ = 0;
  runs_.clear();
  store_ = SectionWriter(spill_folder);
}

void NotedValues::add_run(std::uint64_t rows, const std::vector<FieldNotes>& fields) {
  for (const FieldNotes& notes : fields) {
    const std::uint64_t values = store_.size();
    store_.append(notes.as_ == NoteAs::kNumber ? std::as_bytes(std::span(notes.numbers_))
                                               : std::as_bytes(std::span(notes.extents_)));
    runs_[notes.field_].push_back({rows_, rows_ + rows, values, store_.add_text(notes.text_)});
  }
  rows_ += rows;
}

std::span<const NotedValues::Run> NotedValues::runs_within(const std::string& field, std::uint64_t first,
                                                           std::uint64_t end) const {
  const auto found = runs_.find(field);
  if (found == runs_.end()) return {};
  return {std::ranges::upper_bound(found->second, first, {}, &Run::end_row),
          std::ranges::lower_bound(found->second, end, {}, &Run::first_row)};
}

template <class Value>
std::span<Value> NotedValues::read(const Run& run, std::uint64_t first, std::vector<Value>& values) const {
  const std::uint64_t from = std::max(first, run.first_row);
  const std::uint64_t to = std::min(first + values.size(), run.end_row);
  const std::span<Value> part = std::span(values).subspan(from - first, to - from);
  store_.read(run.values + ((from - run.first_row) * sizeof(Value)), std::as_writable_bytes(part));
  return part;
}

std::vector<double> NotedValues::numbers(const std::string& field, std::uint64_t first,
                                         std::uint64_t count) const {
  const bool is_noted = first + count <= rows_ && what_(field) == NoteAs::kNumber;
  std::vector<double> numbers(count, is_noted ? kNoNumber : kOddNumber);
  if (!is_noted) return numbers;
  for (const Run& run : runs_within(field, first, first + count)) read(run, first, numbers);
  return numbers;
}

std::vector<std::string_view> NotedValues::texts(const std::string& field, std::uint64_t first,
                                                 std::uint64_t count, std::string& buffer) const {
  std::vector<std::string_view> texts(count);
  if (what_(field) != NoteAs::kText) return texts;
  const std::span<const Run> runs = runs_within(field, first, first + count);
  std::size_t bytes = 0;
  for (const Run& run : runs) bytes += run.text.size;
  buffer.resize(bytes);
  std::vector<FieldNotes::Extent> extents(count);
  std::span<char> rest = buffer;
  for (const Run& run : runs) {
    store_.read(run.text.offset, std::as_writable_bytes(rest.first(run.text.size)));
    std::size_t at = std::max(first, run.first_row) - first;
    for (const FieldNotes::Extent extent : read(run, first, extents))
      texts[at++] = {rest.data() + extent.offset, extent.size};
    rest = rest.subspan(run.text.size);
  }
  return texts;
}

}  // namespace shardwave
