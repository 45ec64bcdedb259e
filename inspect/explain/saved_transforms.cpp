#include "shardwave/inspect/explain/saved_transforms.h"

#include "shardwave/loaders/transforms/transform.h"

namespace shardwave {
namespace {

class ForeignTransform : public Transform {
 public:
  explicit ForeignTransform(Json saved) : saved_(std::move(saved)) {}

  void apply(Example& /*example*/, std::span<const Planar> /*partners*/, RandomKey /*key*/) const override {
    throw std::logic_error("a transform that is known only by name was applied");
  }
  Json json() const override { return saved_; }
  bool is_random() const override { return false; }
  bool needs_audio() const override { return false; }

  TransformPtr fit(ExampleForm& form) const override {
    form.is_open = true;
    return nullptr;
  }

 private:
  Json saved_;
};

}  // namespace

TransformList transforms_in_state(const Json& state) {
  TransformList list;
  for (const Json& saved : state.is_object() ? state.value("transforms", Json()) : Json()) {
    list.push_back(is_built_in_transform(transform_name(saved)) ? TransformList::from_json(saved).at(0)
                                                                : std::make_shared<ForeignTransform>(saved));
  }
  return list;
}

std::vector<std::string> foreign_transforms(const TransformList& list) {
  std::vector<std::string> names;
  for (const TransformPtr& transform : list) {
    if (dynamic_cast<const ForeignTransform*>(transform.get()) != nullptr)
      names.push_back(transform_name(transform->json()));
  }
  return names;
}

}  // namespace shardwave
