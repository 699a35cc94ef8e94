#include "io/capture/backing_files.h"

#include <algorithm>

#include "base/apportion.h"

namespace inquest {
namespace {

// A read reaches the file at once or never. A write may stay in its page cache until the kernel writes that back.
constexpr Seconds kReadOwedFor = 1;
constexpr Seconds kWriteOwedFor = 45;

bool writes(const Requests& requests) {
    return requests.operation == "write" || requests.operation == "commit" || requests.operation == "flush";
}

// The loop device's worker acts under the name of whoever set it up, or under none.
bool may_be_loop_worker(const OwnerName& who) {
    return who.uid.empty() || who.program.empty() || who.program == "losetup" || who.program == "mount";
}

std::vector<Requests> divided(const Requests& whole, std::span<const std::uint64_t> weights) {
    using Counted = Requests::Counted;
    std::vector<Requests> parts(weights.size(), whole);
    const auto ops = apportion(whole.ops, weights);
    for (const auto counter :
         {&Counted::bytes, &Counted::total_ns, &Counted::round_trip_ns, &Counted::unanswered, &Counted::unanswered_ns,
          &Counted::held_ns, &Counted::wire_sent_bytes, &Counted::wire_received_bytes, &Counted::retransmits,
          &Counted::in_flight, &Counted::in_flight_bytes}) {
        const auto shares = apportion(whole.counted.*counter, whole.ops > 0 ? ops : weights);
        for (std::size_t i = 0; i < parts.size(); ++i) {
            parts[i].counted.*counter = shares[i];
        }
    }
    for (std::size_t i = 0; i < parts.size(); ++i) {
        parts[i].ops = ops[i];
        parts[i].latency = {};
        parts[i].counted.oldest_ns = parts[i].counted.in_flight > 0 ? whole.counted.oldest_ns : 0;
    }
    auto to_deal = ops;
    for (const auto& bucket : whole.latency.buckets()) {
        const auto shares = apportion(bucket.count, to_deal);
        for (std::size_t i = 0; i < parts.size(); ++i) {
            if (shares[i] > 0) {
                parts[i].latency.add(bucket.index, shares[i]);
                to_deal[i] -= shares[i];
            }
        }
    }
    return parts;
}

}  // namespace

BackingFiles& BackingFiles::shared() {
    static BackingFiles files;
    return files;
}

void BackingFiles::note_use(const std::string& file, const Requests& requests, Seconds now) {
    const OwnerName& who = *requests.who;
    User& user = files_[{file, writes(requests)}][{who.uid, who.program, who.job, who.cgroup}];
    user = {who, user.owed_bytes + requests.counted.bytes + requests.counted.in_flight, now};
}

void BackingFiles::hand_over(std::vector<Requests>& all, Seconds now) {
    for (auto& [file, users] : files_) {
        const Seconds oldest = now - (file.second ? kWriteOwedFor : kReadOwedFor);
        std::erase_if(users, [&](const auto& entry) { return entry.second.seen_at < oldest; });
    }
    std::erase_if(files_, [](const auto& entry) { return entry.second.empty(); });
    if (files_.empty()) {
        return;
    }
    for (auto& requests : std::exchange(all, {})) {
        const auto file =
            may_be_loop_worker(*requests.who) ? files_.find({requests.file, writes(requests)}) : files_.end();
        if (file == files_.end()) {
            all.push_back(std::move(requests));
            continue;
        }
        Users& users = file->second;
        const bool is_any_owed =
            std::ranges::any_of(users, [](const auto& entry) { return entry.second.owed_bytes > 0; });
        const Seconds latest =
            std::ranges::max_element(users, {}, [](const auto& entry) { return entry.second.seen_at; })->second.seen_at;
        std::vector<std::uint64_t> weights;
        for (const auto& [key, user] : users) {
            weights.push_back(is_any_owed ? user.owed_bytes : user.seen_at == latest ? 1 : 0);
        }
        auto user = users.begin();
        for (auto& part : divided(requests, weights)) {
            User& own = (user++)->second;
            own.owed_bytes -= std::min(own.owed_bytes, part.counted.bytes);
            part.who = &own.who;
            if (part.ops + part.counted.in_flight > 0) {
                all.push_back(std::move(part));
            }
        }
    }
}

}  // namespace inquest
