#include "loaders/delivered.h"
#include "loaders/mixing.h"
#include "shardwave/inspect/explain/explain.h"

namespace shardwave::test {
namespace {

TEST(Explain, ListsThePartnersOfAProgramsTransformsAndTheRowsWithoutThem) {
  const TempFolder temp;
  const Corpus corpus(temp / "clips", 20);
  const LoaderOptions options{
      .global_batch_size = 8, .seconds = 0.05, .transforms = {std::make_shared<Mix>(0.6)}};
  const Loader loader(corpus.open(), options);
  JobDescription job{
      .sources = corpus.alone(), .state = loader.state_dict(), .transforms = options.transforms};
  const Json step = explain(job, {3, 4}, 1)["steps"][0];
  std::size_t partners = 0;
  for (const PlannedCrop& crop : loader.plan(3)) {
    Json expected = Json::array();
    for (const PlannedCrop& partner : crop.partners) {
      expected.push_back({{"source", 0},
                          {"row", partner.row.value()},
                          {"start_s", partner.start_s},
                          {"file", corpus.file(partner.row.value()).string()}});
    }
    EXPECT_EQ(step["partners"].at(crop.slot), expected);
    partners += expected.size();
  }
  EXPECT_GT(partners, 0);

  std::string warnings;
  job.observer.warn = [&](std::string_view text) { warnings += text; };
  job.transforms.clear();
  EXPECT_EQ(explain(job, {3, 4}, 1)["steps"][0]["rows"], step["rows"]);
  EXPECT_THAT(warnings, testing::HasSubstr("own transform 'mix', whose partners"));
  const auto write = [&] { write_batches(job, {3, 4}, temp / "out"); };
  EXPECT_THAT(message_of<UsageError>(write), testing::HasSubstr("went through its own transform 'mix'"));
}

}  // namespace
}  // namespace shardwave::test
