#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "shardwave/dataio/index/index_writer.h"
#include "shardwave/dataio/metas/open_metas.h"
#include "shardwave/dataio/metas/row_syntax.h"

// The index of rows in nested JSON. It holds each row's own fields, and once for each object around rows the
// fields that they inherit. Those may come after the rows in the file.
namespace shardwave {

/// Goes before the name of an inherited field that a nearer one hides.
inline constexpr std::string_view kOuterPrefix = "parent.";

struct JsonMember {
  std::string name;
  /// As JSON.
  std::string value;
};
using JsonMembers = std::vector<JsonMember>;

/// Its DataErrors have no place. One thread at a time.
class NestedIndexWriter {
 public:
  explicit NestedIndexWriter(IndexWriter& writer);

  std::uint64_t rows() const { return rows_; }
  void add_row(const JsonMembers& members, std::uint64_t line);
  /// The rows between these calls inherit `members`. An inner scope has a higher `level` than an outer one.
  void open_scope();
  void close_scope(std::size_t level, JsonMembers members);
  /// The index's summary.
  Json finish() const;

 private:
  struct Count {
    std::uint64_t present = 0;
    std::uint64_t filled = 0;
  };
  struct Scope {
    std::uint64_t first_row = 0;
    /// By field.
    std::vector<Count> counts;

    Count& count(std::size_t field);
  };
  struct Field {
    std::string name;
    bool is_start = false;
    /// It is a time or a text, which holds for one span only.
    bool is_of_span = false;
  };

  std::size_t number_of(const std::string& name);
  TextRef store(const JsonMembers& members);
  void hide_what_is_of_the_whole(Scope& scope, JsonMembers& members);
  void inherit(Scope& scope, const JsonMember& member);

  IndexWriter& writer_;
  SectionWriter& text_;
  SectionWriter& row_records_;
  std::unique_ptr<RowSyntax> syntax_;
  /// What the syntax counts as it checks.
  FieldTally checked_;
  RunningChecksum identity_;
  std::vector<Field> fields_;
  std::unordered_map<std::string, std::size_t> numbers_;
  std::vector<Scope> scopes_{1};
  std::size_t levels_ = 0;
  std::uint64_t rows_ = 0;
};

bool is_nested_index(const Index& index);

/// The rows of such an index of the file `path`.
std::shared_ptr<const MetasFile> nested_metas(std::string path, IndexPtr index);

}  // namespace shardwave
