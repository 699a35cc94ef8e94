// usage: mishaps FIRST_SEED COUNT
// Runs agents and hubs through random sequences of mishaps. At the end of each, every count that an agent still holds
// must be at each hub exactly once, nothing may have expired, and no hub may vouch for time whose counts it lacks.
// The truth is a diary of what was counted.
#include <algorithm>
#include <deque>
#include <random>

#include <fmt/core.h>

#include "base/text.h"
#include "machines.h"
#include "store/sqlite/backup.h"

namespace inquest::lab {
namespace {

constexpr Seconds kBeginning = 1'798'189'200;
constexpr int kEvents = 24;
constexpr std::size_t kMostAgents = 4;

// Each frame has a row of its own, and adds the same amount to this one, which tests the subtraction of sums.
constexpr const char* kCommonRow = "common";

struct Counted {
    std::string host;
    std::string source;
    Seconds second = 0;
    std::uint64_t amount = 0;
};

void require(bool holds, const std::string& complaint) {
    if (!holds) {
        throw std::logic_error(complaint);
    }
}

class Sequence {
public:
    Sequence(unsigned seed, std::string directory) : chance_(seed), directory_(std::move(directory)) {
        std::filesystem::create_directory(directory_);
        for (auto left = 1 + pick(3) / 2; left > 0; --left) {
            set_up(hubs_.emplace_back());
            hubs_.back().start(now_);
        }
        for (auto left = 1 + pick(2); left > 0; --left) {
            add_agent(fmt::format("host-{}", left)).start(now_, hubs_.size());
        }
    }

    ~Sequence() {
        agents_.clear();
        hubs_.clear();
        std::filesystem::remove_all(directory_);
    }

    void run() {
        for (int event = 0; event < kEvents; ++event) {
            pick(3) == 0 ? befall(hubs_[pick(hubs_.size())]) : befall(agents_[pick(agents_.size())]);
            for (auto ticks = pick(6); ticks > 0; --ticks) {
                tick();
            }
            now_ += one_of<Seconds>({0, 0, 0, 0, 20, kMinute, 5 * kMinute, 3 * kHour, 3 * kDay});
            std::ranges::for_each(agents_, [&](Machine& machine) { maintain(machine); });
            std::ranges::for_each(hubs_, [&](Machine& machine) { maintain(machine); });
        }
        recover();
        std::ranges::for_each(hubs_, [&](const Hub& hub) { check(hub); });
    }

    std::vector<std::string> story;
    std::map<std::string, std::size_t> tally;

private:
    std::size_t pick(std::size_t choices) { return chance_() % choices; }

    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return choices.begin()[pick(choices.size())];
    }

    void set_up(Machine& machine) {
        machine.directory = fmt::format("{}/{}", directory_, agents_.size() + hubs_.size());
        machine.retention = {one_of({kMinute, kDay}), one_of({kDay, 30 * kDay})};
    }

    Agent& add_agent(std::string host) {
        Agent& agent = agents_.emplace_back();
        set_up(agent);
        agent.host = std::move(host);
        agent.resolution = one_of<Seconds>({1, 1, 10, 60});
        return agent;
    }

    void tell(const Machine& machine, const std::string& event) {
        story.push_back(
            fmt::format("{:+}s {}: {}", now_ - kBeginning, machine.directory.substr(directory_.size()), event));
        ++tally[event];
    }

    // No sequence lasts as long as hours are kept, so maintenance must leave every total as it is.
    void maintain(Machine& machine) {
        if (machine.store && !machine.disk_is_full) {
            machine.with_disk([&] { machine.store->put({}); });
            const auto before = machine.holdings();
            machine.maintain(now_);
            require(machine.holdings() == before, machine.directory + " lost history to its retention");
        } else {
            machine.maintain(now_);
        }
    }

    // Returns false if it chose none of those that befall agents and hubs alike.
    bool befall_machine(Machine& machine) {
        switch (pick(9)) {
            case 0:
                machine.disk_is_full = !machine.disk_is_full;
                tell(machine, machine.disk_is_full ? "full disk" : "room on the disk");
                return true;
            case 1:
            case 2:
                machine.is_cut_off = !machine.is_cut_off;
                tell(machine, machine.is_cut_off ? "outage" : "end of outage");
                return true;
            case 3:
                machine.clock_ahead = one_of<Seconds>({0, 0, 3, -3, -kMinute, 2 * kHour, -50 * kDay, 1000 * kDay});
                tell(machine, "clock step");
                return true;
            default: return false;
        }
    }

    void befall(Agent& agent) {
        if (befall_machine(agent)) {
            return;
        }
        const auto snapshot = agent.directory + ".snapshot";
        const auto choice = pick(8);
        if (choice < 2) {
            tell(agent, "snapshot");
            Machine::copy_files(agent.directory, snapshot);
        } else if (choice == 2 && agents_.size() < kMostAgents) {
            tell(agent, "clone");
            Agent& clone = add_agent(pick(2) == 0 ? agent.host : fmt::format("clone-{}", agents_.size()));
            Machine::copy_files(agent.directory, clone.directory);
            clone.retention = agent.retention;
            clone.start(now_, hubs_.size());
        } else if (choice < 5) {
            // Without a snapshot it boots with an empty disk.
            tell(agent, "roll back");
            agent.kill();
            Machine::copy_files(snapshot, agent.directory);
            agent.reboot(now_);
            agent.start(now_, hubs_.size());
        } else {
            tell(agent, "kill");
            agent.kill();
            agent.resolution = pick(4) == 0 ? one_of<Seconds>({1, 10, 60}) : agent.resolution;
            if (choice > 5) {
                agent.start(now_, hubs_.size());
            }
        }
    }

    void befall(Hub& hub) {
        const auto backup = hub.directory + ".backup";
        if (befall_machine(hub)) {
            return;
        }
        const auto choice = pick(6);
        if (choice < 4 && hub.store && (choice == 0 || !std::filesystem::exists(backup))) {
            tell(hub, "backup");
            std::filesystem::remove(backup);
            hub.store->copy_to(backup);
        } else if (choice < 4 && std::filesystem::exists(backup)) {
            tell(hub, "restore");
            stage_restore(backup, hub.directory);
            hub.disk_is_full = false;
            hub.store ? hub.maintain(now_) : hub.start(now_);
        } else {
            tell(hub, "kill");
            hub.kill();
            hub.reboot(now_);
            if (choice == 5) {
                hub.start(now_);
            }
        }
    }

    Frame count(const Agent& agent, const std::string& source, Seconds second) {
        const auto name = std::to_string(diary_.size());
        const auto& counted = diary_[name] = {agent.host, source, second, 1 + pick(1'000'000)};
        Frame frame{.start = second, .coverage = {{source, {second, second + 1}}}};
        frame.count_loss("test", name, counted.amount);
        frame.count_loss("test", kCommonRow, counted.amount);
        return frame;
    }

    void tick() {
        ++now_;
        for (auto& agent : agents_) {
            if (!agent.journal) {
                continue;
            }
            const Seconds second = agent.at(now_).wall() - 1;
            std::vector frames{count(agent, "probe", second)};
            if (pick(4) == 0) {
                frames.insert(frames.begin(), count(agent, "log", second - one_of<Seconds>({1, 5, 90})));
            }
            agent.journal->add(std::move(frames), agent.at(now_));
            agent.with_disk([&] { agent.journal->flush(); });
            send(agent, true);
        }
        // A batch that timed out may arrive long after its agent has given up on it.
        if (!strays_.empty() && pick(4) == 0) {
            const auto [hub, batch, address] = strays_.front();
            strays_.pop_front();
            hub->receive(batch, address, now_);
        }
    }

    // Returns whether the agent has nothing left to send.
    bool send(Agent& agent, bool is_unreliable) {
        bool is_done = true;
        for (std::size_t place = 0; place < hubs_.size() && !agent.is_cut_off; ++place) {
            Hub& hub = hubs_[place];
            const ClockSkew skew{(agent.clock_ahead - hub.clock_ahead) * kNsPerSecond, 1000};
            const auto open_at =
                is_unreliable && agent.resolution > 1 ? std::optional(agent.at(now_).wall()) : std::nullopt;
            for (auto left = is_unreliable ? 1 + pick(6) : 1000; left > 0; --left) {
                std::optional<Batch> batch;
                agent.with_disk([&] {
                    batch = agent.outboxes[place].next({agent.resolution, open_at, true, left == 1000},
                                                       {"test", agent.resolution, skew});
                });
                if (!batch) {
                    break;
                }
                const auto fate = is_unreliable ? pick(12) : 2;
                const auto bytes = encode_batch(*batch);
                const auto receipt = fate == 0 ? std::nullopt : hub.receive(bytes, agent.directory, now_);
                is_done = is_done && receipt && receipt->verdict == Receipt::Verdict::stored &&
                          batch->delivery.pieces.empty();
                if (fate == 0) {
                    strays_.emplace_back(&hub, bytes, agent.directory);
                }
                if (!receipt || fate == 1) {
                    agent.outboxes[place].fail();
                    break;
                }
                require(receipt->verdict != Receipt::Verdict::forked, "a run seemed forked, and no process was copied");
                agent.outboxes[place].take(*receipt);
                if (receipt->verdict == Receipt::Verdict::later) {
                    break;
                }
                tally["complete pieces"] += std::ranges::count_if(batch->delivery.pieces, &Piece::is_complete);
            }
        }
        return is_done;
    }

    void recover() {
        for (auto& hub : hubs_) {
            hub.disk_is_full = hub.is_cut_off = false;
            if (!hub.receiver) {
                hub.start(now_);
            }
        }
        for (auto& agent : agents_) {
            agent.disk_is_full = agent.is_cut_off = false;
            if (!agent.journal) {
                agent.start(now_, hubs_.size());
            }
            agent.journal->add({count(agent, "probe", agent.at(now_).wall() - 1)}, agent.at(now_));
            agent.journal->flush();
        }
        for (int round = 0;; ++round, now_ += 5) {
            require(round < 100, "the agents do not get done");
            if (std::ranges::count_if(agents_, [&](Agent& agent) { return !send(agent, false); }) == 0) {
                return;
            }
        }
    }

    void check(const Hub& hub) {
        auto at_hub = hub.holdings();
        const auto common = at_hub[kCommonRow];
        at_hub.erase(kCommonRow);
        std::uint64_t sum = 0;
        for (const auto& [name, amount] : at_hub) {
            require(amount == diary_.at(name).amount,
                    fmt::format("{} has count {} more than once", hub.directory, name));
            sum += amount;
        }
        require(common == sum, fmt::format("{} has {} in the common row, not {}", hub.directory, common, sum));
        for (const auto& agent : agents_) {
            for (const auto& [name, amount] : agent.holdings()) {
                require(name == kCommonRow || at_hub.contains(name),
                        fmt::format("{} holds count {}, and {} lacks it", agent.directory, name, hub.directory));
            }
        }
        check_gaps(hub, at_hub);
        tally["counts delivered"] += at_hub.size();
        tally["counts in gaps"] += diary_.size() - at_hub.size();
    }

    // Hosts share names and seconds pass twice, so each host that vouches for a second needs a count of its own.
    void check_gaps(const Hub& hub, const std::map<std::string, std::uint64_t>& at_hub) const {
        std::map<std::tuple<std::string, std::string, Seconds>, std::size_t> present;
        for (const auto& [name, counted] : diary_) {
            present[{counted.host, counted.source, counted.second}] += at_hub.contains(name) ? 1 : 0;
        }
        const auto coverage = hub.store->coverage(kEver);
        for (const auto& [place, counts] : present) {
            const auto& [host, source, second] = place;
            std::set<std::string> vouching;
            for (const auto& interval : coverage) {
                if (interval.source == source && interval.range.contains(second) && interval.problem.empty() &&
                    split(interval.host, '#').front() == host) {
                    vouching.insert(interval.host);
                }
            }
            require(vouching.size() <= counts,
                    fmt::format("{} lacks {} at {}, without a gap", hub.directory, host, second));
        }
    }

    std::mt19937 chance_;
    std::string directory_;
    Seconds now_ = kBeginning;
    std::deque<Agent> agents_;
    std::deque<Hub> hubs_;
    std::map<std::string, Counted> diary_;
    std::deque<std::tuple<Hub*, std::string, std::string>> strays_;
};

int run_sequences(unsigned first, unsigned count) {
    set_log_muted(true);
    std::map<std::string, std::size_t> tally;
    unsigned failed = 0;
    for (unsigned seed = first; seed < first + count; ++seed) {
        Sequence sequence(seed, fmt::format("/dev/shm/inquest-mishaps-{}", ::getpid()));
        try {
            sequence.run();
        } catch (const std::exception& error) {
            const rlimit unlimited{RLIM_INFINITY, RLIM_INFINITY};
            ::setrlimit(RLIMIT_FSIZE, &unlimited);
            fmt::print(stderr, "seed {}: {}\n", seed, error.what());
            if (++failed == 1) {
                fmt::print(stderr, "  {}\n", join(sequence.story, "\n  "));
            }
        }
        for (const auto& [what, times] : sequence.tally) {
            tally[what] += times;
        }
    }
    for (const auto& [what, times] : tally) {
        fmt::print("{}: {}\n", what, times);
    }
    fmt::print("sequences that hold: {}\n", count - failed);
    return failed == 0 ? 0 : 1;
}

}  // namespace
}  // namespace inquest::lab

int main(int count, char** words) try {
    const auto number = [&](int place) { return inquest::parse_number<unsigned>(count == 3 ? words[place] : ""); };
    const auto first = number(1);
    const auto sequences = number(2);
    if (!first || !sequences) {
        std::fputs("usage: mishaps FIRST_SEED COUNT\n", stderr);
        return 2;
    }
    return inquest::lab::run_sequences(*first, *sequences);
} catch (const std::exception& error) {
    inquest::log_error(error);
    return 1;
}
