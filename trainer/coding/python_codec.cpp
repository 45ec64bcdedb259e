#include "shardwave/trainer/coding/codec_network.h"
#include "shardwave/trainer/device/device.h"
#include "shardwave/trainer/nn/arrays.h"

namespace shardwave {
namespace {

class PythonCodec final : public CodecNetwork {
 public:
  explicit PythonCodec(const ModelName& name) : codec_(name) {}

  std::string source() const override { return codec_.name(); }
  CodecForm form() const override { return codec_.form(); }
  Maker maker() const override { return codec_.maker(); }
  void leave_device() const override { codec_.leave_device(); }

  TrainedCodec::Posterior latents_of(std::int64_t samples, const TrainedCodec::ReadAudio& read,
                                     const Running& how) const override {
    const at::Tensor pairs = encoded(read(0, samples), how).unflatten(0, {-1, 2});
    return {.mean = pairs.select(1, 0), .deviation = pairs.select(1, 1)};
  }

  at::Tensor codes_of(std::int64_t samples, const TrainedCodec::ReadAudio& read,
                      const Running& how) const override {
    return encoded(read(0, samples), how);
  }

  at::Tensor decode(const at::Tensor& values, const Running& how) const override {
    std::vector<at::Tensor> sounds;
    for (const at::Tensor& row :
         values.to(at::kCPU, values.is_floating_point() ? at::kFloat : at::kLong).unbind())
      sounds.push_back(tensor_of(codec_.decode(array_of(row.t().contiguous()), how)));
    return at::stack(sounds);
  }

 private:
  at::Tensor encoded(const at::Tensor& audio, const Running& how) const {
    std::vector<Array> rows;
    for (const at::Tensor& row : audio.to(at::kCPU, at::kFloat).unbind())
      rows.push_back(array_of(row.contiguous()));
    std::vector<at::Tensor> results;
    for (const Array& result : codec_.encode(std::move(rows), how)) results.push_back(tensor_of(result).t());
    return to_device(at::stack(results));
  }

  PretrainedCodec codec_;
};

}  // namespace

std::shared_ptr<const CodecNetwork> python_codec(const ModelName& name) {
  return std::make_shared<PythonCodec>(name);
}

}  // namespace shardwave
