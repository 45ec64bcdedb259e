#include "shardwave/loaders/rows/sampler.h"

#include <fmt/core.h>

#include <cmath>

namespace shardwave {
namespace {

constexpr std::uint64_t kRandomAttempts = 64;

std::uint64_t seed_of(const LoaderSettings& settings) {
  const std::uint64_t seed = settings.options.seed;
  return settings.node.count > 1 ? RandomKey(seed).with("node").with(settings.node.index).bits() : seed;
}

std::vector<std::vector<RowSet>> rows_in_buckets(const LoaderSettings& settings,
                                                 std::span<const Bucket> buckets) {
  if (const Bucket smallest = std::ranges::min(buckets, {}, &Bucket::size);
      smallest.size < settings.ranks.world_size) {
    throw UsageError(
        {},
        fmt::format("batches of rows up to {:g} s have {}, which leaves some of the {} ranks no row",
                    seconds_in(smallest.longest), smallest.size, settings.ranks.world_size),
        fmt::format("start with a {} of the most ranks that the run will have", option("batch_multiple")));
  }
  std::vector<std::vector<RowSet>> rows;
  rows.reserve(settings.sources.size());
  for (const OpenSource& source : settings.sources) rows.push_back(source.kept.in_buckets(buckets));
  return rows;
}

std::vector<BalancedRows> balanced_rows(const LoaderSettings& settings,
                                        const std::vector<std::vector<RowSet>>& rows) {
  std::vector<BalancedRows> all;
  for (std::size_t i = 0; settings.balance && i < rows.size(); ++i)
    all.emplace_back(settings.sources[i].dataset, rows[i], settings.sources[i].kept.hash(), *settings.balance,
                     settings.options);
  return all;
}

}  // namespace

BucketRules bucket_rules(const LoaderOptions& options) {
  return {.budget_s = options.global_batch_seconds.value_or(0),
          .multiple = options.batch_multiple.value_or(1),
          .padding = options.bucket_padding,
          .slowest_speed = options.speeds.empty() ? 1 : std::min(1.0, std::ranges::min(options.speeds)),
          .longest_crop_s = options.seconds.value_or(HUGE_VAL),
          .keeps_all_rows = options.evaluate};
}

OrderChoices fresh_choices(const LoaderSettings& settings) {
  if (const auto size = settings.options.global_batch_size) return {.buckets = {{.size = *size}}};
  std::vector<DurationHistogram> histograms;
  histograms.reserve(settings.sources.size());
  for (const OpenSource& source : settings.sources) histograms.push_back(source.kept.histogram());
  return {.buckets = choose_buckets(histograms, bucket_rules(settings.options))};
}

Sampler::Sampler(const LoaderSettings& settings, OrderChoices choices, Changes changes,
                 Schedule::Earlier earlier)
    : settings_(settings),
      choices_(std::move(choices)),
      changes_(std::move(changes)),
      seed_(seed_of(settings)),
      rows_(rows_in_buckets(settings, choices_.buckets)),
      balanced_(balanced_rows(settings, rows_)),
      schedule_(decide_streams(), changes_, earlier) {}

std::pair<std::size_t, std::uint64_t> Sampler::row_at(const Schedule::Draw& draw, std::size_t bucket,
                                                      std::uint64_t position) const {
  std::size_t source = draw.is_joined ? 0 : draw.source;
  while (position >= rows_[source][bucket].size()) position -= rows_[source++][bucket].size();
  return {source, rows_[source][bucket][position]};
}

std::uint64_t Sampler::positions_of(std::size_t source, std::size_t bucket) const {
  if (settings_.balance) return balanced_[source].positions(bucket);
  if (!settings_.options.by_duration) return rows_[source][bucket].size();
  const double seconds = seconds_in(settings_.sources[source].kept.total_duration());
  return static_cast<std::uint64_t>(
      std::clamp(std::round(seconds / settings_.options.seconds.value_or(1)), 1.0, 1e18));
}

ScheduleSettings Sampler::decide_streams() {
  const LoaderOptions& options = settings_.options;
  ScheduleSettings schedule{.shuffle = options.shuffle,
                            .replacement = options.replacement,
                            .evaluate = options.evaluate,
                            .is_share = settings_.node.count > 1,
                            .epoch_steps = options.epoch_steps,
                            .has_exact_shares = settings_.balance.has_value()};
  choices_.blocking.resize(rows_.size());
  for (std::size_t source = 0; source < rows_.size(); ++source) {
    const OpenSource& opened = settings_.sources[source];
    std::vector<OrderChoices::Blocking>& blocking = choices_.blocking[source];
    std::vector<OrderSettings>& streams = schedule.streams.emplace_back();
    for (std::size_t bucket = 0; bucket < choices_.buckets.size(); ++bucket) {
      const std::uint64_t positions = positions_of(source, bucket);
      const auto slots = static_cast<std::uint64_t>(choices_.buckets[bucket].size / settings_.node.count);
      // A block spans as many bytes as without a filter, and so holds fewer rows.
      OrderSettings& order = streams.emplace_back(
          order_settings_for(seed_, std::max<std::uint64_t>(1, positions), opened.stored_bytes, slots));
      // Over staged shares the state is the same on all nodes, and a local disk has no need of blocks.
      // With `balance`, a block could be one rare row many times.
      if (blocking.size() == bucket)
        blocking.push_back(
            {schedule.is_share || settings_.balance ? 1 : order.block_rows, order.window_blocks});
      order.rows = positions;
      order.block_rows = blocking[bucket].block_rows;
      order.window_blocks = blocking[bucket].window_blocks;
      order.crops_per_row = static_cast<std::uint64_t>(options.crops_per_row);
      if (schedule.is_share && positions > opened.dataset.share().value_or(NodeShare{}).fewest_rows)
        order.surplus_rows = 1;
    }
  }
  return schedule;
}

void Sampler::check_step(std::int64_t step) const {
  if (step < 0 || step > kLastStep)
    throw UsageError({}, fmt::format("there is no step {}", step), "steps count from 0");
  if (const std::int64_t first = changes_.last_data_change().step; step < first) {
    throw UsageError({},
                     fmt::format("step {} was made from other data than those from step {} on", step, first),
                     fmt::format("open that data, with a state or checkpoint from before step {}", first));
  }
}

Sampler::Step Sampler::step(std::int64_t number) const {
  const std::size_t bucket = schedule_.bucket_at(number);
  const std::int64_t size = choices_.buckets[bucket].size;
  const int ranks = settings_.ranks.world_size / settings_.node.count;
  return {.number = number,
          .bucket_index = bucket,
          .bucket = choices_.buckets[bucket],
          .slots = slots_of({settings_.ranks.rank % ranks, ranks}, size / settings_.node.count),
          .slots_of_earlier_nodes = settings_.node.index * (size / settings_.node.count)};
}

std::vector<Sampler::PartnerDraw> Sampler::partners(const Step& step, std::uint64_t slot) const {
  const std::optional<Pick> own =
      settings_.transforms.has_more_than_augmentations() ? pick(step, slot) : std::nullopt;
  std::vector<PartnerDraw> all;
  for (int view = 0; own && view < settings_.options.views.value_or(1); ++view) {
    for (const Partner& partner : settings_.transforms.plan(own->for_view(view).key)) {
      const Pick blank{.source = partner.source.value_or(own->source),
                       .key = partner.key.with("partner"),
                       .is_partner = true};
      all.push_back(
          {partner,
           view,
           {*this, step, slot, blank, blank.source == own->source ? std::optional(own->row) : std::nullopt}});
    }
  }
  return all;
}

std::uint64_t Sampler::last_resort(std::size_t source, std::size_t bucket, std::uint64_t number,
                                   RandomKey key) const {
  for (std::size_t i = 0;; ++i) {
    const RowSet& rows = rows_[source][i <= bucket ? bucket - i : i];
    if (number < rows.size()) return rows[(key.below(rows.size()) + number) % rows.size()];
    number -= rows.size();
  }
}

Sampler::Candidates::Candidates(const Sampler& sampler, const Step& step, std::uint64_t slot,
                                std::optional<Pick> partner, std::optional<std::uint64_t> for_row)
    : sampler_(sampler),
      step_(step),
      slot_(slot),
      draw_(partner ? Schedule::Draw{.source = partner->source} : sampler.schedule_.draw(step.number, slot)),
      blank_(partner.value_or(Pick{.key = crop_key(sampler.seed_, step.number, slot)})),
      for_row_(for_row) {}

std::optional<Pick> Sampler::Candidates::next() {
  if (!draw_) return std::nullopt;
  const std::uint64_t rows = sampler_.settings_.source(draw_->source).kept.rows().size();
  while (attempt_ <= (may_be_masked() ? 0 : kRandomAttempts + rows)) {
    Pick pick = pick_for(*draw_, attempt_++);
    if (sampler_.changes_.excludes(pick.source, pick.row, step_.number) || (pick.row == for_row_ && rows > 1))
      continue;
    has_picked_ = true;
    return pick;
  }
  if (has_picked_ || may_be_masked()) return std::nullopt;
  throw UsageError({},
                   fmt::format("all rows that could {} slot {} of step {} are excluded",
                               blank_.is_partner ? "be a partner for" : "take", slot_, step_.number),
                   blank_.is_partner ? "exclude fewer" : "exclude fewer, or give their source a weight of 0");
}

Pick Sampler::Candidates::pick_for(const Schedule::Draw& draw, std::uint64_t attempt) const {
  const LoaderSettings& settings = sampler_.settings_;
  const KeptRows& kept = settings.source(draw.source).kept;
  Pick pick = blank_;
  pick.source = draw.source;
  if (pick.is_partner) {
    // After the random attempts it goes through all rows.
    const std::uint64_t random = std::min(attempt, kRandomAttempts);
    const std::uint64_t rows = kept.rows().size();
    pick.row = kept.rows()[(pick.key.with("row").with(random).below(rows) + attempt - random) % rows];
    return pick;
  }
  if (attempt > kRandomAttempts) {
    pick.row = sampler_.last_resort(draw.source, step_.bucket_index, attempt - kRandomAttempts - 1,
                                    pick.key.with("rest"));
    return pick;
  }
  // A substitute comes from the same source, also where the stream joins several.
  const std::uint64_t position =
      attempt == 0
          ? draw.position
          : (draw.stream->substitute(draw.turn, draw.lane, attempt) - draw.first_position) % draw.positions;
  if (settings.options.by_duration) {
    // Each position stands for an equal stretch of all the rows' time.
    const Ticks total = kept.total_duration();
    const __uint128_t scaled =
        (static_cast<__uint128_t>(position) * total) + pick.key.with("time").below(total);
    std::tie(pick.row, pick.place_in_row) = kept.row_at(static_cast<Ticks>(scaled / draw.positions));
    return pick;
  }
  const std::size_t bucket = step_.bucket_index;
  pick.row = sampler_.rows_of(
      draw.source, bucket)[settings.balance ? sampler_.balanced_[draw.source].place_at(
                                                  bucket, position, pick.key.with("balance").with(attempt))
                                            : position];
  if (settings.options.evaluate)
    pick.key = RandomKey(settings.options.seed).with("evaluation").with(pick.row);
  return pick;
}

}  // namespace shardwave
