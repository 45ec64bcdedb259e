#include "shardwave/loaders/batching/slot_filler.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "shardwave/loaders/plan/partner_clip.h"

namespace shardwave {
namespace {

/// A transform may well reject nine rows in ten.
constexpr std::size_t kMostRejectedInARow = 1000;

struct Attempts {
  std::vector<BadRow> bad;
  std::set<std::uint64_t> rejected;
  Place first_rejected;
  bool has_passed_long_rows = false;

  bool may_go_on() const { return bad.size() < kMostBadInARow && rejected.size() < kMostRejectedInARow; }
  bool has_tried(std::uint64_t row) const {
    return rejected.contains(row) || std::ranges::count(bad, row, &BadRow::row) > 0;
  }

  [[noreturn]] void throw_for_want_of_substitutes() const {
    const bool is_for_length = has_passed_long_rows && may_go_on();
    if (bad.empty()) {
      throw UsageError(
          first_rejected,
          is_for_length ? "a transform rejects it, and no row that it takes is short enough for its place"
                        : fmt::format("a transform rejects it, and all {} rows that were tried in its place",
                                      rejected.size() - 1),
          fmt::format("reject fewer, or leave such rows out with {} or {}", option("where"),
                      option("min_seconds")));
    }
    const DataError& first = bad[0].fault;
    throw DataError(
        first.place(),
        is_for_length ? fmt::format("{}, and no good row is short enough to take its place", first.finding())
                      : fmt::format("{}, and all {} rows that were tried in its place are bad too",
                                    first.finding(), bad.size() - 1),
        first.remedy());
  }
};

}  // namespace

template <class Take>
bool SlotFiller::take_one_of(Sampler::Candidates candidates, const Take& take) {
  Attempts attempts;
  std::optional<std::uint64_t> taken;
  while (!taken && attempts.may_go_on()) {
    const std::optional<Pick> pick = candidates.next();
    if (!pick) break;
    if (attempts.has_tried(pick->row)) continue;
    const std::string& file = settings_.source(pick->source).dataset.source();
    const Activities::Scope decoding(at_.activities, Stage::kDecode, file, pick->row);
    const bool is_substitute = !attempts.bad.empty() || !attempts.rejected.empty();
    try {
      if (is_substitute && !naming_row(pick->row, [&] { return can_take_whole(*pick); })) {
        attempts.has_passed_long_rows = true;
      } else if (naming_row(pick->row, [&] { return take(*pick); })) {
        taken = pick->row;
      } else if (attempts.rejected.insert(pick->row); attempts.rejected.size() == 1) {
        attempts.first_rejected = {.file = file, .row = pick->row};
      }
    } catch (const DataError& fault) {
      if (settings_.options.on_bad_row == OnBadRow::kFail) throw;
      attempts.bad.push_back(
          {at_.batch.first_slot + at_.place, pick->source, pick->row, std::nullopt, fault});
    }
  }
  if (!taken && !candidates.may_be_masked()) attempts.throw_for_want_of_substitutes();
  for (BadRow& bad : attempts.bad) bad_rows_.emplace_back(std::move(bad)).substitute = taken;
  return taken.has_value();
}

std::vector<BadRow> SlotFiller::fill() {
  const Sampler& sampler = at_.planner.sampler;
  for (const Sampler::PartnerDraw& draw : sampler.partners(at_.step, slot_)) take_partner(draw);
  if (!take_one_of({sampler, at_.step, slot_}, [&](const Pick& pick) { return take_row(pick); })) mask();
  return std::move(bad_rows_);
}

void SlotFiller::learn_added_columns() {
  const Pick blank{.key = RandomKey(settings_.options.seed).with("stand-in"), .is_partner = true};
  const Planar silence{.channels = at_.planner.form.audio.channels.value_or(1)};
  const std::vector<Planar> partners(settings_.transforms.plan(blank.key).size(), silence);
  Sampler::Candidates candidates(at_.planner.sampler, at_.step, slot_, blank);
  for (std::size_t tried = 0; tried < kMostRejectedInARow && !at_.added->at(at_.place, 0); ++tried) {
    const std::optional<Pick> pick = candidates.next();
    if (!pick) break;
    try {
      CropFiller(at_, *pick, 0).fill(partners);
    } catch (const DataError&) {
      continue;  // The slot that has the row reports it.
    }
  }
  std::optional<AddedColumns::OfCrop> learnt = std::move(at_.added->at(at_.place, 0));
  mask();
  at_.added->at(at_.place, 0) = std::move(learnt);
}

/// Other ranks cannot know that a row failed to decode, so the batch cannot grow for its substitute.
bool SlotFiller::can_take_whole(const Pick& pick) const {
  if (pick.is_partner) return true;
  const bool has_transcript = !settings_.sources[pick.source].transcript.empty();
  if (!has_transcript && !at_.planner.form.follows_batch()) return true;
  for (int view = 0; view < views_; ++view) {
    const Crop crop = at_.planner.cropper.crop_of(pick.for_view(view), at_.step.bucket, at_.storage);
    if (!at_.has_room_for(crop) || (has_transcript && crop.is_cut)) return false;
  }
  return true;
}

void SlotFiller::take_partner(const Sampler::PartnerDraw& draw) {
  partners_.resize(static_cast<std::size_t>(views_));
  const std::int64_t frames =
      partner_frames(at_.planner.cropper, at_.planner.sampler, at_.step, slot_, draw.view, at_.storage);
  take_one_of(draw.candidates, [&](const Pick& pick) {
    const Array& clip = partner_memory_.emplace_back(
        PartnerClip(settings_, at_.planner.form, draw.partner, pick, frames).read(at_.storage));
    partners_[draw.view].push_back(
        {clip.values<float>().data(), static_cast<int>(clip.shape()[0]), clip.shape()[1]});
    return true;
  });
}

bool SlotFiller::take_row(const Pick& pick) {
  for (int view = 0; view < views_; ++view) {
    if (!CropFiller(at_, pick.for_view(view), view)
             .fill(partners_.empty() ? std::span<const Planar>() : partners_[view]))
      return false;
  }
  return true;
}

void SlotFiller::mask() {
  for (const auto& [name, array] : at_.batch.arrays) std::ranges::fill(at_.part_of(name), std::byte{});
  for (auto& [name, texts] : at_.batch.texts) texts[at_.place].clear();
  at_.batch["row"].values<std::int64_t>()[at_.place] = -1;
  for (int view = 0; view < views_ && at_.added != nullptr; ++view) at_.added->at(at_.place, view).reset();
}

}  // namespace shardwave
