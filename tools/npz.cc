#include "tools/npz.h"

#include <zip.h>

#include <array>
#include <deque>
#include <memory>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "support/file.h"
#include "support/status.h"
#include "tools/npy.h"

namespace fusor {
namespace {

using Archive = std::unique_ptr<zip_t, void (*)(zip_t*)>;

absl::StatusOr<Archive> Open(const std::string& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code), zip_discard);
  if (archive != nullptr) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  absl::Status status =
      InvalidArgument(path, ": cannot open as a .npz archive: ", zip_error_strerror(&error));
  zip_error_fini(&error);
  return status;
}

absl::StatusOr<Literal> ReadMember(zip_t* archive, zip_int64_t number) {
  const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file(zip_fopen_index(archive, number, 0),
                                                               zip_fclose);
  if (file == nullptr) return InvalidArgument(zip_strerror(archive));
  std::string bytes;
  std::array<char, 1 << 16> chunk;
  while (const zip_int64_t count = zip_fread(file.get(), chunk.data(), chunk.size())) {
    if (count < 0) return InvalidArgument(zip_file_strerror(file.get()));
    bytes.append(chunk.data(), count);
  }
  return DecodeNpy(bytes);
}

}  // namespace

absl::StatusOr<NamedArrays> ReadNpz(const std::string& path) {
  ASSIGN_OR_RETURN(const Archive archive, Open(path, ZIP_RDONLY));
  NamedArrays arrays;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const std::string name = absl::CHexEscape(
        absl::StripSuffix(absl::NullSafeStringView(zip_get_name(archive.get(), i, 0)), ".npy"));
    ASSIGN_OR_RETURN(Literal array,
                     At(absl::StrCat(path, ": array ", name), ReadMember(archive.get(), i)));
    arrays.insert_or_assign(name, std::move(array));
  }
  return arrays;
}

absl::Status WriteNpz(const std::string& path, const NamedArrays& arrays) {
  // libzip would write no file for an empty archive, which is just its 22-byte end record.
  if (arrays.empty()) return WriteFile(path, "PK\5\6" + std::string(18, '\0'));
  ASSIGN_OR_RETURN(Archive archive, Open(path, ZIP_CREATE | ZIP_TRUNCATE));
  const auto failure = [&] {
    return absl::UnavailableError(
        absl::StrCat(path, ": cannot write: ", zip_strerror(archive.get())));
  };
  std::deque<std::string> members;  // libzip reads them when it closes the archive.
  for (const auto& [name, array] : arrays) {
    const std::string& bytes = members.emplace_back(EncodeNpy(array));
    zip_source_t* source = zip_source_buffer(archive.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t number = zip_file_add(archive.get(), (name + ".npy").c_str(), source, 0);
    if (number < 0) zip_source_free(source);
    if (number < 0 || zip_set_file_compression(archive.get(), number, ZIP_CM_STORE, 0) != 0)
      return failure();
  }
  if (zip_close(archive.get()) != 0) return failure();
  std::ignore = archive.release();  // Closing freed it.
  return absl::OkStatus();
}

}  // namespace fusor
