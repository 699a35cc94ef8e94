#pragma once

#include "store/sqlite/sqlite_store.h"

namespace inquest {

// Frames to send, under the name of the host that they are sent for.
struct Parcel {
    Origin origin;
    std::vector<NumberedFrame> frames;
};

// Hands out an agent's stored frames until a hub has them all.
//
// A hub drops a frame whose number it has seen, so a number must mean the same content however often it is sent.
// Seconds are sent as they are stored. At a coarser resolution, a parcel's frames are merged by window, each under
// the highest number in it. The parcel's bounds are stored before it leaves, so a retry after a crash or a change of
// resolution merges the same frames in the same way.
class Outbox {
public:
    Outbox(SqliteStore& store, std::string host);

    // The same frames again until `delivered` is called; none if there is nothing to send.
    // The window that holds `open_at` waits for the rest of its frames. Without it, everything goes.
    const Parcel& next(Seconds resolution, std::optional<Seconds> open_at);

    void delivered();

    // Spares the next start from sending the last frames again.
    void save();

private:
    // Frames after `sent`, up to `through`, may have reached a hub under `host` at this resolution.
    struct Cursor {
        std::uint64_t sent = 0;
        std::uint64_t through = 0;
        Seconds resolution = 1;
        std::string host;
    };

    void store_cursor(const Cursor& cursor);
    void pack_fresh(Seconds resolution, std::optional<Seconds> open_at);

    SqliteStore& store_;
    std::string host_;
    Cursor cursor_;
    Parcel parcel_;
};

}  // namespace inquest
