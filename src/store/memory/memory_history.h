#pragma once

#include <deque>
#include <mutex>

#include "core/history.h"

namespace inquest {

// A store that lasts as long as its process: behind the live views, and the reference for the other stores.
class MemoryHistory : public Store {
public:
    void add(std::string host, Frame frame);

    // Merges each host's frames before `time` into one, which counts as starting at the first of them.
    void merge_before(Seconds time);
    void forget_before(Seconds time);

    Scanned scan(const Scan& scan) const override;
    std::vector<Coverage> coverage(TimeRange range) const override;
    std::vector<Record> records(std::string_view collection, TimeRange range) const override;
    void append(const Origin& origin, std::span<const NumberedFrame> frames) override;
    void put(std::span<const Record> records) override;

private:
    struct Entry {
        std::string host;
        Frame frame;
    };

    mutable std::mutex mutex_;
    std::deque<Entry> entries_;
    std::map<std::pair<std::string, std::string>, std::uint64_t> last_numbers_;
    std::map<std::pair<std::string, std::string>, Record> records_;
};

}  // namespace inquest
