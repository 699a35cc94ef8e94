#pragma once

#include "alerting/detect/finding.h"

namespace inquest {

// The open findings. Each stays open while a witness speaks for it, so that one cause makes one finding.
class Casebook {
public:
    struct Change {
        Finding finding;
        bool is_new = false;
    };

    Casebook(const History& history, Seconds now);

    Finding* find(const std::string& key);
    std::vector<Finding*> starting_with(std::string_view key_prefix);
    bool has_witness(const std::string& key, const std::string& witness) const;

    // The key must have no open finding. The id follows from the key and the time of detection.
    Finding& open(Finding finding);

    // The trouble went on at `time`. If the witness says no more for `patience`, it has gone out of sight.
    static void confirm(Finding& finding, const std::string& witness, Seconds time, Seconds patience);

    // The trouble ended, as far as this witness goes. If it comes back within `linger`, it is the same finding.
    void release(const std::string& key, const std::string& witness, Seconds ended_at, Seconds linger = 0);

    // Closes the findings of these keys that have no witness left at `time`.
    void close_lapsed(std::string_view key_prefix, Seconds time);

    // The latest finding of this key that has ended and overlaps the range.
    std::optional<Finding> find_closed(const History& history, const std::string& key, TimeRange range) const;
    void amend_closed(Finding finding);

    // What must be stored, with new revisions. An open finding is among it at least once a minute.
    std::vector<Change> take_changes(Seconds now);

private:
    struct Case {
        Finding finding;
        bool is_new = true;
        Seconds stored_at = 0;
        std::string stored_content;
    };

    std::map<std::string, Case, std::less<>> open_;  // By key.
    std::map<std::string, Change> closed_;           // By id, until they are taken.
};

}  // namespace inquest
