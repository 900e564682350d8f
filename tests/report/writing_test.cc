// Writing a file harms nothing that was there.

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "diagnostics/files.h"
#include "tests/support/support.h"

namespace holdfast {
namespace {

namespace fs = std::filesystem;

std::string Content(const std::string& path) { return Must(ReadFile(path, 1 << 20)); }

void Make(const std::string& path, const std::string& content, mode_t mode = 0644) {
  std::ofstream(path) << content;
  chmod(path.c_str(), mode);
}

struct stat About(const std::string& path) {
  struct stat about = {};
  lstat(path.c_str(), &about);
  return about;
}

ptrdiff_t CountFiles() { return std::distance(fs::directory_iterator("."), {}); }

// Runs in an empty folder, with a lax umask.
class Writing : public testing::Test {
 protected:
  Writing() {
    Check(mkdtemp(folder_.data()) != nullptr, "a folder can be made");
    fs::current_path(folder_);
  }
  ~Writing() override {
    umask(umask_);
    fs::current_path(start_);
    fs::remove_all(folder_);
  }

  const mode_t umask_ = umask(0);
  const fs::path start_ = fs::current_path();
  std::string folder_ = testing::TempDir() + "/writing-XXXXXX";
};

TEST_F(Writing, FollowsAChainOfLinksToAFileThatIsNotThereYet) {
  fs::create_directory("sub");
  fs::create_symlink("sub/second", "first");
  fs::create_symlink("page", "sub/second");
  for (const char* content : {"created", "new"}) {
    ASSERT_TRUE(Ok(WriteUserFile("first", content)));
    EXPECT_EQ(Content("sub/page"), content);
    EXPECT_TRUE(fs::is_symlink("first") && fs::is_symlink("sub/second"));
  }
  fs::create_symlink("loop", "loop");
  EXPECT_TRUE(Is(WriteUserFile("loop", "new"), StatusCode::kSystem, "symbolic links"));
}

TEST_F(Writing, KeepsTheModeAndOwnerAndShowsAReaderNoPart) {
  Make("page", "old", 0660);
  std::ignore = chown("page", 1234, 5678);  // Only root may.
  const struct stat before = About("page");
  std::ifstream reader("page");
  ASSERT_TRUE(Ok(WriteUserFile("page", "new")));
  const struct stat after = About("page");
  EXPECT_EQ(std::tie(after.st_mode, after.st_uid, after.st_gid),
            std::tie(before.st_mode, before.st_uid, before.st_gid));
  EXPECT_EQ(Content("page"), "new");
  EXPECT_EQ(reader.get(), 'o');
}

TEST_F(Writing, KeepsExtendedAttributes) {
  Make("page", "old");
  if (setxattr("page", "user.note", "x", 1, 0) != 0) GTEST_SKIP() << "this file system has none";
  ASSERT_TRUE(Ok(WriteUserFile("page", "new")));
  EXPECT_EQ(getxattr("page", "user.note", nullptr, 0), 1);
  EXPECT_EQ(Content("page"), "new");
  EXPECT_EQ(CountFiles(), 1);
}

TEST_F(Writing, KeepsHardLinks) {
  Make("page", "old");
  fs::create_hard_link("page", "twin");
  for (const char* content : {"longer", "less"}) {
    ASSERT_TRUE(Ok(WriteUserFile("page", content)));
    EXPECT_EQ(Content("twin"), content);
  }
}

TEST_F(Writing, TakesTheLongestName) {
  EXPECT_TRUE(Ok(WriteUserFile(std::string(255, 'x'), "new")));
}

TEST_F(Writing, RefusesAReadOnlyFile) {
  Make("page", "old", 0444);
  for (const auto write : {WriteUserFile, ReplaceFile})
    EXPECT_TRUE(Is(write("page", "new"), StatusCode::kSystem, "Permission denied"));
  EXPECT_EQ(Content("page"), "old");
}

void LimitFileSize(rlim_t size, sighandler_t beyond) {
  const rlimit limit{size, size};
  const rlimit no_core{};
  setrlimit(RLIMIT_FSIZE, &limit);
  setrlimit(RLIMIT_CORE, &no_core);
  std::signal(SIGXFSZ, beyond);
}

TEST_F(Writing, ThatFailsLeavesTheOldContent) {
  const std::string large(300, 'o');
  Make("single", "old");
  Make("small", "old");
  Make("large", large);
  fs::create_hard_link("small", "small twin");
  fs::create_hard_link("large", "large twin");
  const auto count_successes = [] {
    LimitFileSize(100, SIG_IGN);
    const std::string content(200, 'n');
    int count = ReplaceFile("single", content).ok() + WriteNewFile("new", "txt", content).ok() +
                CheckRoom(".", content.size()).ok();
    for (const char* name : {"single", "small", "large", "absent"})
      count += WriteUserFile(name, content).ok();
    return count;
  };
  EXPECT_EXIT(_exit(count_successes()), testing::ExitedWithCode(0), "");
  EXPECT_EQ(Content("single"), "old");
  EXPECT_EQ(Content("small"), "old");
  EXPECT_EQ(Content("large"), large);
  EXPECT_EQ(CountFiles(), 5);
}

TEST_F(Writing, KeepsTheDraftOfAPrivateFilePrivate) {
  Make("page", "old", 0600);
  for (const auto write : {WriteUserFile, ReplaceFile}) {
    const auto die_halfway = [&] {
      LimitFileSize(3, SIG_DFL);
      std::ignore = write("page", "secret");
    };
    EXPECT_EXIT(die_halfway(), testing::KilledBySignal(SIGXFSZ), "");
  }
  EXPECT_EQ(CountFiles(), 3);
  for (const fs::path& file : fs::directory_iterator("."))
    EXPECT_EQ(About(file).st_mode & ALLPERMS, 0600) << file;
}

TEST_F(Writing, AFileThatHoldfastNamedGoesThroughNothingPlanted) {
  Make("victim", "old");
  fs::create_symlink("victim", "soft");
  fs::create_symlink("absent", "dangling");
  fs::create_hard_link("victim", "hard");
  mkfifo("pipe", 0666);
  for (const char* name : {"soft", "dangling", "hard", "pipe"}) {
    ASSERT_TRUE(Ok(ReplaceFile(name, "new")));
    ASSERT_TRUE(S_ISREG(About(name).st_mode)) << name;
    EXPECT_EQ(Content(name), "new");
  }
  EXPECT_EQ(Content("victim"), "old");
  EXPECT_EQ(CountFiles(), 5);
}

}  // namespace
}  // namespace holdfast
