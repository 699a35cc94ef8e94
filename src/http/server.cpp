#include "http/server.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <atomic>
#include <cstring>

#include <fmt/core.h>
#include <microhttpd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/handle.h"
#include "base/log.h"
#include "base/text.h"
#include "base/units.h"
#include "http/deadlines.h"
#include "http/gzip.h"
#include "http/peer.h"

namespace inquest {
namespace {

// Between the requests of one connection, in units of the server's timeout.
constexpr int kIdleTimeouts = 3;

union SocketAddress {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6;
};

// Our own socket, so that a failure has the system's reason. Fills in the port that was taken.
Fd listen_on(ListenAddress& where) {
    SocketAddress address{.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(where.port)}};
    std::memcpy(&address.v6.sin6_addr, where.address.bytes.data(), 16);
    if (where.address.is_v4()) {
        address.v4 = {.sin_family = AF_INET, .sin_port = htons(where.port)};
        std::memcpy(&address.v4.sin_addr, &where.address.bytes[12], 4);
    }
    Fd socket(::socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    const int yes = 1;
    socklen_t size = sizeof address;
    if (!socket || ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        ::bind(socket.get(), &address.any, size) != 0 || ::listen(socket.get(), SOMAXCONN) != 0 ||
        ::getsockname(socket.get(), &address.any, &size) != 0) {
        const int code = errno;
        throw system_error("listen on " + where.text(), code, "choose another address with --listen");
    }
    where.port = ntohs(where.address.is_v4() ? address.v4.sin_port : address.v6.sin6_port);
    return socket;
}

// Leaves half of the process's files to the store and the rest.
unsigned affordable_connections(unsigned wanted) {
    rlimit files{};
    ::getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 2 * wanted));
    ::setrlimit(RLIMIT_NOFILE, &files);
    return std::min<rlim_t>(wanted, files.rlim_cur / 2);
}

int socket_of(MHD_Connection* connection) {
    return ::MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

NamedValues values_of(MHD_Connection* connection, MHD_ValueKind kind) {
    NamedValues all;
    const auto keep = [](void* context, MHD_ValueKind of, const char* name, std::size_t name_size, const char* value,
                         std::size_t value_size) noexcept {
        try {
            const std::string_view key(name, name_size);
            static_cast<NamedValues*>(context)->emplace_back(of == MHD_HEADER_KIND ? lowercase(key) : key,
                                                             std::string_view(value, value_size));
            return MHD_YES;
        } catch (const std::exception&) {
            return MHD_NO;
        }
    };
    ::MHD_get_connection_values_n(connection, kind, keep, &all);
    return all;
}

// A browser can only ask its user for a name and a password, so the token may also come as the password.
std::string authorization_of(MHD_Connection* connection, const Request& request) {
    constexpr std::string_view kBearer = "bearer ";
    if (const auto header = request.header("authorization"); lowercase(header.substr(0, kBearer.size())) == kBearer) {
        return std::string(trim(header.substr(kBearer.size())));
    }
    char* password = nullptr;
    const Handle<char, MHD_free> name(::MHD_basic_auth_get_username_password(connection, &password));
    const Handle<char, MHD_free> owned(password);
    return owned ? owned.get() : "";
}

Request request_of(MHD_Connection* connection, std::string_view method, std::string_view path,
                   std::string_view version) {
    const auto peer = peer_of(socket_of(connection));
    Request request{.method = std::string(method == "HEAD" ? "GET" : method),
                    .path = std::string(path),
                    .arguments = values_of(connection, MHD_GET_ARGUMENT_KIND),
                    .headers = values_of(connection, MHD_HEADER_KIND),
                    .peer = peer.address.text(),
                    .peer_uid = peer.uid,
                    .is_http_1_0 = version == MHD_HTTP_VERSION_1_0,
                    .has_left = [socket = socket_of(connection)] {
                        pollfd watched{socket, POLLRDHUP};
                        return ::poll(&watched, 1, 0) > 0;
                    }};
    if (const auto end = path.find('/', kTokenPath.size()); path.starts_with(kTokenPath) && end != path.npos) {
        request.token = path.substr(kTokenPath.size(), end - kTokenPath.size());
        // The link ends in a slash, and a script may add a path that begins with one.
        request.path = path.substr(path.substr(end).starts_with("//") ? end + 1 : end);
    } else {
        request.token = authorization_of(connection, request);
    }
    return request;
}

bool path_fits(std::string_view pattern, std::string_view path) {
    return pattern.ends_with('*') ? path.starts_with(pattern.substr(0, pattern.size() - 1)) : path == pattern;
}

Response run_handler(const Route& route, const Request& request) {
    try {
        return route.handle(request);
    } catch (const Error& error) {
        return error_response(error.is_bad_input() ? 400 : 500, error.what(), error.advice());
    } catch (const std::exception& error) {
        return error_response(500, error.what());
    }
}

// One request, from its head to the end of its answer.
struct Exchange {
    Request request;
    const Route* route = nullptr;
    std::size_t announced_bytes = 0;
};

}  // namespace

struct HttpServer::State {
    ServerOptions options;
    std::vector<Route> routes;
    std::atomic<std::size_t> buffered_bytes{0};
    Deadlines deadlines;
    Handle<MHD_Daemon, MHD_stop_daemon> daemon;

    std::int64_t timeout_ns() const { return std::chrono::nanoseconds(options.timeout).count(); }
    std::int64_t allowance_ns(std::size_t bytes) const { return bytes * (kNsPerSecond / options.min_bytes_per_second); }

    std::optional<Response> refusal(Exchange& exchange) {
        const auto& request = exchange.request;
        bool path_known = false;
        for (const auto& route : routes) {
            if (exchange.route == nullptr && path_fits(route.path, request.path)) {
                path_known = true;
                exchange.route = route.method == request.method ? &route : nullptr;
            }
        }
        if (exchange.route == nullptr) {
            return path_known ? error_response(405, "this path does not take that method")
                              : error_response(404, "there is nothing at this path");
        }
        if (auto refused = exchange.route->guard ? exchange.route->guard(exchange.request) : std::nullopt) {
            return refused;
        }
        if (!request.header("transfer-encoding").empty()) {
            return error_response(411, "a body needs a Content-Length");
        }
        const auto size = parse_number<std::size_t>(request.header("content-length")).value_or(0);
        if (const auto limit = exchange.route->max_body_bytes; size > limit) {
            return error_response(413, "the body is larger than " + format_bytes(limit));
        }
        exchange.announced_bytes = size;
        return std::nullopt;
    }

    MHD_Result send(MHD_Connection* connection, Response response) {
        deadlines.set(socket_of(connection), timeout_ns() + allowance_ns(response.body.size()));
        const Handle<MHD_Response, MHD_destroy_response> reply(
            ::MHD_create_response_from_buffer(response.body.size(), response.body.data(), MHD_RESPMEM_MUST_COPY));
        response.headers.emplace_back("Content-Type", response.content_type);
        response.headers.emplace_back("X-Content-Type-Options", "nosniff");
        response.headers.emplace_back("Referrer-Policy", "no-referrer");
        for (const auto& [name, value] : response.headers) {
            ::MHD_add_response_header(reply.get(), name.c_str(), value.c_str());
        }
        return ::MHD_queue_response(connection, response.status, reply.get());
    }

    MHD_Result begin(MHD_Connection* connection, Exchange& exchange) {
        if (auto refused = refusal(exchange)) {
            return send(connection, std::move(*refused));
        }
        deadlines.set(socket_of(connection), timeout_ns());
        return MHD_YES;
    }

    MHD_Result receive(MHD_Connection* connection, Exchange& exchange, std::string_view part) {
        auto& body = exchange.request.body;
        body += part;
        deadlines.extend(socket_of(connection), allowance_ns(part.size()));
        const bool fits = (buffered_bytes += part.size()) <= options.max_buffered_bytes;
        return fits && body.size() <= exchange.announced_bytes ? MHD_YES : MHD_NO;
    }

    // Called for the head, for each part of the body, and once more at its end.
    static MHD_Result on_request(void* context, MHD_Connection* connection, const char* path, const char* method,
                                 const char* version, const char* data, std::size_t* size, void** slot) noexcept {
        auto& self = *static_cast<State*>(context);
        try {
            if (*slot == nullptr) {
                *slot = new Exchange{request_of(connection, method, path, version)};
                return self.begin(connection, *static_cast<Exchange*>(*slot));
            }
            auto& exchange = *static_cast<Exchange*>(*slot);
            if (*size > 0) {
                return self.receive(connection, exchange, {data, std::exchange(*size, 0)});
            }
            self.deadlines.clear(socket_of(connection));
            return self.send(connection, packed_for(exchange.request, run_handler(*exchange.route, exchange.request)));
        } catch (const std::exception& error) {
            log_debug(error.what());
            return MHD_NO;
        }
    }

    static void on_completed(void* context, MHD_Connection* connection, void** slot,
                             MHD_RequestTerminationCode /*why*/) noexcept {
        auto& self = *static_cast<State*>(context);
        const std::unique_ptr<Exchange> exchange(static_cast<Exchange*>(std::exchange(*slot, nullptr)));
        self.buffered_bytes -= exchange ? exchange->request.body.size() : 0;
        self.deadlines.set(socket_of(connection), kIdleTimeouts * self.timeout_ns());
    }

    static void on_connection(void* context, MHD_Connection* connection, void** /*slot*/,
                              MHD_ConnectionNotificationCode event) noexcept {
        auto& self = *static_cast<State*>(context);
        if (event == MHD_CONNECTION_NOTIFY_STARTED) {
            self.deadlines.set(socket_of(connection), self.timeout_ns());
        } else {
            self.deadlines.clear(socket_of(connection));
        }
    }
};

HttpServer::HttpServer(const ServerOptions& options, std::vector<Route> routes) : state_(std::make_unique<State>()) {
    auto& own = state_->options = options;
    state_->routes = std::move(routes);
    const auto socket = listen_on(own.listen);
    const auto connections = affordable_connections(own.max_connections);

    // A thread for each connection: a handler may wait for the store without holding up another.
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC;
    std::vector<MHD_OptionItem> items{
        {MHD_OPTION_LISTEN_SOCKET, ::dup(socket.get()), nullptr},
        {MHD_OPTION_CONNECTION_LIMIT, connections, nullptr},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, own.listen.address.is_loopback() ? 0 : connections / 4, nullptr},
        {MHD_OPTION_NOTIFY_COMPLETED, reinterpret_cast<std::intptr_t>(&State::on_completed), state_.get()},
        {MHD_OPTION_NOTIFY_CONNECTION, reinterpret_cast<std::intptr_t>(&State::on_connection), state_.get()},
    };
    if (!own.certificate_pem.empty()) {
        static std::string priorities = "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2";
        flags |= MHD_USE_TLS;
        items.push_back({MHD_OPTION_HTTPS_MEM_CERT, 0, own.certificate_pem.data()});
        items.push_back({MHD_OPTION_HTTPS_MEM_KEY, 0, own.key_pem.data()});
        items.push_back({MHD_OPTION_HTTPS_PRIORITIES, 0, priorities.data()});
    }
    items.push_back({MHD_OPTION_END, 0, nullptr});
    state_->daemon.reset(::MHD_start_daemon(flags, 0, nullptr, nullptr, &State::on_request, state_.get(),
                                            MHD_OPTION_ARRAY, items.data(), MHD_OPTION_END));
    if (!state_->daemon && !own.certificate_pem.empty()) {
        throw bad_input("cannot use the TLS certificate and key", "both must be PEM files, and belong together");
    }
    if (!state_->daemon) {
        throw Error("cannot start the listener on " + own.listen.text());
    }
}

HttpServer::~HttpServer() = default;

std::string HttpServer::url() const {
    return (state_->options.certificate_pem.empty() ? "http://" : "https://") + state_->options.listen.text();
}

}  // namespace inquest
