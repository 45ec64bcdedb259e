#include "shardwave/trainer/step/transfer.h"

#include <array>

#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {
namespace {

/// Beside a GPU, what is on the host already is copied too, so that all of a checkpoint stands still.
Array on_host(const at::Tensor& tensor) {
  return array_of(tensor.detach().to(at::kCPU, tensor.scalar_type(), /*non_blocking=*/false,
                                     /*copy=*/model_device().is_cuda()));
}

}  // namespace

TensorSource source_of(SafetensorsFile file, const Shares& shares) {
  std::map<std::string, TensorForm> forms;
  for (const TensorShare& share : shares)
    forms[share.name] = {.dtype = array_of(at::empty({}, share.values.scalar_type())).dtype(),
                         .shape = share.shape};
  file.require(forms);
  return [file = std::make_shared<SafetensorsFile>(std::move(file))](const std::string& name) {
    return tensor_of(file->read(name));
  };
}

void hand_out(const Shares& shares, const TensorSource& source, const Team& team) {
  std::array has_source{static_cast<bool>(source)};
  team.broadcast(std::as_writable_bytes(std::span(has_source)));
  if (!has_source[0]) return;
  const at::NoGradGuard no_grad;
  for (const TensorShare& share : shares) {
    const at::ScalarType type = share.values.scalar_type();
    const at::Tensor whole =
        team.is_leader() ? source(share.name).to(type).contiguous() : at::empty(share.shape, type);
    team.broadcast(array_of(whole).bytes());
    share.values.copy_(share.part_of(whole));
  }
}

NamedArrays bring_together(const Shares& shares, const Team& team) {
  NamedArrays arrays;
  for (const TensorShare& share : shares) {
    at::Tensor whole = share.values;
    if (share.is_cut) {
      whole = at::zeros(share.shape, share.values.scalar_type());
      share.part_of(whole).copy_(share.values);
      team.sum(whole);
    }
    if (team.is_leader()) arrays.emplace(share.name, on_host(whole));
  }
  return arrays;
}

void add_to_part(CheckpointPart& part, const std::string& group, const Shares& shares) {
  NamedArrays& arrays = part.groups[group];
  for (const TensorShare& share : shares) {
    if (share.is_cut ? share.values.numel() == 0 : part.index > 0) continue;
    arrays.emplace(share.name, on_host(part.count == 1 ? share.values.view(share.shape) : share.values));
    if (share.is_cut && part.count > 1) part.whole_shapes[group][share.name] = share.shape;
  }
}

}  // namespace shardwave
