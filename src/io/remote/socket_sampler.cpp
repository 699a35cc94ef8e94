#include "io/remote/socket_sampler.h"

#include <random>
#include <utility>

namespace inquest {

SocketSampler::SocketSampler(SocketReader read)
    : read_(std::move(read)), thread_("sample RPC sockets", std::chrono::hours(1), [this] { sample_while_chosen(); }) {}

SocketSampler::~SocketSampler() {
    choose({});
}

SocketSampler::Samples SocketSampler::take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(samples_, {});
}

void SocketSampler::choose(std::vector<rpc_row> connections) {
    connections.resize(std::min(connections.size(), kMostSockets));
    const bool any = !connections.empty();
    {
        const std::lock_guard lock(mutex_);
        chosen_ = std::move(connections);
    }
    if (any) {
        thread_.wake();
    }
}

void SocketSampler::sample_while_chosen() {
    constexpr std::size_t kMostSamples = 256;  // Should the ticks stop.
    // Even steps would keep time with a steady workload, and always meet it in the same phase.
    std::minstd_rand random{std::random_device{}()};
    std::uniform_int_distribution<int> pause_us(8'000, 24'000);
    for (;;) {
        std::this_thread::sleep_for(std::chrono::microseconds(pause_us(random)));
        const std::lock_guard lock(mutex_);
        if (chosen_.empty()) {
            return;
        }
        for (const auto& connection : chosen_) {
            const auto sample = read_(connection, ReadingThread::sampling);
            auto& kept = samples_[connection.transport];
            if (sample.is_tcp != 0 && kept.size() < kMostSamples) {
                kept.push_back(sample);
            }
        }
    }
}

}  // namespace inquest
