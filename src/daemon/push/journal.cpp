#include "daemon/push/journal.h"

#include <algorithm>

#include "base/log.h"

namespace inquest {
namespace {

constexpr std::size_t kMaxUnstoredPieces = 600;
constexpr std::size_t kMaxUnstoredRows = 100'000;
constexpr std::size_t kFewestRowsOfAnHour = 64;

constexpr std::string_view kGivenNameRecords = "given names";

constexpr std::string_view kForkProblem =
    "the host was copied or rolled back while it ran: counts of this time may be stored twice";

// The stored part of a run, then the part in memory. An entry in memory has its negative place for blocks.
class JoinedLog : public RunLog {
public:
    JoinedLog(const RunLog* stored, std::span<const Piece> unstored) : stored_(stored), unstored_(unstored) {}

    void visit_from(std::int64_t number, const std::function<bool(const Entry&)>& visit) const override {
        bool goes_on = true;
        if (stored_ != nullptr) {
            stored_->visit_from(number, [&](const Entry& entry) { return goes_on = visit(entry); });
        }
        for (std::size_t place = 0; goes_on && place < unstored_.size(); ++place) {
            goes_on = unstored_[place].numbers.last() < number || visit(entry_at(place));
        }
    }

    std::vector<Entry> overlapping(TimeRange interval) const override {
        auto entries = stored_ != nullptr ? stored_->overlapping(interval) : std::vector<Entry>{};
        for (std::size_t place = 0; place < unstored_.size(); ++place) {
            if (unstored_[place].interval().overlaps(interval)) {
                entries.push_back(entry_at(place));
            }
        }
        return entries;
    }

    std::optional<Frame> frame_of(const Entry& entry) const override {
        return entry.blocks.since < 0 ? unstored_[-1 - entry.blocks.since].frame : stored_->frame_of(entry);
    }

    Frame rows_in(TimeRange interval) const override {
        Frame sum = stored_ != nullptr ? stored_->rows_in(interval) : Frame{};
        for (const auto& piece : unstored_) {
            if (piece.interval().overlaps(interval)) {
                sum.merge(piece.frame);
            }
        }
        return sum;
    }

private:
    Entry entry_at(std::size_t place) const {
        const auto& [numbers, frame, is_complete] = unstored_[place];
        return {{numbers, {frame.start, frame.span, {}, frame.coverage}, is_complete},
                {-1 - static_cast<std::int64_t>(place), 0}};
    }

    const RunLog* stored_;
    std::span<const Piece> unstored_;
};

// Sums the first pieces by minute or by hour, as the store would have done in time.
void roll_up_first(std::vector<Piece>& pieces, std::size_t count, Seconds unit) {
    std::map<std::pair<Seconds, Seconds>, Piece> sums;
    for (const auto& piece : std::span(pieces).first(count)) {
        const Seconds span = std::max(unit, piece.frame.span);
        const Seconds start = round_down(piece.frame.start, span);
        sums.try_emplace({start, span}, Piece{{}, {start, span}, true}).first->second.merge(piece);
    }
    pieces.erase(pieces.begin(), pieces.begin() + count);
    for (auto& [interval, sum] : sums) {
        sum.frame.cap();
        pieces.push_back(std::move(sum));
    }
    std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.numbers.last(); });
}

}  // namespace

Journal::Journal(SqliteStore& store, std::string host, std::string sender, const Instant& now)
    : store_(store), state_{{std::move(host)}, std::move(sender)}, latest_(now), store_instance_(store.instance_id()) {
    begin_run();
    try {
        store_.add(state_.live, {});  // Lists what an earlier release has stored.
    } catch (const Error& error) {
        state_.problem = error.what();
    }
}

void Journal::begin_run() {
    state_.live.run = kRunPrefix + random_id();
    last_number_ = confirmed_ = 0;
    offered_.clear();
    began_ = latest_.since_boot();
}

void Journal::append(Frame frame) {
    if (unstored_.empty() || unstored_.back().origin != state_.live) {
        unstored_.push_back({state_.live});
    }
    if (++last_number_ == 1) {
        never_stored_.insert(state_.live);
    }
    unstored_.back().pieces.push_back({RangeSet({last_number_, last_number_ + 1}), std::move(frame)});
}

void Journal::add(std::vector<Frame> frames, const Instant& now) {
    const std::lock_guard lock(mutex_);
    // A machine that resumes from a snapshot has its clock set. Its other self may have gone on with the run.
    if (now.clock_was_stepped_since(std::exchange(latest_, now))) {
        begin_run();
        state_.sender = random_id();
    }
    // A store that was replaced may lack the beginning of the run.
    if (auto instance = store_.instance_id(); instance != store_instance_) {
        store_instance_ = std::move(instance);
        begin_run();
    }
    for (auto& frame : frames) {
        append(std::move(frame));
    }
}

// Totals survive for weeks: seconds become minutes and hours, and those drop keys, before the oldest is dropped.
void Journal::keep_within_limits() {
    const auto is_over = [&] {
        std::size_t pieces = 0;
        std::size_t rows = 0;
        for (const auto& run : unstored_) {
            pieces += run.pieces.size();
            for (const auto& piece : run.pieces) {
                rows += piece.frame.row_count();
            }
        }
        return pieces > kMaxUnstoredPieces || (rows > kMaxUnstoredRows && pieces > 1);
    };
    for (const Seconds unit : {kMinute, kHour}) {
        for (auto& [origin, pieces] : unstored_) {
            if (is_over()) {
                roll_up_first(pieces, origin == state_.live ? pieces.size() * 3 / 4 : pieces.size(), unit);
            }
        }
    }
    for (auto& run : unstored_) {
        for (auto piece = run.pieces.begin(); piece != run.pieces.end() && piece->is_complete && is_over(); ++piece) {
            for (auto& rows : piece->frame.data) {
                rows = capped(std::move(rows), kFewestRowsOfAnHour);
            }
        }
    }
    while (is_over() && (unstored_.size() > 1 || unstored_.front().pieces.front().is_complete)) {
        auto& oldest = unstored_.front();
        oldest.pieces.erase(oldest.pieces.begin());
        if (oldest.pieces.empty()) {
            never_stored_.erase(oldest.origin);
            unstored_.erase(unstored_.begin());
        }
    }
}

void Journal::flush() {
    const std::lock_guard lock(mutex_);
    try {
        for (; !unstored_.empty(); unstored_.erase(unstored_.begin())) {
            store_.add(unstored_.front().origin, unstored_.front().pieces);
            never_stored_.erase(unstored_.front().origin);
            state_.problem.clear();
        }
    } catch (const std::exception& error) {
        state_.problem = error.what();
        keep_within_limits();
        throw;
    }
}

Journal::State Journal::state() const {
    const std::lock_guard lock(mutex_);
    return state_;
}

std::vector<Origin> Journal::runs() const {
    const std::lock_guard lock(mutex_);
    std::vector<Origin> runs;
    for (auto run = unstored_.rbegin(); run != unstored_.rend(); ++run) {
        runs.push_back(run->origin);
    }
    try {
        std::ranges::copy(store_.runs(), std::back_inserter(runs));
    } catch (const Error& error) {
        log_debug(error.what());  // What is in memory must go out all the same.
    }
    return runs;
}

void Journal::read(const Origin& origin, const std::function<void(const RunLog&)>& look) const {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(unstored_, origin, &Unstored::origin);
    const auto unstored = found == unstored_.end() ? std::span<const Piece>() : found->pieces;
    if (never_stored_.contains(origin) || (origin == state_.live && last_number_ == 0)) {
        look(JoinedLog(nullptr, unstored));
    } else {
        store_.read_run(origin, [&](const RunLog& stored) { look(JoinedLog(&stored, unstored)); });
    }
}

std::int64_t Journal::offer(const Origin& origin, std::int64_t number, const std::string& outbox) {
    const std::lock_guard lock(mutex_);
    if (origin != state_.live) {
        return INT64_MAX;
    }
    std::int64_t before = 0;
    for (const auto& [each, highest] : offered_) {
        before = std::max(before, highest);
    }
    offered_[outbox] = std::max(offered_[outbox], number);
    return before;
}

std::int64_t Journal::offered_by_others(const Origin& origin, const std::string& outbox,
                                        const std::string& store) const {
    const std::lock_guard lock(mutex_);
    std::int64_t most = origin == state_.live ? 0 : INT64_MAX;
    for (const auto& [other, highest] : offered_) {
        const auto its = stores_.find(other);
        if (other != outbox && (store.empty() || (its != stores_.end() && its->second == store))) {
            most = std::max(most, highest);
        }
    }
    return most;
}

void Journal::confirm(const Origin& origin, const Cursor& cursor, const std::string& outbox, const std::string& store) {
    const std::lock_guard lock(mutex_);
    stores_[outbox] = store;
    if (origin == state_.live) {
        confirmed_ = std::max(confirmed_, cursor.numbers.last());
    }
    if (cursor.host == origin.host || given_names_[origin] == cursor.host) {
        return;
    }
    try {
        store_.put(
            std::array{Record{std::string(kGivenNameRecords), Cursor::record_id(origin), kAllTime, 1, cursor.host}});
        given_names_[origin] = cursor.host;
    } catch (const Error& error) {
        log_debug(error.what());  // The next receipt tries again.
    }
}

RunPast Journal::past_of(const Origin& origin) const {
    if (origin == state().live) {
        return {};
    }
    try {
        const auto given = store_.record(kGivenNameRecords, Cursor::record_id(origin));
        return {given ? given->body : "", origin.run == kFormat1Run ? store_.id() : ""};
    } catch (const Error& error) {
        if (origin.run == kFormat1Run) {
            throw;
        }
        log_debug(error.what());  // What is in memory must go out all the same.
        return {};
    }
}

bool Journal::end_run(const Origin& origin, Seconds least_age) {
    const std::lock_guard lock(mutex_);
    if (origin == state_.live && latest_.since_boot() - began_ >= least_age) {
        begin_run();
    }
    return origin != state_.live;
}

// The frames that were made before the copy and not yet confirmed may have come from the other process too.
void Journal::fork(const Origin& origin, std::optional<std::int64_t> last_own) {
    std::unique_lock lock(mutex_);
    const auto after = last_own.value_or(origin == state_.live ? confirmed_ : 0);
    lock.unlock();
    Frame note;
    read(origin, [&](const RunLog& log) {
        log.visit_from(after + 1, [&](const RunLog::Entry& entry) {
            note.start = entry.piece.frame.start;
            for (const auto& covered : entry.piece.frame.coverage) {
                note.cover({covered.source, covered.range, std::string(kForkProblem)});
            }
            return true;
        });
    });
    lock.lock();
    const Origin heir{origin.host, kRunPrefix + random_id()};
    if (never_stored_.contains(origin)) {
        never_stored_.insert(heir);
    } else {
        store_.split_run(origin, after, heir);
    }
    if (const auto run = std::ranges::find(unstored_, origin, &Unstored::origin); run != unstored_.end()) {
        const auto first = std::ranges::find_if(run->pieces, [&](const Piece& p) { return p.numbers.last() > after; });
        Unstored moved{heir, {first, run->pieces.end()}};
        run->pieces.erase(first, run->pieces.end());
        unstored_.insert(std::next(run), std::move(moved));
        std::erase_if(unstored_, [](const Unstored& each) { return each.pieces.empty(); });
    }
    begin_run();
    state_.sender = random_id();
    if (!note.coverage.empty()) {
        append(std::move(note));
    }
}

}  // namespace inquest
