#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include <fmt/core.h>

#include "base/error.h"
#include "base/handle.h"
#include "base/text.h"
#include "base/units.h"

namespace inquest {

namespace {

std::optional<std::string> read_from(const Fd& file, std::size_t limit_bytes) {
    if (!file) {
        return std::nullopt;
    }
    std::string content;
    std::array<char, 16384> buffer;
    while (content.size() < limit_bytes) {
        const auto got = ::read(file.get(), buffer.data(), std::min(buffer.size(), limit_bytes - content.size()));
        if (got == 0) {
            break;
        }
        if (got > 0) {
            content.append(buffer.data(), got);
        } else if (errno != EINTR) {
            return std::nullopt;
        }
    }
    return content;
}

std::string read_whole(const Fd& file, const std::string& path, std::size_t limit_bytes) {
    auto content = read_from(file, limit_bytes + 1);
    if (!content) {
        const int code = errno;
        throw bad_input(system_error("read " + path, code).what());
    }
    if (content->size() > limit_bytes) {
        throw bad_input(fmt::format("{} is larger than the limit of {}", path, format_bytes(limit_bytes)));
    }
    return std::move(*content);
}

Fd open_to_read(const std::string& path) {
    return Fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace

std::optional<std::string> try_read_file(const std::string& path, std::size_t limit_bytes) {
    return read_from(open_to_read(path), limit_bytes);
}

std::string read_file(const std::string& path, std::size_t limit_bytes) {
    return read_whole(open_to_read(path), path, limit_bytes);
}

bool is_readable(const std::string& path) {
    return ::faccessat(AT_FDCWD, path.c_str(), R_OK, AT_EACCESS) == 0;
}

std::string read_private_file(const std::string& path, std::size_t limit_bytes) {
    const auto advice =
        fmt::format("chmod 640 {0}; if the packaged daemons need it, also chgrp inquest-hub {0}", shell_quoted(path));
    const auto file = open_to_read(path);
    if (!file && errno == EACCES) {
        throw bad_input(system_error("read " + path, EACCES).what(), advice);
    }
    auto content = read_whole(file, path, limit_bytes);
    if (struct stat status{}; ::fstat(file.get(), &status) != 0 || (status.st_mode & (S_IROTH | S_IWOTH)) != 0) {
        throw bad_input(fmt::format("{} holds a secret, but other users can read or write it (mode {:04o})", path,
                                    status.st_mode & 07777),
                        advice);
    }
    return content;
}

std::string read_secret(const std::string& path) {
    const auto content = read_private_file(path, 4000);
    const auto secret = trim(without_bom(content));
    if (secret.empty()) {
        throw bad_input(path + " is empty");
    }
    if (secret.find_first_of("\r\n") != std::string_view::npos) {
        throw bad_input(path + " has more than one line", "leave only the secret in it");
    }
    return std::string(secret);
}

void write_all(int descriptor, std::string_view content, const std::string& path) {
    while (!content.empty()) {
        const auto put = ::write(descriptor, content.data(), content.size());
        if (const int code = errno; put < 0 && code != EINTR) {
            throw system_error("write " + path, code);
        }
        content.remove_prefix(std::max<ssize_t>(put, 0));
    }
}

void write_file(const std::string& path, std::string_view content) {
    const Fd file(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
    if (!file) {
        const int code = errno;
        throw system_error("write " + path, code);
    }
    write_all(file.get(), content, path);
}

std::vector<std::string> list_directory(const std::string& path) {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(path, error), end; !error && entry != end; entry.increment(error)) {
        names.push_back(entry->path().filename());
    }
    std::sort(names.begin(), names.end());
    return names;
}

void make_directories(const std::string& path, unsigned mode) {
    for (std::size_t end = 0; end != std::string::npos;) {
        end = path.find('/', end + 1);
        if (::mkdir(path.substr(0, end).c_str(), end == std::string::npos ? mode : 0755) != 0 && errno != EEXIST) {
            const int code = errno;
            throw system_error("make the directory " + path, code);
        }
    }
}

std::optional<std::string> find_program(std::string_view name) {
    const char* const path = std::getenv("PATH");
    const auto directories = fmt::format("{}:/usr/sbin:/sbin", path != nullptr ? path : "/usr/bin:/bin");
    for (const auto directory : split(directories, ':')) {
        if (auto candidate = fmt::format("{}/{}", directory, name); ::access(candidate.c_str(), X_OK) == 0) {
            return candidate;
        }
    }
    return std::nullopt;
}

}  // namespace inquest
