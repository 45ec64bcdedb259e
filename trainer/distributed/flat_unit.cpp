#include "shardwave/trainer/distributed/flat_unit.h"

#include <algorithm>
#include <utility>

#include "shardwave/trainer/device/device.h"

namespace shardwave {
namespace {

/// In values. Matrix kernels are at their best on aligned memory.
constexpr std::int64_t kAlignment = 64;

std::int64_t rounded_up(std::int64_t count, std::int64_t multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

}  // namespace

FlatUnit::FlatUnit(const Shares& members, bool is_resident, const Wire& wire, const Team& team)
    : team_(team),
      is_resident_(is_resident),
      wire_type_(wire.exact_members < members.size() ? wire.type : at::kFloat),
      is_collected_(members.size()) {
  std::int64_t size = 0;
  for (const TensorShare& member : members) {
    offsets_.push_back(size);
    size += rounded_up(member.values.numel(), kAlignment);
    if (offsets_.size() <= wire.exact_members) exact_values_ = size;
  }
  const Ranks& ranks = team.ranks();
  size = rounded_up(size, kAlignment * ranks.world_size);
  const std::int64_t shard_size = size / ranks.world_size;
  const std::int64_t shard_start = shard_size * ranks.rank;
  whole_ = at::empty({size}, at::device(model_device()).dtype(at::kFloat));
  shard_ = is_resident && !rounds() ? whole_.narrow(0, shard_start, shard_size).zero_()
                                    : whole_.new_zeros({shard_size});

  for (std::size_t i = 0; i < members.size(); ++i) {
    const TensorShare& member = members[i];
    const std::int64_t count = member.values.numel();
    member.values.set_data(whole_.narrow(0, offsets_[i], count).view(member.shape));
    const auto in_shard = [&](std::int64_t place) {
      return std::clamp<std::int64_t>(place - shard_start, 0, shard_size);
    };
    shares_.push_back({.name = member.name,
                       .shape = member.shape,
                       .values = shard_.slice(0, in_shard(offsets_[i]), in_shard(offsets_[i] + count)),
                       .is_cut = true,
                       .first = std::clamp<std::int64_t>(shard_start - offsets_[i], 0, count)});
  }
  release();
}

// The memory comes and goes within the one storage, so that views which autograd has saved stay good.

void FlatUnit::start_gather() {
  const c10::Storage& storage = whole_.storage();
  if (storage.nbytes() == 0) {
    storage.set_data_ptr_noswap(storage.allocator()->allocate(whole_bytes()));
    storage.set_nbytes(whole_bytes());
  }
  if (!rounds()) {
    gathering_ = team_.start_gather(whole_, shard_);
    return;
  }
  const at::Tensor own = packed_shard();
  packed_ = own.new_empty({team_.ranks().world_size * own.numel()});
  gathering_ = team_.start_gather(packed_, own);
}

at::Tensor FlatUnit::packed_shard() const {
  // One collective needs one size on all ranks, so each sends this much, though few of them hold exact
  // values.
  const at::Tensor exact = shard_.slice(0, 0, exact_values_);
  return at::cat({shard_.to(wire_type_).view(at::kByte), exact.view(at::kByte)});
}

void FlatUnit::unpack(const at::Tensor& packed) const {
  const at::Tensor by_rank = packed.view({team_.ranks().world_size, -1});
  const std::int64_t rounded_bytes = shard_.numel() * static_cast<std::int64_t>(c10::elementSize(wire_type_));
  whole_.view({by_rank.size(0), -1}).copy_(by_rank.slice(1, 0, rounded_bytes).view(wire_type_));
  if (exact_values_ == 0) return;
  const at::Tensor exact = by_rank.slice(1, rounded_bytes).view(at::kFloat).flatten();
  whole_.slice(0, 0, exact_values_).copy_(exact.slice(0, 0, exact_values_));
}

void FlatUnit::finish_gather() {
  if (gathering_) std::exchange(gathering_, nullptr)();
  if (packed_.defined()) unpack(std::exchange(packed_, at::Tensor()));
}

void FlatUnit::release() {
  finish_gather();
  if (is_resident_) return;
  whole_.storage().set_data_ptr_noswap(c10::DataPtr(nullptr, whole_.device()));
  whole_.storage().set_nbytes(0);
}

bool FlatUnit::collect(std::size_t member, const at::Tensor& gradient) {
  if (!collected_.defined()) collected_ = shard_.new_empty({whole_.numel()});
  const std::int64_t end = offsets_[member] + gradient.numel();
  collected_.slice(0, offsets_[member], end).view(gradient.sizes()).copy_(gradient);
  const std::int64_t next = member + 1 < offsets_.size() ? offsets_[member + 1] : collected_.numel();
  if (next > end) collected_.slice(0, end, next).zero_();
  is_collected_[member] = true;
  return std::ranges::all_of(is_collected_, std::identity());
}

void FlatUnit::start_reduce() {
  for (std::size_t i = 0; i < shares_.size(); ++i)
    TORCH_CHECK(is_collected_[i], "the loss does not depend on ", shares_[i].name);
  is_collected_.assign(shares_.size(), false);
  has_reduced_ = true;
  arriving_ = at::empty_like(shard_);
  reducing_ = team_.start_scatter_sum(arriving_, collected_);
}

void FlatUnit::finish_reduce() {
  std::exchange(reducing_, nullptr)();
  collected_.reset();
  const at::Tensor arrived = std::exchange(arriving_, at::Tensor()).div_(team_.ranks().world_size);
  if (gradient_shard_.defined()) {
    gradient_shard_.add_(arrived);
    return;
  }
  gradient_shard_ = arrived;
  for (const TensorShare& share : shares_) {
    share.values.mutable_grad() =
        arrived.narrow(0, share.values.storage_offset() - shard_.storage_offset(), share.values.numel());
  }
}

void FlatUnit::drop_gradients() {
  gradient_shard_.reset();
  for (const TensorShare& share : shares_) share.values.mutable_grad().reset();
}

std::uint64_t FlatUnit::held_bytes() const {
  std::uint64_t bytes = is_resident_ && !rounds() ? 0 : shard_.storage().nbytes();
  for (const at::Tensor* buffer : {&whole_, &packed_, &collected_, &arriving_, &gradient_shard_})
    bytes += buffer->defined() ? buffer->storage().nbytes() : 0;
  return bytes;
}

}  // namespace shardwave
