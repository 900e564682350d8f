#include "order/journal.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "diagnostics/files.h"

namespace holdfast::order {
namespace {

// One of these two is in a folder that is prepared. A process's files are named RANK.LAUNCH.KIND.
constexpr const char* kRecording = "/recording";
constexpr const char* kSearching = "/searching";
constexpr const char* kOrder = ".order";
constexpr const char* kJournal = ".journal";
constexpr const char* kOvertakings = ".overtakings";

constexpr size_t kFirstEntries = 4096;
constexpr size_t kMostNewEntries = 1 << 20;

std::string StemOf(const std::string& folder, const Process& process) {
  return absl::StrCat(folder, "/", process.rank, ".", process.launch);
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Descriptor Create(const std::string& path) {
  return Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
}

template <typename T>
Result<std::vector<T>> ReadArray(const std::string& path) {
  std::error_code error;
  const uintmax_t bytes = std::filesystem::file_size(path, error);
  if (error == std::errc::no_such_file_or_directory) return std::vector<T>();
  std::vector<T> items(error ? 0 : bytes / sizeof(T));
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(items.data()),
            static_cast<std::streamsize>(items.size() * sizeof(T)));
  if (error || !file) return SystemError("cannot read " + Quoted(path), errno);
  return items;
}

}  // namespace

Status PrepareFolder(const std::string& folder, const Order& order, bool searching) {
  for (const auto& [process, part] : order.Split()) {
    if (Status written = ReplaceFile(StemOf(folder, process) + kOrder, part.Format());
        !written.ok())
      return written;
  }
  return ReplaceFile(folder + (searching ? kSearching : kRecording), "");
}

Result<Journals> ReadJournals(const std::string& folder) {
  Journals journals;
  std::error_code error;
  for (const auto& file : std::filesystem::directory_iterator(folder, error)) {
    const std::pair<std::string, std::string> name =
        absl::StrSplit(file.path().stem().string(), '.');
    Process process;
    if (file.path().extension() != kJournal || !absl::SimpleAtoi(name.first, &process.rank) ||
        !absl::SimpleAtoi(name.second, &process.launch))
      continue;
    Result<std::vector<Entry>> entries = ReadArray<Entry>(file.path());
    if (!entries.ok()) return entries.status();
    const auto overtakings = ReadArray<Overtaking>(StemOf(folder, process) + kOvertakings);
    if (!overtakings.ok()) return overtakings.status();
    std::erase_if(*entries, [](const Entry& entry) { return !entry.is(Entry::kUsed); });
    journals[process] = {*std::move(entries), *overtakings};
  }
  if (error) return SystemError("cannot read " + Quoted(folder), error.value());
  return journals;
}

std::map<Process, Record> RecordsOf(const Journals& journals) {
  std::map<Process, Record> records;
  for (const auto& [process, journal] : journals) {
    Record& record = records[process];
    for (const Entry& entry : journal.entries) {
      record.complete = entry.is(Entry::kEnd);
      if (entry.is(Entry::kAnySource))
        record.matches[entry.stream()].push_back(
            {entry.source, entry.is(Entry::kProbe) ? entry.tag : 0, entry.probed_communicator});
    }
  }
  return records;
}

bool AnyDeparted(const Journals& journals) {
  return std::ranges::any_of(journals, [](const auto& one) {
    return std::ranges::any_of(one.second.entries,
                               [](const Entry& entry) { return entry.is(Entry::kDeparture); });
  });
}

Result<std::unique_ptr<JournalWriter>> JournalWriter::Open(const std::string& folder,
                                                           uint32_t rank) {
  if (!Exists(folder)) return SystemError("cannot use " + Quoted(folder), errno);
  std::unique_ptr<JournalWriter> writer(new JournalWriter);
  writer->searching_ = Exists(folder + kSearching);
  if (!writer->searching_ && !Exists(folder + kRecording)) return std::unique_ptr<JournalWriter>();
  for (writer->process_ = {rank};; ++writer->process_.launch) {
    writer->stem_ = StemOf(folder, writer->process_);
    writer->file_ = Create(writer->stem_ + kJournal);
    if (writer->file_.valid()) return writer;
    if (errno != EEXIST) return SystemError("cannot write to " + Quoted(folder), errno);
  }
}

JournalWriter::~JournalWriter() {
  if (entries_ != nullptr) munmap(entries_, capacity_ * sizeof(Entry));
}

Result<Order> JournalWriter::ReadOrder() const {
  if (!Exists(stem_ + kOrder)) return Order();
  const Result<std::string> text = ReadFile(stem_ + kOrder, Order::kMaxFileSize);
  return text.ok() ? Order::Parse(*text) : text.status();
}

// The blocks are reserved first, or a full disk would end the process with SIGBUS.
Status JournalWriter::Grow() {
  const size_t had = capacity_ * sizeof(Entry);
  const size_t added = std::clamp(capacity_, kFirstEntries, kMostNewEntries) * sizeof(Entry);
  if (const int error =
          posix_fallocate(file_.get(), static_cast<off_t>(had), static_cast<off_t>(added)))
    return SystemError("cannot write " + Quoted(stem_ + kJournal), error);
  void* mapped = had == 0 ? mmap(nullptr, added, PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0)
                          : mremap(entries_, had, had + added, MREMAP_MAYMOVE);
  if (mapped == MAP_FAILED) return SystemError("cannot map " + Quoted(stem_ + kJournal), errno);
  entries_ = static_cast<Entry*>(mapped);
  capacity_ += added / sizeof(Entry);
  return {};
}

Status JournalWriter::Add(const Overtaking& overtaking) {
  if (!overtakings_.valid()) overtakings_ = Create(stem_ + kOvertakings);
  if (!overtakings_.valid() || write(overtakings_.get(), &overtaking, sizeof overtaking) < 0)
    return SystemError("cannot write " + Quoted(stem_ + kOvertakings), errno);
  return {};
}

}  // namespace holdfast::order
