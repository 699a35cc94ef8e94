#include "store/clickhouse/writer.h"

#include <utility>

#include "store/clickhouse/reading.h"
#include "store/clickhouse/schema.h"

namespace inquest::clickhouse {
namespace {

// Every insert makes a part that ClickHouse must merge, so small ones wait for company.
constexpr std::chrono::milliseconds kBetweenSmallInserts{500};
constexpr std::size_t kLargeInsertBytes = 8'000'000;
constexpr std::size_t kFullInsertBytes = 32'000'000;
constexpr std::chrono::seconds kLongestWaitForRoom{30};

// A frame of a minute is sent just after its end, and should still get its own ingest window.
constexpr Seconds kOnTime = 90;

// Runs come and go. Forgetting them costs one more row of coverage for each that is live.
constexpr std::size_t kMostRememberedIntervals = 200'000;

}  // namespace

std::string imported_id(const Origin& origin) {
    return origin.host + "\n" + origin.run;
}

// A roll-up seals an ingest window before it reads it. So if the ingest window is still open after the insert, the
// roll-up will see it.
void insert_blocks(Client& client, InsertBatch& blocks, Progress& progress) {
    for (Seconds earliest = -1; blocks.size() > 0 && earliest < progress.sealed;) {
        const Seconds first = std::max(wall_seconds() - kOnTime, progress.sealed);
        earliest = blocks.stamp({first, first + kDay});
        client.insert(kBlocks, blocks.columns(), blocks.size());
        progress = read_progress(client);
    }
}

void insert_coverage(Client& client, const std::vector<Coverage>& coverage) {
    auto columns = columns_of(kCoverage);
    for (const auto& interval : coverage) {
        columns[0].add(interval.host);
        columns[1].add(interval.source);
        columns[2].add(interval.problem);
        columns[3].add(interval.resolution);
        columns[4].add(interval.range.since);
        columns[5].add(interval.range.until);
    }
    client.insert(kCoverage, columns, coverage.size());
}

void Writer::learn_imports() {
    std::map<std::string, std::uint64_t> imported;
    for (const auto& record : Reader(client_).records(kImportedCollection, kAllTime)) {
        imported[record.id] = record.revision;
    }
    const std::lock_guard lock(mutex_);
    imported_ = std::move(imported);
}

void Writer::append(const Origin& origin, std::span<const NumberedFrame> frames, std::optional<CursorChange> cursor) {
    std::unique_lock lock(mutex_);
    if (!group_done_.wait_for(lock, kLongestWaitForRoom, [&] { return open_->blocks.bytes() < kFullInsertBytes; })) {
        throw Error("ClickHouse takes batches more slowly than they come");
    }
    const auto group = open_;
    const auto imported = imported_.find(imported_id(origin));
    for (const auto& numbered : frames) {
        if (imported == imported_.end() || numbered.number > imported->second) {
            group->blocks.add(origin, numbered);
            for (const auto& interval : numbered.frame.coverage) {
                group->coverage.emplace_back(origin.run, Coverage{interval.source, interval.range, interval.problem,
                                                                  origin.host, numbered.frame.span});
            }
        }
    }
    if (cursor) {
        group->before_rows.push_back(std::move(cursor->before_rows));
        group->after_rows.push_back(std::move(cursor->after_rows));
    }
    group_grew_.notify_one();
    group_done_.wait(lock, [&] { return group->done || !sending_; });
    if (!group->done) {
        send_open_group(lock);
    }
    if (group->failure) {
        throw Error(*group->failure);
    }
}

void Writer::send_open_group(std::unique_lock<std::mutex>& lock) {
    sending_ = true;
    group_grew_.wait_until(lock, send_at_, [&] { return open_->blocks.bytes() >= kLargeInsertBytes; });
    send_at_ = std::chrono::steady_clock::now() + kBetweenSmallInserts;
    const auto group = std::exchange(open_, std::make_shared<Group>(client_.catalog()));
    group_done_.notify_all();
    lock.unlock();
    try {
        insert_records(client_, group->before_rows);
        insert_blocks(client_, group->blocks, progress_);
        // Coverage follows the rows, since it vouches for them.
        insert_coverage(client_, extended(group->coverage));
        insert_records(client_, group->after_rows);
    } catch (const std::exception& error) {
        group->failure = error.what();
    }
    lock.lock();
    group->done = true;
    sending_ = false;
    group_done_.notify_all();
}

// An interval that goes on from a stored one keeps its beginning, and so replaces it.
// A host's backlog and its live data come in turns, so each run goes on from its own.
std::vector<Coverage> Writer::extended(const std::vector<std::pair<std::string, Coverage>>& coverage) {
    std::map<std::tuple<std::string, std::string, std::string, Seconds, Seconds>, Coverage> distinct;
    for (auto [origin, interval] : coverage) {
        Coverage& latest = latest_[{origin, interval.host, interval.source}];
        if (latest.problem == interval.problem && latest.resolution == interval.resolution &&
            latest.range.since <= interval.range.since && interval.range.since <= latest.range.until) {
            interval.range = {latest.range.since, std::max(latest.range.until, interval.range.until)};
        }
        latest = interval;
        auto& known =
            distinct[{interval.host, interval.source, interval.problem, interval.resolution, interval.range.since}];
        if (interval.range.until >= known.range.until) {
            known = std::move(interval);
        }
    }
    if (latest_.size() > kMostRememberedIntervals) {
        latest_.clear();
    }
    std::vector<Coverage> result;
    result.reserve(distinct.size());
    for (auto& [key, interval] : distinct) {
        result.push_back(std::move(interval));
    }
    return result;
}

}  // namespace inquest::clickhouse
