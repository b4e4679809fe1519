#include "storage/state_folder.hpp"

#include <fmt/format.h>

#include <fstream>
#include <map>

#include "backend/driver.hpp"
#include "storage/request_marks.hpp"
#include "support/engine.hpp"
#include "support/faulty_disk.hpp"
#include "tauline/state.hpp"

namespace tauline::test {
namespace {

namespace fs = std::filesystem;

/// What a server does with its folder. Ending without checkpoint() is a crash.
struct Server {
  explicit Server(const fs::path& path, Model model = {.y = "y", .x = {"x"}},
                  std::uint64_t retention = storage::kDefaultRetention)
      : engine(std::move(model)),
        folder(path, retention, engine, producers, [this](sources::Source& log) {
          sources::Control control;
          backend::Driver(engine).run(log, "log", control);
        }) {}

  void take(int frames, bool sync = true) {
    for (int i = 0; i < frames; ++i) {
      Dice dice(folder.position());
      v1::Frame frame;
      frame.set_producer("p");
      frame.set_sequence(folder.position() + 1);
      frame.mutable_text()->set_header("y,x");
      frame.mutable_text()->set_data(lines("", 100, [&](std::size_t) {
        return fmt::format("{},{}", dice.normal(), dice.below(50));
      }));
      ASSERT_TRUE(producers.is_new(frame));
      folder.append(frame);
      engine.add(formats::decode(frame, engine.inputs()));
      producers.note(frame);
      folder.checkpoint_if_due(engine, producers);
    }
    if (sync) folder.sync();
  }

  Engine engine;
  storage::Producers producers;
  storage::StateFolder folder;
};

std::string unbroken(int frames) {
  const Folder folder;
  Server server(folder.path());
  server.take(frames, false);
  return json_of(server.engine);
}

std::map<fs::path, std::string> contents_of(const fs::path& folder) {
  std::map<fs::path, std::string> contents;
  for (const auto& entry : fs::directory_iterator(folder)) {
    contents[entry.path()] = (std::ostringstream() << std::ifstream(entry.path()).rdbuf()).str();
  }
  return contents;
}

void flip_byte(const fs::path& path, std::uint64_t offset) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(static_cast<std::streamoff>(offset)).get();
  file.seekp(static_cast<std::streamoff>(offset)).put(static_cast<char>(byte ^ 0x10));
}

TEST(StateFolder, RecoversFromTheCheckpointAndTheLogAfterIt) {
  const Folder folder;
  {
    Server server(folder.path());
    server.take(5);
    server.folder.checkpoint(server.engine, server.producers);
    server.take(3);
  }
  Server(folder.path()).take(2);
  EXPECT_EQ(json_of(Server(folder.path()).engine), unbroken(10));
}

TEST(StateFolder, SurvivesALossOfPowerAtAnyByteNotYetSynced) {
  for (std::uint64_t seed = 0; seed < 30; ++seed) {
    const Folder folder;
    const fs::path log = storage::segment_path(folder.path(), 0);
    std::uint64_t synced = 0;
    {
      Server server(folder.path());
      server.take(3);
      synced = fs::file_size(log);
      server.take(3, false);
    }
    // Pages reach the disk in any order: the tail may be short, zeros, or have a hole.
    const std::uint64_t size = fs::file_size(log);
    const std::uint64_t cut = synced + Dice(seed).below(size - synced);
    seed % 3 == 0 ? flip_byte(log, cut) : fs::resize_file(log, cut);
    if (seed % 3 == 1) fs::resize_file(log, size);
    {
      Server server(folder.path());
      ASSERT_THAT(server.folder.position(), testing::AllOf(testing::Ge(3), testing::Le(5)));
      server.take(8 - static_cast<int>(server.folder.position()));
    }
    ASSERT_EQ(json_of(Server(folder.path()).engine), unbroken(8));
  }
}

TEST(StateFolder, RefusesDamageToAcknowledgedBytesAndDestroysNothing) {
  const Folder folder;
  Server(folder.path()).take(4);
  const auto sound = contents_of(folder.path());
  Dice dice;
  for (const fs::path& path :
       {storage::segment_path(folder.path(), 0), storage::checkpoint_path(folder.path())}) {
    for (std::size_t attempt = 0; attempt < 100; ++attempt) {
      const std::uint64_t offset = attempt < 40 ? attempt : dice.below(fs::file_size(path));
      flip_byte(path, offset);
      ASSERT_THAT([&] { Server{folder.path()}; }, throws(path.filename())) << offset;
      flip_byte(path, offset);
      ASSERT_TRUE(contents_of(folder.path()) == sound);
    }
  }
}

TEST(StateFolder, NoticesAMissingPartOfTheLog) {
  const Folder folder;
  Server(folder.path()).take(2);
  Server(folder.path()).take(2);
  fs::remove(storage::segment_path(folder.path(), 0));
  EXPECT_THAT([&] { Server{folder.path()}; }, throws("entries 0 to 1 are in neither"));
}

TEST(StateFolder, RefusesASecondServerAndAnotherModel) {
  const Folder folder;
  {
    Server server(folder.path());
    server.take(1);
    EXPECT_THAT([&] { Server{folder.path()}; }, throws("in use by another server"));
  }
  const auto before = contents_of(folder.path());
  EXPECT_THAT([&] { Server(folder.path(), {.y = "y"}); },
              throws("one has --x x, the other no --x"));
  EXPECT_TRUE(contents_of(folder.path()) == before);
}

TEST(StateFolder, ReplaysTheLogUnderTheKeyLimitOfItsTime) {
  const Folder folder;
  std::string before;
  {
    Server server(folder.path(), {.y = "y", .by = {"x"}, .max_keys = 5});
    server.take(2);
    before = json_of(server.engine);
  }
  Server server(folder.path(), {.y = "y", .by = {"x"}, .max_keys = 20});
  EXPECT_EQ(json_of(server.engine), before);
  server.take(2);
  EXPECT_EQ(server.engine.snapshot().series_size(), 20);
}

TEST(StateFolder, KeepsTheLogWithinItsRetention) {
  const Folder folder;
  constexpr std::uint64_t kRetention = 200'000;
  Server(folder.path(), {.y = "y", .x = {"x"}}, kRetention).take(1000);
  std::uint64_t bytes = 0;
  for (const storage::Segment& segment : storage::list_segments(folder.path()))
    bytes += fs::file_size(segment.path);
  EXPECT_LT(bytes, kRetention * 3 / 2);
  EXPECT_EQ(json_of(Server(folder.path()).engine), unbroken(1000));
}

TEST(StateFile, IsRefusedWhenCutShortOrFromALaterVersion) {
  const Folder folder;
  const fs::path path = folder.path() / "state";
  Engine engine({.y = "y"});
  feed(engine, "y\n1\n");
  save(engine, path);
  fs::resize_file(path, fs::file_size(path) - 1);
  EXPECT_THAT([&] { static_cast<void>(load(path)); }, throws("cut short"));
  std::ofstream(path) << "tauline state 30\n";
  EXPECT_THAT([&] { static_cast<void>(load(path)); }, throws("format version 30"));
}

TEST(Producers, SkipARepeatedFrameAndRefuseAGap) {
  storage::Producers producers;
  v1::Frame frame;
  frame.set_producer("p");
  frame.set_sequence(1);
  producers.note(frame);
  EXPECT_FALSE(producers.is_new(frame));
  frame.set_sequence(3);
  EXPECT_THAT([&] { static_cast<void>(producers.is_new(frame)); },
              throws("frame 3 follows frame 1"));
}

TEST(RequestMarks, ForgetTheOldestOfEachKindAndSurviveACheckpoint) {
  const auto request = [](std::string_view key, std::string_view body) {
    v1::Frame frame;
    storage::RequestMarks::name(frame, key, storage::RequestMarks::digest(body, ""), 0);
    return frame;
  };
  storage::RequestMarks marks(2);
  marks.note(request("key", "a"));
  for (const char* body : {"a", "b", "c"}) marks.note(request("", body));
  v1::StateHeader header;
  marks.store_in(header);
  marks.restore(header);
  marks.note(request("", "d"));
  EXPECT_FALSE(marks.is_new(request("key", "a")));
  EXPECT_TRUE(marks.is_new(request("", "b")));
  EXPECT_FALSE(marks.is_new(request("", "c")));
  EXPECT_TRUE(marks.conflicts(request("key", "b")));
  EXPECT_FALSE(marks.conflicts(request("key", "a")));
}

TEST(StateFolder, RemovesTheDraftOfAnInterruptedCheckpoint) {
  const Folder folder;
  Server(folder.path()).take(1);
  const fs::path draft = folder.path() / "checkpoint.0123abcd.part";
  std::ofstream(draft) << "tauline state";
  EXPECT_EQ(json_of(Server(folder.path()).engine), unbroken(1));
  EXPECT_FALSE(fs::exists(draft));
}

TEST(StateFolder, CompletesWritesThatTheDiskCutsShort) {
  const Folder folder;
  {
    FaultyDisk disk;
    disk.most_at_once = 7;
    Server server(folder.path());
    server.take(2);
    server.folder.checkpoint(server.engine, server.producers);
    server.take(2);
  }
  EXPECT_EQ(json_of(Server(folder.path()).engine), unbroken(4));
}

TEST(StateFolder, KeepsTheLogWholeWhenTheDiskFillsInsideAnEntry) {
  const Folder folder;
  {
    FaultyDisk disk;
    Server server(folder.path());
    server.take(3);
    disk.room = 100;
    EXPECT_THAT([&] { server.take(1); }, throws<std::system_error>("No space left"));
    disk.room = FaultyDisk::kUnlimited;
    server.take(2);
  }
  EXPECT_EQ(json_of(Server(folder.path()).engine), unbroken(5));
}

TEST(StateFolder, KeepsTheOldCheckpointWhenTheDiskFillsDuringANewOne) {
  const Folder folder;
  {
    FaultyDisk disk;
    Server server(folder.path());
    server.take(3);
    disk.room = 500;
    EXPECT_THAT([&] { server.folder.checkpoint(server.engine, server.producers); },
                throws<std::system_error>("No space left"));
  }
  EXPECT_EQ(json_of(Server(folder.path()).engine), unbroken(3));
}

TEST(StateFolder, NeverCallsEntriesSafeAfterAFailedSync) {
  const Folder folder;
  FaultyDisk disk;
  Server server(folder.path());
  server.take(1, false);
  disk.syncs_fail = true;
  EXPECT_THROW(server.folder.sync(), std::system_error);
  disk.syncs_fail = false;
  EXPECT_THAT([&] { server.folder.sync(); }, throws<std::system_error>("Input/output error"));
}

}  // namespace
}  // namespace tauline::test
