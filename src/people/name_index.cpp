#include "people/name_index.h"

#include <algorithm>

#include <fmt/core.h>

#include "alerting/detect/finding.h"
#include "base/parallel.h"
#include "core/limit.h"
#include "io/query/view.h"
#include "links/model/datasets.h"
#include "teams/owner_fields.h"
#include "traffic/model/datasets.h"

namespace inquest {
namespace {

constexpr std::size_t kMostKeptNames = 1'000'000;

// Late data and open findings change the newest most.
Seconds kept_for(TimeRange range, Seconds now) {
    return std::clamp<Seconds>((now - range.until) / 4, 10, 6 * kHour);
}

void add_names(std::set<Name>& names, const Rows& rows) {
    for (std::size_t column = 0; column < rows.keys().size(); ++column) {
        for (Rows::TextId id = 0; id < rows.text_count(column); ++id) {
            if (const auto text = rows.text(column, id);
                !text.empty() && !(text.starts_with('(') && text.ends_with(')'))) {
                names.insert({rows.keys()[column], std::string(text)});
            }
        }
    }
}

std::vector<Name> read_names(const History& history, const Config& config, TimeRange range) {
    std::set<Name> names;
    std::vector<std::string> owner{"user", "team", "account", "job", "job_name", "program", "host"};
    add_names(names, select_by_owner(history, config, {&traffic::dataset(), range, 0, owner}).rows());
    add_names(names, history.scan({&traffic::dataset(), range, {"peer"}}).rows());
    owner.emplace_back("tenant");
    add_names(names, select_requests(history, config, {.range = range, .by = owner}).rows());
    add_names(names, select_requests(history, config, {.range = range, .by = {"server", "file"}}).rows());
    if (history.limit() == nullptr) {
        add_names(names, history.scan({&services::dataset(), range, {"user"}}).rows());
        add_names(names, history.scan({&addresses::dataset(), range, {"host"}}).rows());
    }
    for (const auto& finding : read_findings(history, range)) {
        names.insert({"finding", finding.id, fmt::format("{}: {}", finding.kind, finding.subject)});
    }
    return {names.begin(), names.end()};
}

}  // namespace

std::vector<std::pair<TimeRange, NameIndex::Names>> NameIndex::names_in(const QueryInput& input) {
    const Query& query = input.query;
    const auto* limit = input.history.limit();
    std::vector<std::string> limits;
    std::ranges::transform(limit != nullptr ? limit->where : std::vector<Condition>{}, std::back_inserter(limits),
                           &Condition::text);
    const auto viewer = input.config.fingerprint({"team", "tenant"}) + join(limits, "\n");
    const Seconds today = round_down(query.now, kDay);
    std::vector<std::pair<TimeRange, Names>> pieces;
    for (Seconds since = query.range.since; since < std::min(query.range.until, query.now + 1);
         since = pieces.back().first.until) {
        const Seconds length = since < today ? kDay : kHour;
        pieces.emplace_back(TimeRange{round_down(since, length), round_down(since, length) + length}, nullptr);
    }
    // Readers wait for each other, so that the first letters of one word do not each read the month.
    const std::lock_guard lock(mutex_);
    if (name_count_ > kMostKeptNames) {
        entries_.clear();
        name_count_ = 0;
    }
    std::vector<Entry*> own;
    std::ranges::transform(pieces, std::back_inserter(own), [&](const auto& piece) {
        return &entries_[{viewer, piece.first.since, piece.first.until}];
    });
    for_each_in_parallel(pieces.size(), [&](std::size_t i) {
        Entry& entry = *own[i];
        if (!entry.names || std::abs(query.now - entry.read_at) > kept_for(pieces[i].first, entry.read_at)) {
            entry = {
                std::make_shared<const std::vector<Name>>(read_names(input.history, input.config, pieces[i].first)),
                query.now};
        }
        pieces[i].second = entry.names;
    });
    name_count_ = 0;
    for (const auto& [key, entry] : entries_) {
        name_count_ += 1 + (entry.names ? entry.names->size() : 0);
    }
    return pieces;
}

}  // namespace inquest
