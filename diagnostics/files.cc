#include "diagnostics/files.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"

namespace holdfast {

namespace {

namespace fs = std::filesystem;

constexpr mode_t kUsualMode = 0666;  // Less the umask.
constexpr mode_t kPrivateMode = 0600;
constexpr int kMaxLinks = 40;  // As many as Linux follows.

// The functions here that return an int give 0, or the errno of their failure.
int ErrorOf(int result) { return result == 0 ? 0 : errno; }

Status Written(const std::string& path, int error) {
  return error == 0 ? Status() : SystemError("cannot write " + Quoted(path), error);
}

int WriteAll(int fd, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = write(fd, content.data(), content.size());
    if (written < 0 && errno != EINTR) return errno;
    if (written > 0) content.remove_prefix(written);
  }
  return 0;
}

int WriteAt(int fd, size_t offset, std::string_view content) {
  return lseek(fd, static_cast<off_t>(offset), SEEK_SET) < 0 ? errno : WriteAll(fd, content);
}

bool IsReadOnly(const struct stat& file) {
  return (file.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0;
}

// They include the access control list.
std::map<std::string, std::string> ExtendedAttributes(int fd) {
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(std::max<ssize_t>(flistxattr(fd, names.data(), names.size()), 0));
  std::map<std::string, std::string> attributes;
  for (const auto piece : absl::StrSplit(names, '\0', absl::SkipEmpty())) {
    const std::string name(piece);
    std::string& value = attributes[name] = std::string(XATTR_SIZE_MAX, '\0');
    value.resize(std::max<ssize_t>(fgetxattr(fd, name.c_str(), value.data(), value.size()), 0));
  }
  return attributes;
}

// A file that this process has just created, and so no link or file of anyone else's. It is removed
// again unless it is kept.
class NewFile {
 public:
  NewFile(std::string path, mode_t mode)
      : path_(std::move(path)),
        fd_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)),
        error_(fd_ < 0 ? errno : 0),
        remove_(fd_ >= 0) {}
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile() {
    if (fd_ >= 0) close(fd_);
    if (remove_) unlink(path_.c_str());
  }

  int fd() const { return fd_; }
  int error() const { return error_; }

  // Gives the file the owner and mode of another, or returns false.
  bool Imitate(const struct stat& other) const {
    return fchown(fd_, other.st_uid, other.st_gid) == 0 &&
           fchmod(fd_, other.st_mode & ALLPERMS) == 0;
  }

  // Writes and closes it. Over NFS, only closing may show that the disk is full.
  int Fill(std::string_view content) {
    if (error_ != 0) return error_;
    if (const int error = WriteAll(fd_, content)) return error;
    return ErrorOf(close(std::exchange(fd_, -1)));
  }

  void Keep() { remove_ = false; }
  int KeepAs(const fs::path& path) {
    if (std::rename(path_.c_str(), path.c_str()) != 0) return errno;
    Keep();
    return 0;
  }

 private:
  std::string path_;
  int fd_;
  int error_;
  bool remove_;
};

// `holdfast report` passes over names that end in .tmp.
NewFile Draft(const fs::path& folder, mode_t mode) {
  // The count tells threads apart, and the time tells hosts apart.
  static std::atomic<uint64_t> count = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return {folder / absl::StrCat(".holdfast-", getpid(), "-", ++count, "-", now, ".tmp"), mode};
}

int WriteByDraft(NewFile& draft, const fs::path& path, std::string_view content) {
  if (const int error = draft.Fill(content)) return error;
  return draft.KeepAs(path);
}

// The descriptor of this process that a path such as /dev/fd/1 stands for.
std::optional<int> DescriptorNamed(const fs::path& path) {
  std::error_code error;
  int fd = 0;
  if (fs::canonical(path.parent_path(), error) == fs::canonical("/proc/self/fd", error) && !error &&
      absl::SimpleAtoi(path.filename().string(), &fd))
    return fd;
  return std::nullopt;
}

// Where a chain of symbolic links ends, which need not exist. It stops at a descriptor's link.
fs::path FollowLinks(fs::path path) {
  for (int links = 0; links < kMaxLinks && !DescriptorNamed(path); ++links) {
    std::error_code no_link;
    const fs::path target = fs::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

// Grows the file first, since that is what fails on a full disk, and undoes a write that fails.
int WriteInPlace(int fd, const std::string& path, size_t old_size, std::string_view content) {
  const size_t overlap = std::min(old_size, content.size());
  std::string old(overlap, '\0');
  old.resize(std::ifstream(path, std::ios::binary)
                 .read(old.data(), static_cast<std::streamsize>(overlap))
                 .gcount());
  int error = WriteAt(fd, overlap, content.substr(overlap));
  if (error == 0) error = WriteAt(fd, 0, content.substr(0, overlap));
  if (error == 0) error = ErrorOf(fsync(fd));
  if (error == 0) return ErrorOf(ftruncate(fd, static_cast<off_t>(content.size())));
  if (ftruncate(fd, static_cast<off_t>(old_size)) == 0) WriteAt(fd, 0, old);
  return error;
}

// `fd` is the file at `path`, open for writing.
int Overwrite(int fd, const fs::path& path, std::string_view content) {
  struct stat old = {};
  if (fstat(fd, &old) != 0) return errno;
  if (!S_ISREG(old.st_mode)) return WriteAll(fd, content);
  if (IsReadOnly(old)) return EACCES;
  if (old.st_nlink == 1) {
    NewFile draft = Draft(path.parent_path(), kPrivateMode);
    // Whoever opened a draft that was unlike the file could read it later, so that one stays empty.
    if (draft.error() == 0 && draft.Imitate(old) &&
        ExtendedAttributes(draft.fd()) == ExtendedAttributes(fd)) {
      if (const int error = draft.Fill(content)) return error;
      if (draft.KeepAs(path) == 0) return 0;  // It fails if the file is a mount point.
    }
  }
  return WriteInPlace(fd, path, old.st_size, content);
}

}  // namespace

Result<std::string> ReadFile(const std::string& path, size_t limit) {
  std::ifstream file(path, std::ios::binary);
  std::string content;
  for (std::array<char, 65536> block; file && content.size() <= limit;) {
    file.read(block.data(), block.size());
    content.append(block.data(), file.gcount());
  }
  if (!file && !file.eof()) return SystemError("cannot read " + Quoted(path), errno);
  if (content.size() > limit) {
    return Invalid(absl::StrCat(Quoted(path), " is longer than ", limit, " bytes"));
  }

  return content;
}

Result<std::string> UseFolder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error || access(path.c_str(), W_OK | X_OK) != 0)
    return SystemError("cannot use the folder " + Quoted(path), error ? error.value() : errno);
  return std::filesystem::absolute(path, error).string();
}

Status CheckRoom(const std::string& folder, size_t size) {
  const int error = Draft(folder, kPrivateMode).Fill(std::string(size, ' '));
  return error == 0 ? Status() : SystemError("cannot write in " + Quoted(folder), error);
}

bool IsSameFile(const std::string& one, const std::string& other) {
  std::error_code ignored;
  return fs::is_regular_file(one, ignored) && fs::equivalent(one, other, ignored);
}

Status ReplaceFile(const std::string& path, std::string_view content) {
  struct stat old = {};
  const bool ours =
      lstat(path.c_str(), &old) == 0 && S_ISREG(old.st_mode) && old.st_uid == geteuid();
  if (ours && IsReadOnly(old)) return Written(path, EACCES);
  NewFile draft = Draft(fs::path(path).parent_path(), ours ? kPrivateMode : kUsualMode);
  if (ours) draft.Imitate(old);  // Failing that, it stays private.
  return Written(path, WriteByDraft(draft, path, content));
}

Status WriteUserFile(const std::string& path, std::string_view content) {
  const fs::path target = FollowLinks(path);
  if (const std::optional<int> fd = DescriptorNamed(target))
    return Written(path, WriteAll(*fd, content));
  // Opening it by the user's name lets the kernel judge the permissions, and the links on the way.
  const int fd = open(path.c_str(), O_WRONLY | O_NOCTTY | O_CLOEXEC);
  if (fd >= 0) {
    const absl::Cleanup close_it = [fd] { close(fd); };
    return Written(path, Overwrite(fd, target, content));
  }
  if (errno != ENOENT) return Written(path, errno);
  NewFile draft = Draft(target.parent_path(), kUsualMode);
  return Written(path, WriteByDraft(draft, target, content));
}

Result<std::string> WriteNewFile(const std::string& stem, const std::string& extension,
                                 std::string_view content) {
  for (uint64_t number = 1;; ++number) {
    std::string path =
        absl::StrCat(stem, number == 1 ? "" : absl::StrCat("-", number), ".", extension);
    NewFile file(path, kUsualMode);
    if (file.error() == EEXIST) continue;
    if (const int error = file.Fill(content)) return Written(path, error);
    file.Keep();
    return path;
  }
}

}  // namespace holdfast
