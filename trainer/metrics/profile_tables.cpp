#include "shardwave/trainer/metrics/profile_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "shardwave/dataio/core/byte_size.h"
#include "shardwave/dataio/core/error.h"
#include "shardwave/dataio/core/json.h"
#include "shardwave/dataio/io/file_system.h"

namespace shardwave {
namespace {

/// An operator, a kernel or a named range, or, without a name, an allocation or its release.
struct Event {
  std::string name;
  std::string thread;
  double start_us = 0;
  double length_us = 0;
  std::int64_t bytes = 0;
  std::uint64_t address = 0;
  bool is_on_gpu = false;
  /// A kernel has that of the innermost operator that launched it.
  std::int64_t operator_id = 0;
};

struct Cost {
  std::int64_t calls = 0;
  double own_us = 0;
  double total_us = 0;
  std::int64_t allocated_bytes = 0;
};

struct Allocation {
  std::string maker;
  std::int64_t bytes = 0;
};

using Blocks = std::map<std::uint64_t, Allocation>;

/// In order of time, each range before those inside it.
std::vector<Event> read_events(const std::filesystem::path& trace) {
  std::vector<Event> events;
  // Each is dropped once it is noted, since a trace can be larger than the model.
  const auto note = [&events](int depth, Json::parse_event_t kind, Json& object) {
    if (depth != 2 || kind != Json::parse_event_t::object_end || !object.contains("ph")) return true;
    const std::string category = object.value("cat", "");
    Event event{.thread = to_text(object.value("tid", Json())), .start_us = object.value("ts", 0.0)};
    event.is_on_gpu = category == "kernel" || category == "gpu_memcpy" || category == "gpu_memset";
    if (event.is_on_gpu || category == "cpu_op" || category == "user_annotation") {
      event.name = object.at("name");
      event.length_us = object.value("dur", 0.0);
      event.operator_id = object.value(Json::json_pointer("/args/External id"), std::int64_t{0});
      events.push_back(std::move(event));
    } else if (object.value("name", "") == "[memory]") {
      event.bytes = object.at("args").at("Bytes");
      event.address = object.at("args").at("Addr");
      event.is_on_gpu = object.at("args").value("Device Type", 0) != 0;
      events.push_back(std::move(event));
    }
    return false;
  };
  std::ifstream text(trace);
  if (Json::parse(text, note, /*allow_exceptions=*/false).is_discarded())
    throw IoError({.file = trace}, "the profiler wrote no whole trace",
                  "check the free space, and that LibTorch was built with Kineto");
  std::ranges::sort(events, {},
                    [](const Event& event) { return std::tuple(event.start_us, -event.length_us); });
  return events;
}

Json snapshot_of(const Blocks& blocks) {
  std::map<std::string, std::pair<std::int64_t, std::int64_t>> by_maker;
  std::int64_t total = 0;
  for (const auto& [address, block] : blocks) {
    by_maker[block.maker].first += block.bytes;
    ++by_maker[block.maker].second;
    total += block.bytes;
  }
  std::vector<Json> makers;
  makers.reserve(by_maker.size());
  for (const auto& [maker, held] : by_maker)
    makers.push_back({{"made_in", maker}, {"bytes", held.first}, {"blocks", held.second}});
  std::ranges::sort(makers, std::greater(),
                    [](const Json& maker) { return maker["bytes"].get<std::int64_t>(); });
  return {{"bytes", total}, {"held", makers}};
}

class Analysis {
 public:
  /// With `kernels`, an operator's time is that of those which it launched.
  explicit Analysis(const std::vector<Event>& events, const std::vector<Event>& kernels = {}) {
    std::map<std::int64_t, double> launched_us;
    for (const Event& kernel : kernels) launched_us[kernel.operator_id] += kernel.length_us;
    for (const Event& event : events) {
      std::vector<const Event*>& open = open_[event.thread];
      while (!open.empty() && open.back()->start_us + open.back()->length_us <= event.start_us)
        open.pop_back();
      if (event.name.empty()) {
        note_memory(event, open);
        continue;
      }
      Cost& cost = costs_[event.name];
      ++cost.calls;
      if (kernels.empty()) {
        cost.own_us += event.length_us;
        cost.total_us += event.length_us;
        if (!open.empty()) costs_[open.back()->name].own_us -= event.length_us;
      } else if (const auto launched = launched_us.extract(event.operator_id)) {
        cost.own_us += launched.mapped();
        cost.total_us += launched.mapped();
        for (const Event* outer : open) costs_[outer->name].total_us += launched.mapped();
      }
      open.push_back(&event);
    }
  }

  bool has_memory() const { return !changes_.empty(); }

  template <class Measure>
  std::string table(std::int64_t rows, Measure measure) const {
    std::vector<std::pair<std::string, Cost>> costs(costs_.begin(), costs_.end());
    std::ranges::sort(costs, std::greater(), [&](const auto& row) { return row.second.*measure; });
    costs.resize(std::min(costs.size(), static_cast<std::size_t>(rows)));
    std::string text = fmt::format("{:>10} {:>10} {:>8} {:>12}  {}\n", "own ms", "total ms", "calls",
                                   "allocated", "operator");
    for (const auto& [name, cost] : costs) {
      text += fmt::format("{:>10.3f} {:>10.3f} {:>8} {:>12}  {}\n", cost.own_us / 1000, cost.total_us / 1000,
                          cost.calls, human_bytes(static_cast<std::uint64_t>(cost.allocated_bytes)), name);
    }
    return text;
  }

  Json snapshots() const {
    Blocks blocks;
    Json peak = snapshot_of(blocks);
    for (std::size_t i = 0; i < changes_.size(); ++i) {
      const auto& [address, change] = changes_[i];
      blocks.erase(address);
      if (change.bytes > 0) blocks[address] = change;
      if (i + 1 == changes_at_peak_) peak = snapshot_of(blocks);
    }
    return {{"format", "shardwave-memory-snapshots"},
            {"version", 1},
            {"peak", peak},
            {"end", snapshot_of(blocks)}};
  }

 private:
  void note_memory(const Event& event, const std::vector<const Event*>& open) {
    // Nearly all blocks come from aten::empty and its kin, which tell nothing.
    const auto maker = std::ranges::find_if(open.rbegin(), open.rend(), [](const Event* range) {
      return !range->name.starts_with("aten::empty") && range->name != "aten::resize_";
    });
    const std::string name = maker == open.rend() ? "(no operator)" : (*maker)->name;
    if (event.bytes > 0) costs_[name].allocated_bytes += event.bytes;
    held_bytes_ += std::max<std::int64_t>(0, event.bytes) -
                   std::exchange(sizes_[event.address], std::max<std::int64_t>(0, event.bytes));
    changes_.emplace_back(
        event.address, Allocation{open.size() > 1 ? open.front()->name + " > " + name : name, event.bytes});
    if (held_bytes_ <= peak_bytes_) return;
    peak_bytes_ = held_bytes_;
    changes_at_peak_ = changes_.size();
  }

  std::map<std::string, std::vector<const Event*>> open_;
  std::map<std::string, Cost> costs_;
  std::vector<std::pair<std::uint64_t, Allocation>> changes_;
  std::map<std::uint64_t, std::int64_t> sizes_;
  std::int64_t held_bytes_ = 0;
  std::int64_t peak_bytes_ = 0;
  std::size_t changes_at_peak_ = 0;
};

}  // namespace

void write_profile_tables(const std::filesystem::path& folder, std::int64_t rows) {
  const auto write = [&](const char* name, const std::string& text) {
    write_atomically(real_file_system(), folder / name, bytes_of(text));
  };
  std::vector<Event> events = read_events(folder / "trace.json");
  const auto is_kernel = [](const Event& event) { return event.is_on_gpu && !event.name.empty(); };
  std::vector<Event> kernels;
  std::ranges::copy_if(events, std::back_inserter(kernels), is_kernel);
  if (!kernels.empty()) write("kernels-by-time.txt", Analysis(kernels).table(rows, &Cost::own_us));
  std::erase_if(events, is_kernel);
  // Where a GPU has memory, that is the one to account for.
  if (std::ranges::any_of(events, &Event::is_on_gpu))
    std::erase_if(events, [](const Event& event) { return event.name.empty() && !event.is_on_gpu; });
  if (!kernels.empty())
    write("operators-by-gpu-time.txt", Analysis(events, kernels).table(rows, &Cost::own_us));
  const Analysis analysis(events);
  write("operators-by-time.txt", analysis.table(rows, &Cost::own_us));
  if (!analysis.has_memory()) return;
  write("operators-by-memory.txt", analysis.table(rows, &Cost::allocated_bytes));
  write("memory.json", to_text(analysis.snapshots(), 2) + "\n");
}

}  // namespace shardwave
