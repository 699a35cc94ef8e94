#include "outputs/push/outbox.h"

#include <algorithm>

#include "base/bytes.h"

namespace inquest {
namespace {

constexpr std::string_view kCursorCollection = "push";
constexpr std::uint64_t kCursorFormat = 1;

// As stored; about 20,000 rows.
constexpr std::size_t kReadAtOnceBytes = 128'000;
constexpr std::size_t kParcelRows = 20'000;
constexpr std::size_t kParcelWindows = 600;

// Seconds need no fixed bounds, so their cursor is stored only once in this many frames.
constexpr std::uint64_t kSecondsPerCursor = 60;

// How far past its limit of rows a window may grow before it is capped on the way.
constexpr std::size_t kWindowSlack = 8;

class Windows {
public:
    explicit Windows(Seconds resolution) : resolution_(resolution) {}

    void add(const NumberedFrame& more) {
        const Seconds start = round_down(more.frame.start, resolution_);
        auto& window = windows_.try_emplace(start, NumberedFrame{0, {start, resolution_}}).first->second;
        window.number = more.number;
        window.frame.merge(more.frame);
        for (auto& rows : window.frame.data) {
            if (const auto limit = kWindowSlack * rows.dataset().max_rows; rows.size() > limit) {
                rows = capped(std::move(rows), limit / 2);
            }
        }
    }

    // A window that has been begun is never cut short for size.
    bool has_room_for(const Frame& frame) const {
        if (windows_.contains(round_down(frame.start, resolution_))) {
            return true;
        }
        std::size_t row_count = 0;
        for (const auto& [start, window] : windows_) {
            for (const auto& rows : window.frame.data) {
                row_count += rows.size();
            }
        }
        return row_count < kParcelRows && windows_.size() < kParcelWindows;
    }

    std::vector<NumberedFrame> by_number() && {
        std::vector<NumberedFrame> frames;
        for (auto& [start, window] : windows_) {
            window.frame.cap();
            frames.push_back(std::move(window));
        }
        std::ranges::sort(frames, {}, &NumberedFrame::number);
        return frames;
    }

private:
    Seconds resolution_;
    std::map<Seconds, NumberedFrame> windows_;
};

// The frames after `after`, up to the first that `takes` does not.
std::vector<NumberedFrame> merged_frames(const SqliteStore& store, std::uint64_t after, Seconds resolution,
                                         const auto& takes) {
    Windows windows(resolution);
    for (auto some = store.frames_after(after, kReadAtOnceBytes); !some.empty();
         some = store.frames_after(some.back().number, kReadAtOnceBytes)) {
        for (const auto& frame : some) {
            if (!takes(windows, frame)) {
                return std::move(windows).by_number();
            }
            windows.add(frame);
        }
    }
    return std::move(windows).by_number();
}

std::vector<NumberedFrame> frames_between(const SqliteStore& store, std::uint64_t after, std::uint64_t through,
                                          Seconds resolution) {
    if (resolution > 1) {
        return merged_frames(store, after, resolution,
                             [&](const Windows&, const NumberedFrame& frame) { return frame.number <= through; });
    }
    auto frames = store.frames_after(after, kReadAtOnceBytes);
    std::erase_if(frames, [&](const NumberedFrame& frame) { return frame.number > through; });
    return frames;
}

}  // namespace

Outbox::Outbox(SqliteStore& store, std::string host)
    : store_(store), host_(std::move(host)), parcel_{.origin = {.store_id = store.id()}} {
    for (const auto& record : store.records(kCursorCollection, kAllTime)) {
        ByteReader in(record.body);
        if (in.number() != kCursorFormat) {
            throw Error("a later release has noted what was sent to the hub", "use that release, or a later one");
        }
        cursor_ = {in.number(), in.number(), static_cast<Seconds>(in.number()), std::string(in.text())};
    }
}

const Parcel& Outbox::next(Seconds resolution, std::optional<Seconds> open_at) {
    if (parcel_.frames.empty() && cursor_.sent < cursor_.through) {
        parcel_.frames = frames_between(store_, cursor_.sent, cursor_.through, cursor_.resolution);
    }
    if (parcel_.frames.empty()) {
        pack_fresh(resolution, open_at);
    }
    parcel_.origin.host = parcel_.frames.empty() ? host_ : cursor_.host;
    return parcel_;
}

void Outbox::pack_fresh(Seconds resolution, std::optional<Seconds> open_at) {
    if (resolution != cursor_.resolution || host_ != cursor_.host) {
        cursor_.through = cursor_.sent;
    }
    const auto is_ready = [&](const Windows& windows, const NumberedFrame& next) {
        const bool open = open_at && round_down(next.frame.start, resolution) == round_down(*open_at, resolution);
        return !open && windows.has_room_for(next.frame);
    };
    auto frames = resolution == 1 ? store_.frames_after(cursor_.sent, kReadAtOnceBytes)
                                  : merged_frames(store_, cursor_.sent, resolution, is_ready);
    if (!frames.empty()) {
        const auto through = frames.back().number + (resolution == 1 ? kSecondsPerCursor : 0);
        store_cursor({cursor_.sent, through, resolution, host_});
        parcel_.frames = std::move(frames);
    }
}

void Outbox::delivered() {
    if (!parcel_.frames.empty()) {
        cursor_.sent = parcel_.frames.back().number;
        parcel_.frames.clear();
    }
}

void Outbox::save() {
    store_cursor(cursor_);
}

void Outbox::store_cursor(const Cursor& cursor) {
    Record record{.collection = std::string(kCursorCollection), .id = "cursor", .range = kAllTime};
    for (const std::uint64_t number : {kCursorFormat, cursor.sent, cursor.through, std::uint64_t(cursor.resolution)}) {
        put_number(record.body, number);
    }
    put_text(record.body, cursor.host);
    if (cursor.resolution > 1 || cursor_.resolution > 1) {
        store_.put_durably(record);
    } else {
        store_.put({&record, 1});
    }
    cursor_ = cursor;
}

}  // namespace inquest
