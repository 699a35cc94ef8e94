#pragma once

#include <deque>
#include <mutex>
#include <tuple>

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
    std::vector<Summary> summaries(const SummaryScan& scan) const override;
    void append(const Origin& origin, std::span<const NumberedFrame> frames) override;
    void put(std::span<const Record> records) override;
    void put_summaries(std::span<const Summary> summaries) override;

private:
    struct Entry {
        std::string host;
        Frame frame;
    };

    void note_coverage(const Entry& entry);
    void note_coverage_anew();

    mutable std::mutex mutex_;
    std::deque<Entry> entries_;

    // That of the entries, by host, source, problem and resolution. Seconds that follow each other are joined.
    std::map<std::tuple<std::string, std::string, std::string, Seconds>, std::vector<TimeRange>> covered_;

    std::map<std::pair<std::string, std::string>, std::uint64_t> last_numbers_;
    std::map<std::pair<std::string, std::string>, Record> records_;
    std::map<std::tuple<Seconds, Seconds, std::string>, Summary> summaries_;  // By unit, start and series.
};

}  // namespace inquest
