#pragma once

#include "shardwave/dataio/io/storage.h"

// Files in any store. A path is resolved here, and the store that has it does the rest.
namespace shardwave {

const FileStore& store_of(std::string_view path);

/// Reads each cell from the store of its file. A read of a whole cell is checked against its checksum.
const Storage& local_storage();

/// Marks the opening of a source: what stores remember of their files is looked up afresh from now.
void refresh_stores();

// FileStore describes these.
inline ByteSourcePtr open_file(const std::string& path) { return store_of(path).open_file(path); }
inline std::optional<FileStamp> stamp_of(const std::string& path) { return store_of(path).stamp(path); }
inline EntryKind entry_kind(const std::string& path) { return store_of(path).kind(path); }
inline bool is_folder(const std::string& path) { return entry_kind(path) == EntryKind::kFolder; }
inline std::filesystem::path absolute_path(const std::string& path) { return store_of(path).absolute(path); }
inline std::filesystem::path real_path(const std::string& path) { return store_of(path).real(path); }
inline std::string file_name_of(const std::string& path) { return store_of(path).name_of(path); }

/// What `name`, which may be absolute or lie in another store, means in `folder`.
std::filesystem::path path_from(const std::filesystem::path& folder, const std::string& name);

/// The whole of a small text file, such as a config.
std::string read_text_file(const std::string& path);

/// Like stamp_of, for a file that need not exist. A store that may not be listed denies access to what it
/// lacks, which counts as no here.
bool is_offered(const std::string& path);

/// Like stamp_of, but waits until the file system's clock has left the time in the stamp, so that any later
/// write changes it.
std::optional<FileStamp> settled_stamp_of(const std::string& path);
/// The same for a file that must be there.
FileStamp existing_stamp(const std::string& path);
/// For the end of an index's build, which started from `stamp`. Throws IoError.
void check_unchanged_while_indexing(const std::string& path, const FileStamp& stamp);

}  // namespace shardwave
