#pragma once

#include "alerting/detect/finding.h"

namespace inquest {

// The open findings. Each stays open while a source reports it, so that one cause makes one finding.
class AlertState {
public:
    struct Change {
        Finding finding;
        bool is_new = false;
    };

    AlertState(const History& history, Seconds now);

    Finding* find(const std::string& key);
    std::vector<Finding*> starting_with(std::string_view key_prefix);
    bool has_source(const std::string& key, const std::string& source) const;

    // The key must have no open finding. The id follows from the key and the time of detection.
    Finding& open(Finding finding);

    // The trouble went on at `time`. If the source says no more for `timeout`, it has gone out of sight.
    static void confirm(Finding& finding, const std::string& source, Seconds time, Seconds timeout);

    // The trouble ended, as far as this source goes. If it comes back within `linger`, it is the same finding.
    void release(const std::string& key, const std::string& source, Seconds ended_at, Seconds linger = 0);

    // Closes the findings of these keys that have no source left at `time`.
    void close_lapsed(std::string_view key_prefix, Seconds time);

    // The latest finding of this key that has ended and overlaps the range.
    std::optional<Finding> find_closed(const History& history, const std::string& key, TimeRange range) const;
    void amend_closed(Finding finding);

    // What must be stored, with new revisions. An open finding is among it at least once a minute.
    std::vector<Change> take_changes(Seconds now);

private:
    struct Entry {
        Finding finding;
        bool is_new = true;
        Seconds stored_at = 0;
        std::string stored_content;
    };

    std::map<std::string, Entry, std::less<>> open_;  // By key.
    std::map<std::string, Change> closed_;            // By id, until they are taken.
};

}  // namespace inquest
