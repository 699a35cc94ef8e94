#include "io/capture/tally.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "io/model/errors.h"
#include "io/model/protocols.h"

namespace inquest {
namespace {

// A request that seems to be in flight for this long is checked.
constexpr std::uint64_t kCheckedFromNs = kNsPerSecond / 2;

// No row has this error. It keeps the requests that a limit holds apart from the others.
constexpr std::uint64_t kHeldByLimit = 255;

unsigned field_of(std::uint64_t key, unsigned from, unsigned to) {
    return key >> from & ((1U << (to - from)) - 1);
}

bool is_counted(std::uint64_t key) {
    return field_of(key, KEY_PARTY, KEY_OPERATION) != PARTY_NOT_COUNTED;
}

std::uint64_t take(auto& counter) {
    const std::atomic_ref shared(counter);
    return shared.load(std::memory_order_relaxed) == 0 ? 0 : shared.exchange(0);
}

}  // namespace

void Tally::listen(const bpf_map* events) {
    const auto keep = [](void* own, void* data, std::size_t size) noexcept {
        auto& self = *static_cast<Tally*>(own);
        slow_event slow{};
        std::memcpy(&slow, data, std::min(size, sizeof slow));
        if (slow.kind == TALLY_EVENT_SLOW) {
            self.slow_.push_back(slow);
        } else {
            self.received_.emplace_back(static_cast<char*>(data), static_cast<char*>(data) + size);
        }
        return 0;
    };
    events_.reset(ring_buffer__new(bpf_map__fd(events), keep, this, nullptr));
    if (!events_) {
        throw bpf_error("read a probe's events", errno);
    }
}

void Tally::report_requests_from(std::int64_t slow_request_ns) {
    std::atomic_ref(state_.slow_request_ns) = slow_request_ns;
}

std::vector<std::vector<char>> Tally::take_events() {
    ring_buffer__consume(events_.get());
    return std::exchange(received_, {});
}

std::vector<Tally::Slot> Tally::in_flight() const {
    std::vector<Slot> all;
    for (std::uint32_t index = 0; index < PENDING_SLOTS; ++index) {
        if (std::atomic_ref(state_.pending_ids[index]).load(std::memory_order_relaxed) == 0) {
            continue;
        }
        const std::atomic_ref began(slots_.get()[index].began_ns);
        const __u64 before = began;
        if (const Slot slot{index, slots_.get()[index]}; before != 0 && began == before) {
            all.push_back(slot);
        }
    }
    return all;
}

bool Tally::settle(const Slot& slot, __u64 how, __u64 ended_ns) const {
    return run_once(settle_, std::array<__u64, 4>{slot.index, slot.request.began_ns, how, ended_ns}) != 0;
}

void Tally::add_in_flight(Sums& sums) const {
    const auto slots = in_flight();
    const auto now_ns = static_cast<std::uint64_t>(monotonic_ns());
    for (const auto& slot : slots) {
        const pending& request = slot.request;
        const std::uint64_t age_ns = now_ns - std::min<std::uint64_t>(now_ns, request.began_ns);
        if (age_ns >= kCheckedFromNs && settle(slot)) {
            continue;
        }
        const bool is_held = request.held_ns == UNKNOWN_NS;
        Requests& sum = sums[request.key | (is_held ? kHeldByLimit << KEY_ERROR : 0)].first;
        sum.counted.in_flight += 1;
        sum.counted.in_flight_bytes += request.bytes;
        sum.counted.oldest_ns = std::max(sum.counted.oldest_ns, age_ns);
        if (request.queued_ns == 0) {
            sum.unsent += 1;
        } else {
            sum.oldest_sent_ns =
                std::max(sum.oldest_sent_ns, now_ns - std::min<std::uint64_t>(now_ns, request.queued_ns));
        }
    }
}

// A program that was running when the epoch changed may add to the old half after it was read. So each half is read
// again a tick later, and only then gives up its keys. That spares the tick a wait for the kernel.
void Tally::take_rows(unsigned half, Sums& sums, bool are_stragglers) {
    for (std::size_t index = 0; index < TALLY_ROWS; ++index) {
        const std::atomic_ref key(state_.row_keys[half][index]);
        tally_row& row = rows_.get()[half * std::size_t{TALLY_ROWS} + index];
        if ((key != 0 || index == TALLY_LAST_ROW) && std::atomic_ref(row.total_ns) + std::atomic_ref(row.untimed) > 0) {
            auto& [sum, untimed] = sums[key];
            for (unsigned bucket = 0; bucket < TALLY_BUCKETS; ++bucket) {
                if (const auto count = take(row.latency[bucket])) {
                    sum.latency.add(TALLY_FIRST_BUCKET + bucket, count);
                    sum.ops += count;
                }
            }
            const auto total_ns = take(row.total_ns);
            const auto unsplit_ns = take(row.unsplit_ns);
            sum.counted.total_ns += total_ns;
            sum.counted.unanswered_ns += unsplit_ns;
            sum.counted.round_trip_ns += total_ns - std::min(total_ns, unsplit_ns + take(row.queue_ns));
            sum.counted.unanswered = std::min(sum.ops, sum.counted.unanswered + take(row.unsplit));
            sum.counted.bytes += take(row.bytes);
            sum.least_round_trip_ns = std::max(sum.least_round_trip_ns, take(row.least_round_trip_ns));
            untimed += take(row.untimed);
        }
        if (are_stragglers && key != 0) {
            key = 0;
        }
    }
}

const OwnerName& Tally::owner_of(unsigned party) {
    if (party < FIRST_PARTY) {
        return party == PARTY_UNKNOWN
                   ? nobody()
                   : owner_names_.name({.program = party == PARTY_KERNEL ? PROGRAM_KERNEL : PROGRAM_OVERFLOW});
    }
    parties_.use(party);
    owner who = state_.parties[party];
    if (who.uid != UNKNOWN_UID) {
        return owner_names_.name(who);
    }
    who.uid = 0;
    const auto& known = owner_names_.name(who);
    return cgroups_.try_emplace(party, OwnerName{nobody().user, "", nobody().program, known.job, known.cgroup})
        .first->second;
}

void Tally::name_row(Requests& requests, std::uint64_t key, const Namer& name) {
    requests.who = is_counted(key) ? &owner_of(field_of(key, KEY_PARTY, KEY_OPERATION)) : nullptr;
    if (key == 0) {
        requests.server = requests.file = requests.operation = kOverflow;
        return;
    }
    const auto size = field_of(key, KEY_SIZE, KEY_ERROR);
    const auto error = field_of(key, KEY_ERROR, KEY_IS_USED);
    requests.size_shift = size == 0 ? 0 : size + SIZE_SHIFT_OF_ZERO;
    name(requests,
         {static_cast<std::uint32_t>(key), field_of(key, KEY_OPERATION, KEY_SIZE), error == kHeldByLimit ? 0 : error});
    if (error == kHeldByLimit) {
        requests.error = io::kLimitError;
    }
}

std::vector<Requests> Tally::drain(const Namer& name, Frame& frame) {
    Sums sums;
    add_in_flight(sums);
    const unsigned half = state_.epoch % 2;
    take_rows(1 - half, sums, true);
    ++std::atomic_ref(state_.epoch);
    take_rows(half, sums, false);
    std::ranges::for_each(state_.slow_reported, [](__u32& count) { take(count); });

    std::vector<Requests> all;
    for (auto& [key, entry] : sums) {
        auto& [sum, untimed] = entry;
        if (untimed > 0 && is_counted(key)) {
            // Left at zero, their time would make the others look quick.
            const auto assumed_ns = sum.ops > 0 ? sum.counted.total_ns / sum.ops * untimed : 0;
            sum.counted.total_ns += assumed_ns;
            sum.counted.unanswered_ns += assumed_ns;
            sum.counted.unanswered += untimed;
            sum.ops += untimed;
            frame.count_loss(io::source_of(protocol_),
                             "requests were counted but not timed, and any error of theirs is unknown: too many were "
                             "in flight, or their end was missed",
                             untimed);
        }
        name_row(sum, key, name);
        all.push_back(std::move(sum));
    }

    ring_buffer__consume(events_.get());
    std::ranges::sort(slow_, std::greater(), &slow_event::total_ns);
    slow_.resize(std::min(slow_.size(), kSlowRequestsATick));
    for (const auto& event : std::exchange(slow_, {})) {
        Requests named;
        name_row(named, event.key, name);
        add_slow_request(frame, protocol_, named,
                         {static_cast<std::int64_t>(event.ended_ns), event.total_ns,
                          event.queue_ns == UNKNOWN_NS ? 0 : event.total_ns - event.queue_ns, event.bytes});
    }
    return all;
}

void Tally::finish_tick(Tick& tick) {
    cgroups_.clear();
    parties_.finish_tick();
    owner_names_.finish_tick(tick);
}

}  // namespace inquest
