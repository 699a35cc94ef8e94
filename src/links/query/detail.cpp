#include "links/query/detail.h"

#include <algorithm>
#include <numeric>

#include "core/projection.h"
#include "identity/directory.h"
#include "links/query/claim.h"
#include "teams/owner_fields.h"

namespace inquest {
namespace {

bool is_always_kept(std::string_view key) {
    return std::ranges::count(std::array{"user", "site", "service", "basis", "dscp", "class"}, key) > 0;
}

Rows with_heaviest_peers(const Rows& entries) {
    const auto peer = entries.column("peer");
    const auto user = entries.column("user");
    std::vector<std::uint32_t> order(entries.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, std::greater{}, [&](std::uint32_t row) {
        const auto text = entries.key(row, peer);
        return std::tuple(text != kOther, entries.value(row, ledger::offered_bytes), text);
    });
    Rows result(entries.dataset());
    Rows owners(entries.dataset());
    std::vector<std::string_view> texts(entries.keys().size());
    for (const auto row : order) {
        std::array<Rows::TextId, kMaxKeys> ids{};
        std::ranges::copy(entries.ids(row), ids.begin());
        ids[peer] = 0;
        const auto known = owners.size();
        const bool is_first = owners.row_of_ids({ids.data(), texts.size()}) == known;
        for (std::size_t column = 0; column < texts.size(); ++column) {
            texts[column] = entries.key(row, column);
        }
        texts[peer] = is_first || texts[user].starts_with('(') ? texts[peer] : kOther;
        result.add(result.row(texts), entries, row);
    }
    return result;
}

}  // namespace

Detail Detail::of_owners() {
    return {{"host", "uid", "program", "job", "unwatched_peer"}, true};
}

Detail Detail::of_flows() {
    const auto& keys = ledger::entries().keys;
    return {{keys.begin(), keys.end()}, true};
}

Detail Detail::of(const Query& query) {
    Detail detail{query.by.empty() ? of_owners().keys : ledger::Names(query.by.begin(), query.by.end())};
    detail.keys.erase("none");
    for (const auto& condition : query.where) {
        detail.keys.insert(condition.field);
    }
    // Two clusters may have a job's number, and only its host tells.
    if (std::erase_if(detail.keys, is_owner_field) > 0 || detail.keys.contains("job")) {
        detail.keys.insert({"host", "uid", "program", "job"});
    }
    return detail;
}

bool Detail::is_within(const Detail& other) const {
    return (!tells_peers || other.tells_peers) && std::ranges::all_of(keys, [&](const std::string& key) {
               return is_always_kept(key) || other.keys.contains(key);
           });
}

Rows reduced(const Rows& entries, const Detail& detail) {
    constexpr Rows::TextId kUnseen = UINT32_MAX;
    const auto& keys = entries.keys();
    const auto mask_of = [&](const auto& holds) {
        std::uint32_t mask = 0;
        for (std::size_t column = 0; column < keys.size(); ++column) {
            mask |= holds(keys[column]) ? 1U << column : 0;
        }
        return mask;
    };
    const auto owners = Detail::of_owners();
    const auto of_owner = mask_of([&](const std::string& key) { return owners.keys.contains(key); });
    const auto host = 1U << entries.column(kHostKey);
    const auto peer = 1U << entries.column("peer");
    const auto of_all = (detail.tells_peers ? peer : 0) | mask_of([&](const std::string& key) {
                            return is_always_kept(key) || detail.keys.contains(key);
                        });
    const std::array columns{entries.column("user"), entries.column("basis"), entries.column("service"),
                             entries.column("job")};

    Rows result(entries.dataset());
    std::vector<std::vector<Rows::TextId>> own_ids;  // The last of each is that of the empty text.
    own_ids.reserve(keys.size());
    for (std::size_t column = 0; column < keys.size(); ++column) {
        own_ids.emplace_back(entries.text_count(column) + 1, kUnseen);
    }
    std::array<Rows::TextId, kMaxKeys> ids{};
    for (std::size_t row = 0; row < entries.size(); ++row) {
        const auto user = entries.key(row, columns[0]);
        // A service's notes name its host, and a name that comes late holds only on one.
        const bool needs_host = !entries.key(row, columns[2]).empty() || is_provisional("user", user) ||
                                (detail.keys.contains("job") && is_provisional("job", entries.key(row, columns[3])));
        const auto kept = of_all | (needs_host ? host : 0) | (user.starts_with('(') ? peer : 0) |
                          (names_a_person(user, entries.key(row, columns[1])) ? 0 : of_owner);
        for (std::size_t column = 0; column < keys.size(); ++column) {
            const bool is_kept = (kept >> column & 1) != 0;
            auto& id = is_kept ? own_ids[column][entries.ids(row)[column]] : own_ids[column].back();
            if (id == kUnseen) {
                id = result.intern(column, is_kept ? entries.key(row, column) : "");
            }
            ids[column] = id;
        }
        result.add(result.row_of_ids({ids.data(), keys.size()}), entries, row);
    }
    return detail.tells_peers && !detail.keys.contains("peer") ? with_heaviest_peers(result) : result;
}

}  // namespace inquest
