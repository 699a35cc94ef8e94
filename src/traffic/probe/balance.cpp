#include "traffic/probe/balance.h"

#include <algorithm>
#include <utility>

#include "base/address.h"

namespace inquest {
namespace {

// After this long, the missing packets are taken to have been dropped between the two hooks, as by a firewall.
constexpr int kLongestDebtTicks = 3;

// What may be between an uplink and its socket at the turn of a second, for each measure.
constexpr std::array<std::int64_t, 4> kInTransit{0, 512'000, 0, 400};

std::size_t unattributed_row(Rows& owned, std::string_view site, std::string_view local_site, std::string_view local,
                             std::string_view peer, std::string_view protocol, std::string_view dscp) {
    return owned.row({kUnattributed, "", kUnattributed, kUnattributed, "", site, local_site, local, peer, protocol, "",
                      "", "", dscp});
}

}  // namespace

// Takes from both as much as both have.
Balance::Shares Balance::take(Shares& surplus, Amounts& wanted) {
    Shares share{};
    for (std::size_t i = 0; i < kMeasures; ++i) {
        share[i] = std::min<std::uint64_t>(surplus[i], wanted[i]);
        surplus[i] -= share[i];
        wanted[i] -= static_cast<std::int64_t>(share[i]);
    }
    return share;
}

void Balance::settle(Account& account, bool last) {
    for (std::size_t i = 0; i < kMeasures; ++i) {
        const std::int64_t fresh = account.on_uplinks[i] - account.owned[i];
        const std::int64_t balance = account.carried[i] + fresh;
        // A whole window may wait to be decrypted, however little has come out of the tunnel yet.
        const std::int64_t most = account.has_tunnel ? kInTransit[i] : std::min(kInTransit[i], account.owned[i] / 50);
        const std::int64_t held = last ? 0 : std::clamp<std::int64_t>(fresh, 0, most);
        account.due[i] = std::max<std::int64_t>(balance - held, 0);
        account.carried[i] = balance - account.due[i];
        account.held[i] = std::max<std::int64_t>(account.carried[i], 0);
        account.ticks_in_debt[i] = account.carried[i] < 0 ? account.ticks_in_debt[i] + 1 : 0;
        if (account.ticks_in_debt[i] > kLongestDebtTicks) {
            account.carried[i] = std::min<std::int64_t>(fresh, 0);
            account.ticks_in_debt[i] = 0;
        }
    }
}

void Balance::note_new_sites() {
    ticks_to_offset_ = kLongestDebtTicks;
}

// Pays one site's debt with another's surplus.
void Balance::offset_sites() {
    for (std::size_t i = 0; i < kMeasures; ++i) {
        const auto balance = [i](const Account& one) { return one.carried[i] + one.on_uplinks[i] - one.owned[i]; };
        for (auto& [site, debtor] : accounts_) {
            // What stays on the host is always in debt, and to nobody.
            if (traffic::stays_on_host(site) || balance(debtor) >= 0) {
                continue;
            }
            for (auto& [other_site, creditor] : accounts_) {
                const auto moved = std::max<std::int64_t>(0, std::min(-balance(debtor), balance(creditor)));
                debtor.carried[i] += moved;
                creditor.carried[i] -= moved;
            }
        }
    }
}

// Gives what is due and what is held to the peers for which the uplinks counted more than the owners did.
void Balance::identify_peers(Rows& owned, const Rows& fresh_uplinks, std::string_view dscp) {
    Rows uplinks = std::exchange(held_, Rows(traffic::dataset(), uplink_keys()));
    uplinks.merge(fresh_uplinks);
    // NAT changes the local address between the two hooks, so that is left out of the comparison.
    // A row that has a wire peer may have had any protocol there. A subscriber's has its group in that place.
    Rows known(owned.dataset(), {"site", "peer", "protocol"});
    for (std::size_t row = 0; row < owned.size(); ++row) {
        const auto key = [&](traffic::Key column) { return owned.key(row, column); };
        known.add(key(traffic::wire_peer).empty()
                      ? known.row({key(traffic::site), key(traffic::peer), key(traffic::protocol)})
                      : known.row({key(traffic::site), key(traffic::wire_peer),
                                   is_group(key(traffic::peer)) ? key(traffic::peer) : ""}),
                  owned.values(row));
    }
    for (std::size_t row = 0; row < uplinks.size(); ++row) {
        const auto key = [&](std::size_t column) { return uplinks.key(row, column); };
        auto& account = accounts_.find(key(0))->second;
        if (account.due == Amounts{} && account.held == Amounts{}) {
            continue;
        }
        bool has_owner = false;
        Shares surplus{};
        std::copy_n(uplinks.values(row).begin(), kMeasures, surplus.begin());
        for (const auto protocol :
             is_group(key(2)) ? std::array{key(2), key(2)} : std::array{key(4), std::string_view{}}) {
            const auto of_owners = known.values(known.row({key(0), key(3), protocol}));
            has_owner = has_owner || of_owners[traffic::received_bytes] > 0;
            for (std::size_t i = 0; i < kMeasures; ++i) {
                const auto matched = std::min(of_owners[i], surplus[i]);
                of_owners[i] -= matched;
                surplus[i] -= matched;
            }
        }
        // A packet that is on its way is most likely one of a peer that has an owner.
        const auto held_first = has_owner ? take(surplus, account.held) : Shares{};
        if (const auto due = take(surplus, account.due); due != Shares{}) {
            owned.add(unattributed_row(owned, key(0), key(1), key(2), key(3), key(4), dscp), due);
        }
        for (const auto& held : {held_first, take(surplus, account.held)}) {
            if (held != Shares{}) {
                held_.add(held_.row({key(0), key(1), key(2), key(3), key(4)}), held);
            }
        }
    }
}

void Balance::close(Rows& owned, const Rows& uplinks, std::string_view own_site, bool last, std::string_view dscp) {
    const auto sum_by_site = [&](const Rows& rows, std::size_t column, Amounts Account::* side) {
        std::vector<Amounts*> sums;
        sums.reserve(rows.text_count(column));
        for (Rows::TextId id = 0; id < rows.text_count(column); ++id) {
            sums.push_back(&(accounts_[std::string(rows.text(column, id))].*side));
        }
        for (std::size_t row = 0; row < rows.size(); ++row) {
            for (std::size_t i = 0; i < kMeasures; ++i) {
                (*sums[rows.ids(row)[column]])[i] += static_cast<std::int64_t>(rows.value(row, i));
            }
        }
    };
    sum_by_site(owned, traffic::site, &Account::owned);
    sum_by_site(uplinks, 0, &Account::on_uplinks);
    for (std::size_t row = 0; row < owned.size(); ++row) {
        if (!owned.key(row, traffic::wire_peer).empty()) {
            accounts_.find(owned.key(row, traffic::site))->second.has_tunnel = true;
        }
    }

    if (ticks_to_offset_ > 0) {
        --ticks_to_offset_;
        offset_sites();
    }

    bool any_open = !held_.empty();
    for (auto& [site, account] : accounts_) {
        settle(account, last);
        any_open = any_open || account.due != Amounts{} || account.held != Amounts{};
    }
    if (any_open) {
        identify_peers(owned, uplinks, dscp);
    }
    for (auto& [site, account] : accounts_) {
        if (account.due != Amounts{}) {
            Shares rest{};
            std::copy(account.due.begin(), account.due.end(), rest.begin());
            owned.add(unattributed_row(owned, site, own_site, kOther, kOther, kOther, dscp), rest);
        }
        account.owned = account.on_uplinks = {};
        account.has_tunnel = false;
    }
}

}  // namespace inquest
