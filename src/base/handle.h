#pragma once

#include <unistd.h>

#include <memory>
#include <utility>

namespace inquest {

template <auto release>
struct ReleaseWith {
    void operator()(auto* handle) const { release(handle); }
};

// Owns a C library's object: `Handle<sqlite3, sqlite3_close>`.
template <class T, auto release>
using Handle = std::unique_ptr<T, ReleaseWith<release>>;

class Fd {
public:
    Fd() = default;
    explicit Fd(int fd) : fd_(fd) {}
    Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    Fd& operator=(Fd&& other) noexcept {
        std::swap(fd_, other.fd_);
        return *this;
    }
    ~Fd() {
        if (fd_ >= 0) {
            ::close(fd_);
        }
    }

    int get() const { return fd_; }
    // Whoever took the descriptor over closes it.
    void release() { fd_ = -1; }
    explicit operator bool() const { return fd_ >= 0; }

private:
    int fd_ = -1;
};

}  // namespace inquest
