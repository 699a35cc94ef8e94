// Makes traffic of exact kinds and amounts, for tests and benchmarks.
//
//   flow serve PORT                                   TCP: each client names how much goes each way
//   flow echo PORT                                    TCP: answers each 64 bytes with 64
//   flow drain PORT                                   UDP: reads and forgets
//   flow tcp HOST PORT UP DOWN [write|sendfile|splice|uring]
//   flow short HOST PORT COUNT BYTES                  one connection after another
//   flow crowd HOST PORT COUNT BYTES                  the same, each from a new process
//   flow ask HOST PORT COUNT                          requests to `flow echo`, one at a time
//   flow udp HOST PORT COUNT BYTES [sendto|sendmmsg|gso|ports|peers|turns]
//   flow pair HOST PORT COUNT SOCKETS                 datagrams from two processes and CPUs, on each socket in turn
//   flow handed FD BYTES WAY                          sends on a connection that it inherited
//   flow keys HOST PORT COUNT SECONDS                 one datagram to each of COUNT ports, every second
//   flow timed ...                                    any of these, and then the seconds that it took
#include <arpa/inet.h>
#include <fcntl.h>
#include <liburing.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

constexpr long kChunk = 1 << 17;
std::array<char, kChunk> buffer;

long must(long result, const char* what) {
    if (result < 0) {
        std::perror(what);
        std::exit(1);
    }
    return result;
}

union Endpoint {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
};

Endpoint endpoint(const char* host, long port) {
    Endpoint end{.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
    if (inet_pton(AF_INET6, host, &end.v6.sin6_addr) != 1) {
        end.v4.sin_family = AF_INET;
        must(inet_pton(AF_INET, host, &end.v4.sin_addr) - 1, host);
    }
    return end;
}

int bound(int type, long port) {
    const int fd = must(socket(AF_INET6, type, 0), "socket");
    const int yes = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    const auto end = endpoint("::", port);
    must(bind(fd, &end.any, sizeof end), "bind");
    must(type == SOCK_STREAM ? listen(fd, 1024) : 0, "listen");
    return fd;
}

int connected(const Endpoint& end) {
    const int fd = must(socket(end.any.sa_family, SOCK_STREAM, 0), "socket");
    must(connect(fd, &end.any, sizeof end), "connect");
    return fd;
}

bool receive(int fd, long bytes) {
    for (long got = 1; bytes > 0 && got > 0; bytes -= std::max(got, 0L)) {
        got = recv(fd, buffer.data(), std::min(bytes, kChunk), 0);
    }
    return bytes == 0;
}

void transmit(int fd, long bytes, std::string_view way = "write") {
    const int file = way == "sendfile" ? memfd_create("flow", 0) : -1;
    std::array<int, 2> pipe_ends{};
    io_uring ring{};
    must(way == "sendfile" ? ftruncate(file, kChunk) : way == "splice" ? pipe(pipe_ends.data()) : 0, "prepare");
    errno = way == "uring" ? -io_uring_queue_init(4, &ring, 0) : 0;
    must(-errno, "io_uring");
    for (long piped = 0; bytes > 0;) {
        const long size = std::min(bytes, kChunk);
        long sent = 0;
        if (off_t start = 0; way == "sendfile") {
            sent = sendfile(fd, file, &start, size);
        } else if (way == "splice") {
            piped = piped > 0 ? piped : write(pipe_ends[1], buffer.data(), std::min(size, 65536L));
            sent = splice(pipe_ends[0], nullptr, fd, nullptr, piped, 0);
            piped -= sent;
        } else if (io_uring_cqe* done = nullptr; way == "uring") {
            io_uring_prep_send(io_uring_get_sqe(&ring), fd, buffer.data(), size, 0);
            io_uring_submit(&ring);
            must(io_uring_wait_cqe(&ring, &done), "io_uring");
            sent = done->res;
            io_uring_cqe_seen(&ring, done);
        } else {
            sent = write(fd, buffer.data(), size);
        }
        bytes -= must(sent, "send");
    }
}

// The client says how much goes up and down, and closes first.
void exchange(const Endpoint& server, long up, long down, std::string_view way = "write") {
    const int fd = connected(server);
    const std::array<long, 2> order{up, down};
    must(send(fd, order.data(), sizeof order, up > 0 ? MSG_MORE : 0), "send");
    transmit(fd, up, way);
    must(receive(fd, down + 1) ? 0 : -1, "receive");
    close(fd);
}

[[noreturn]] void serve(long port, bool echoes) {
    const int listener = bound(SOCK_STREAM, port);
    std::signal(SIGCHLD, SIG_IGN);
    for (;;) {
        const int fd = must(accept(listener, nullptr, nullptr), "accept");
        std::array<long, 2> order{};
        while (echoes && receive(fd, 64)) {
            transmit(fd, 64);
        }
        const bool ordered = !echoes && recv(fd, order.data(), sizeof order, MSG_WAITALL) == sizeof order;
        const bool forks = ordered && order[0] + order[1] > kChunk;
        if (ordered && (!forks || fork() == 0)) {
            receive(fd, order[0]);
            transmit(fd, order[1] + 1);
            receive(fd, 1);
            if (forks) {
                std::exit(0);
            }
        }
        close(fd);
    }
}

void send_datagrams(Endpoint to, long count, long bytes, std::string_view way) {
    constexpr int kBatch = 20;
    const int fd = must(socket(to.any.sa_family, SOCK_DGRAM, 0), "socket");
    const int segment = static_cast<int>(bytes);
    must(way == "gso" ? setsockopt(fd, SOL_UDP, UDP_SEGMENT, &segment, sizeof segment) : 0, "UDP_SEGMENT");
    iovec payload{buffer.data(), static_cast<std::size_t>(bytes)};
    std::array<mmsghdr, kBatch> batch;
    batch.fill({.msg_hdr = {.msg_name = &to, .msg_namelen = sizeof to, .msg_iov = &payload, .msg_iovlen = 1}});
    while (count > 0) {
        const long together = way == "sendmmsg" || way == "gso" ? std::min<long>(count, kBatch) : 1;
        if (way == "sendmmsg") {
            count -= must(sendmmsg(fd, batch.data(), together, 0), "sendmmsg");
            continue;
        }
        must(sendto(fd, buffer.data(), bytes * together, 0, &to.any, sizeof to), "sendto");
        count -= together;
        if (way == "ports") {
            to.v4.sin_port = htons(ntohs(to.v4.sin_port) + 1);
        } else if (way == "turns") {
            to.v4.sin_port ^= htons(1);
        } else if (way == "peers") {
            to.v4.sin_addr.s_addr = htonl(ntohl(to.v4.sin_addr.s_addr) + 1);
        }
    }
    close(fd);
}

void await_child() {
    int status = 0;
    wait(&status);
    must(status == 0 ? 0 : -1, "child");
}

void send_from_two_cpus(const Endpoint& to, long count, long socket_count) {
    std::vector<int> sockets(socket_count);
    std::ranges::generate(sockets, [&] { return must(socket(to.any.sa_family, SOCK_DGRAM, 0), "socket"); });
    const bool is_child = must(fork(), "fork") == 0;
    cpu_set_t cpus{};
    CPU_SET(is_child ? 1 % sysconf(_SC_NPROCESSORS_ONLN) : 0, &cpus);
    must(sched_setaffinity(0, sizeof cpus, &cpus), "choose a CPU");
    for (long i = 0; i < count / 2; ++i) {
        must(sendto(sockets[i % socket_count], buffer.data(), 64, 0, &to.any, sizeof to), "sendto");
    }
    if (is_child) {
        _exit(0);
    }
    await_child();
}

void run_crowd(char** argv, long count) {
    for (long i = 0; i < count; ++i) {
        if (must(fork(), "fork") == 0) {
            must(execl("/proc/self/exe", argv[0], "tcp", argv[2], argv[3], argv[5], "0", nullptr), "exec");
        }
        await_child();
    }
}

int run(int argc, char** argv) {
    const auto word = [&](int i) { return std::string_view(i < argc ? argv[i] : ""); };
    const auto number = [&](int i) { return i < argc ? std::strtol(argv[i], nullptr, 10) : 0; };
    const auto verb = word(1);
    if (verb == "serve" || verb == "echo") {
        serve(number(2), verb == "echo");
    }
    if (verb == "drain") {
        const int fd = bound(SOCK_DGRAM, number(2));
        // Root gets room for all that arrives while it waits for a CPU.
        constexpr int kRoomBytes = 1 << 26;
        setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &kRoomBytes, sizeof kRoomBytes);
        for (;;) {
            recv(fd, buffer.data(), buffer.size(), 0);
        }
    }
    if (argc < 5) {
        std::fputs("usage: see the top of lab/tools/flow.cpp\n", stderr);
        return 2;
    }
    if (verb == "handed") {
        transmit(number(2), number(3), word(4));
        return receive(number(2), 1) ? 0 : 1;
    }
    const auto peer = endpoint(argv[2], number(3));
    if (verb == "tcp") {
        exchange(peer, number(4), number(5), word(6));
    } else if (verb == "short") {
        for (long i = 0; i < number(4); ++i) {
            exchange(peer, number(5), number(5));
        }
    } else if (verb == "crowd" && argc == 6) {
        run_crowd(argv, number(4));
    } else if (verb == "ask") {
        const int fd = connected(peer);
        for (long i = 0; i < number(4); ++i) {
            transmit(fd, 64);
            must(receive(fd, 64) ? 0 : -1, "receive");
        }
    } else if (verb == "udp") {
        send_datagrams(peer, number(4), number(5), word(6));
    } else if (verb == "pair" && number(5) > 0) {
        send_from_two_cpus(peer, number(4), number(5));
    } else if (verb == "keys") {
        for (long i = 0; i < number(5); ++i) {
            // In the middle of each second, so that no round is split between two ticks.
            timespec next{};
            clock_gettime(CLOCK_REALTIME, &next);
            next = {next.tv_sec + 1, 400'000'000};
            clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &next, nullptr);
            send_datagrams(peer, number(4), 64 + i % 100, "ports");
        }
    } else {
        return 2;
    }
    return 0;
}

}  // namespace

int main(int argc, char** argv) {
    if (argc < 2 || std::string_view(argv[1]) != "timed") {
        return run(argc, argv);
    }
    const auto began = std::chrono::steady_clock::now();
    const int status = run(argc - 1, argv + 1);
    std::printf("%.9f\n", std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    return status;
}
