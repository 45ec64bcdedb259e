#pragma once

#include <memory>

#include "shardwave/loaders/transforms/transform.h"

namespace shardwave::python {

/// The transform behind Python's Map. It sends each row to a worker over a socket, so the loader's threads
/// never need the GIL. _map_worker.py has the other end, and the form of the messages.
class MappedRows : public Transform {
 public:
  /// `settings` has the "function" by name, and what else a state is to record.
  MappedRows(Json settings, bool is_random);

  /// Takes over the socket.
  void add_worker(int socket);
  /// Ends the calls that are under way, and makes all later ones fail.
  void hang_up();

  void apply(Example& example, std::span<const Planar> partners, RandomKey key) const override;
  Json json() const override { return {{"map", settings_}}; }
  bool is_random() const override { return is_random_; }
  bool needs_audio() const override { return false; }
  bool reads_fields() const override { return true; }
  TransformPtr fit(ExampleForm& form) const override;

 private:
  class Workers;

  Json settings_;
  bool is_random_;
  std::shared_ptr<Workers> workers_;
};

}  // namespace shardwave::python
