#include <ATen/EmptyTensor.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "runtime.h"

namespace shardwave::simulated {
namespace {

constexpr c10::DispatchKeySet kCpu(c10::DispatchKey::CPU);
constexpr c10::DispatchKeySet kCuda(c10::DispatchKey::CUDA);

at::Tensor laid_out_as(const at::Tensor& model, c10::Storage storage, c10::DispatchKeySet keys) {
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), keys, model.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(model.sizes(), model.strides(), model.storage_offset());
  tensor._set_conj(model.is_conj());
  tensor._set_neg(model.is_neg());
  return tensor;
}

/// With the same layout.
c10::Storage uploaded(const c10::Storage& host) {
  c10::Storage storage(c10::Storage::use_byte_size_t(), host.sym_nbytes(), c10::GetAllocator(at::kCUDA),
                       true);
  if (host.nbytes() > 0) std::memcpy(storage.mutable_data(), host.data(), host.nbytes());
  return storage;
}

/// One call of a kernel of the CPU, on the memory of tensors of the GPU.
class Call {
 public:
  explicit Call(const c10::OperatorHandle& op) : op_(op), name_(op.schema().name()) {}

  void run(torch::jit::Stack& stack) {
    const std::vector<c10::Argument>& arguments = op_.schema().arguments();
    const std::size_t first = stack.size() - arguments.size();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const c10::AliasInfo* alias = arguments[i].alias_info();
      const bool writes = alias != nullptr && alias->isWrite();
      replace_tensors(stack[first + i], [&](const at::Tensor& tensor) { return to_host(tensor, writes); });
      if (stack[first + i].isDevice()) stack[first + i] = c10::Device(at::kCPU);
    }
    if (synchronizes()) synchronize_for(name_);
    const c10::OptionalDeviceGuard on_their_gpu(lent_.empty() ? std::nullopt
                                                              : std::optional(lent_.front().own.device()));
    op_.redispatchBoxed(kCpu, &stack);
    for (const Lent& lent : lent_) adopt_resizing(lent);
    for (std::size_t i = first; i < stack.size(); ++i)
      replace_tensors(stack[i], [&](const at::Tensor& tensor) { return to_gpu(tensor); });
  }

 private:
  struct Lent {
    at::Tensor own;
    at::Tensor host;
  };

  template <class Replace>
  static void replace_tensors(c10::IValue& value, const Replace& replace) {
    if (value.isTensor() && value.toTensor().defined()) value = replace(value.toTensor());
    if (!value.isTensorList() && !value.isOptionalTensorList()) return;
    c10::impl::GenericList list = value.toList().copy();
    for (std::size_t i = 0; i < list.size(); ++i) {
      c10::IValue item = list.get(i);
      replace_tensors(item, replace);
      list.set(i, std::move(item));
    }
    value = list;
  }

  /// CUDA lets one operand of arithmetic be a number on the CPU. Elsewhere it refuses, or copies and waits.
  bool takes_numbers_from_host() const {
    static const std::set<std::string_view> names{"add", "sub", "mul", "div", "floor_divide", "remainder",
                                                  "eq",  "ne",  "lt",  "le",  "gt",           "ge"};
    std::string_view name = std::string_view(name_).substr(name_.rfind(':') + 1);
    if (name.ends_with('_')) name.remove_suffix(1);
    return names.contains(name);
  }

  at::Tensor to_host(const at::Tensor& tensor, bool writes) {
    if (tensor.is_cpu()) {
      TORCH_CHECK(tensor.unsafeGetTensorImpl()->is_wrapped_number() ||
                      (tensor.dim() == 0 && !writes && takes_numbers_from_host()),
                  "Expected all tensors to be on the same device, but found cuda and cpu in ", name_);
      return tensor;
    }
    const at::Tensor host = lend(tensor, writes, name_);
    for (const Lent& lent : lent_) {
      if (lent.own.is_same(tensor)) return lent.host;
    }
    return lent_.emplace_back(Lent{.own = tensor, .host = host}).host;
  }

  at::Tensor to_gpu(const at::Tensor& result) const {
    for (const Lent& lent : lent_) {
      if (lent.host.is_same(result)) return lent.own;
    }
    return laid_out_as(result, uploaded(result.storage()), kCuda);
  }

  static void adopt_resizing(const Lent& lent) {
    const auto& [own, host] = lent;
    if (host.storage().data() != own.storage().data()) {
      own.storage().set_data_ptr_noswap(std::move(uploaded(host.storage()).mutable_data_ptr()));
      own.storage().set_nbytes(host.storage().nbytes());
    }
    if (host.sizes() != own.sizes() || host.strides() != own.strides())
      own.unsafeGetTensorImpl()->set_sizes_and_strides(host.sizes(), host.strides(), host.storage_offset());
  }

  /// If the host needs a value of the GPU, as a result or for the shape of one.
  bool synchronizes() const {
    if (name_ == "aten::index" || name_ == "aten::_index_put_impl_") return has_mask();
    return op_.hasTag(at::Tag::data_dependent_output) || op_.hasTag(at::Tag::dynamic_output_shape);
  }

  bool has_mask() const {
    return lent_.size() > 1 && std::any_of(lent_.begin() + 1, lent_.end(), [](const Lent& lent) {
             return lent.own.scalar_type() == at::kBool;
           });
  }

  const c10::OperatorHandle& op_;
  const std::string& name_;
  std::vector<Lent> lent_;
};

void compute(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  const c10::impl::ExcludeDispatchKeyGuard as_given(c10::autocast_dispatch_keyset);
  Call(op).run(*stack);
}

/// For kernels that touch no values, and keep the device of their tensors.
void pass_on(const c10::OperatorHandle& op, torch::jit::Stack* stack) { op.redispatchBoxed(kCpu, stack); }

at::Tensor empty(at::IntArrayRef size, std::optional<at::ScalarType> type,
                 std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                 std::optional<bool> pinned, std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(!pinned.value_or(false), "Only dense CPU tensors can be pinned");
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_generic(size, c10::GetAllocator(at::kCUDA), kCuda, c10::dtype_or_default(type),
                                   format);
}

at::Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride, std::optional<at::ScalarType> type,
                         std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                         std::optional<bool> /*pinned*/) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(size, stride, c10::GetAllocator(at::kCUDA), kCuda,
                                           c10::dtype_or_default(type));
}

/// The GPU reads the pinned memory at some time before the host has waited for it.
void watch_upload(const at::Tensor& pinned) {
  timeline().note_upload(current_stream());
  timeline().upon_completion(current_stream(), [pinned, sent = pinned.clone()] {
    TORCH_CHECK(std::memcmp(pinned.const_data_ptr(), sent.const_data_ptr(), sent.nbytes()) == 0,
                "a pinned buffer was changed before its copy had finished");
  });
}

/// And it writes there as late as it may.
void delay_download(const at::Tensor& pinned) {
  timeline().upon_completion(current_stream(), [pinned, arrived = pinned.clone()] {
    std::memcpy(pinned.mutable_data_ptr(), arrived.const_data_ptr(), arrived.nbytes());
  });
  std::memset(pinned.mutable_data_ptr(), 0xFF, pinned.nbytes());
}

at::Tensor& copy(at::Tensor& to, const at::Tensor& from, bool non_blocking) {
  const at::AutoDispatchBelowADInplaceOrView below_autograd;
  if (from._is_zerotensor()) return to.zero_();
  (to.is_cpu() ? to : lend(to, true, "a copy")).copy_(from.is_cpu() ? from : lend(from, false, "a copy"));
  if (to.device() == from.device() || to.numel() == 0) return to;
  const at::Tensor& host = to.is_cpu() ? to : from;
  // Any other copy passes through pageable memory.
  if (!non_blocking || !is_pinned(host.storage().data()) || !host.is_contiguous() ||
      to.dtype() != from.dtype() || to.sizes() != from.sizes()) {
    synchronize_for(to.is_cpu() ? "a copy to the host" : "a copy from the host");
  } else if (to.is_cpu()) {
    delay_download(to);
  } else {
    watch_upload(from);
  }
  return to;
}

void record_stream(at::Tensor& tensor, at::Stream stream) {
  c10::impl::VirtualGuardImpl(at::kCUDA).recordDataPtrOnStream(tensor.storage().data_ptr(), stream);
}

}  // namespace

at::Tensor lend(const at::Tensor& tensor, bool writes, std::string_view operation) {
  const c10::Storage& storage = tensor.storage();
  if (tensor.numel() > 0) {
    const std::size_t size = tensor.element_size();
    const auto offset = static_cast<std::size_t>(tensor.storage_offset());
    const std::size_t end = at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), size, offset);
    TORCH_CHECK(end <= storage.nbytes(), operation, " uses memory that has been released");
    TORCH_CHECK(timeline().access(current_stream(), *history_of(storage.data_ptr()),
                                  {.first_byte = offset * size, .end_byte = end, .writes = writes}),
                operation, " uses memory for which its stream has not waited");
  }
  return laid_out_as(tensor,
                     {c10::Storage::use_byte_size_t(),
                      storage.nbytes(),
                      {storage.mutable_data(), at::kCPU},
                      c10::GetCPUAllocator(),
                      /*resizable=*/true},
                     kCpu);
}

void register_kernels() {
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::CUDA, __FILE__, __LINE__);
  library->impl("empty.memory_format", empty);
  library->impl("empty_strided", empty_strided);
  library->impl("copy_", copy);
  library->impl("record_stream", record_stream);

  const std::set<std::string> without_values{
      "as_strided",      "view",    "_reshape_alias", "unfold",    "view_as_real",
      "view_as_complex", "resize_", "set_",           "is_set_to", "_efficientzerotensor"};
  // Their common code would choose among kernels that only a build with CUDA has.
  const std::set<std::string> whole{"convolution", "convolution_backward"};
  c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
  for (const c10::OperatorName& full_name : dispatcher.getAllOpNames()) {
    const std::optional<c10::OperatorHandle> op = dispatcher.findSchema(full_name);
    if (!op || full_name.getNamespace() != "aten" || op->hasKernelForDispatchKey(c10::DispatchKey::CUDA))
      continue;
    const std::string name = full_name.name.substr(full_name.name.rfind(':') + 1);
    if (!op->hasKernelForDispatchKey(c10::DispatchKey::CPU) && !whole.contains(name)) continue;
    library->impl(c10::toString(full_name).c_str(),
                  without_values.contains(name) ? torch::CppFunction::makeFromBoxedFunction<pass_on>()
                                                : torch::CppFunction::makeFromBoxedFunction<compute>());
  }
}

}  // namespace shardwave::simulated
