// Reads what the diagnosis needs of one subject on one host and server.
#pragma once

#include <map>

#include "core/config.h"
#include "core/select.h"
#include "io/diagnosis/usual.h"

namespace inquest::io {

struct Place {
    std::string host;
    std::string server;
    std::string protocol;

    // To the host and the server.
    std::vector<Condition> narrowing(std::vector<Condition> where) const;

    // The connections that carry the requests of `where`, by their state.
    Scanned calls(const History& history, const Config& config, const std::vector<Condition>& where, TimeRange range,
                  Seconds step) const;
};

class MomentReader {
public:
    // It refers to the history and the configuration.
    MomentReader(const History& history, const Config& config, std::vector<Condition> where, Place place);

    struct Read {
        Seconds step = 0;
        std::vector<Moment> moments;
    };

    // The steps in which the subject had requests. The first call also learns what is usual, from these and the week
    // before.
    Read read(TimeRange range, Seconds step);

    // Whether the subject was seen for long enough on a connection that was well.
    bool knows_usual() const;

private:
    // An operation and a size.
    using Kind = std::pair<std::string, unsigned>;

    struct Usual : Level {
        bool is_untroubled = true;
    };

    Scanned requests_in(TimeRange range, Seconds step, std::vector<std::string> more_keys = {}) const;
    Scanned calls_in(const Scanned& requests) const;
    void learn_usual(const Scanned& studied, const Scanned& its_calls);
    void add_requests(Moment& moment, const Rows& rows) const;
    void mark_broken_promises(const Scanned& requests, std::vector<Moment>& moments) const;

    const History& history_;
    const Config& config_;
    std::vector<Condition> where_;
    Place place_;
    std::map<Kind, Usual> usual_;
};

}  // namespace inquest::io
