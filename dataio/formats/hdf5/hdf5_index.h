#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "shardwave/dataio/formats/hdf5/hdf5_file.h"
#include "shardwave/dataio/index/index_writer.h"
#include "shardwave/dataio/options/open_options.h"

namespace shardwave {

/// Something that was learnt from one state of an HDF5 file. While that lasts, libhdf5 is not even loaded.
struct Hdf5Index {
  std::string path;
  FileStamp stamp;
  IndexPtr index;
};

using BuildHdf5Index = std::function<Json(const Hdf5File&, std::uint64_t file_bytes, IndexWriter&)>;

/// `kind` and `inputs` are those of an IndexRequest; the file itself need not be among the inputs.
Hdf5Index open_hdf5_index(const std::string& path, const std::string& kind, std::uint64_t inputs,
                          const BuildHdf5Index& build, const OpenOptions& options);

/// For each file that libhdf5 looks for, found or not: the index that this thread is building depends on it.
void note_linked_file(const std::string& path);

}  // namespace shardwave
