#include "links/snmp/session.h"

#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <map>
#include <mutex>

#include <fmt/core.h>

#include "base/error.h"
#include "base/file.h"
#include "base/handle.h"
#include "base/text.h"

// clang-format off: net-snmp's configuration must come before its other headers.
#include <net-snmp/net-snmp-config.h>
#include <net-snmp/net-snmp-includes.h>
#include <net-snmp/library/large_fd_set.h>
// clang-format on

namespace inquest {
namespace {

constexpr int kTimeoutMs = 1000;
constexpr int kTries = 2;
constexpr int kSliceMs = 100;  // How soon a cancelled wait ends.
constexpr std::size_t kMaxRows = 50'000;
constexpr std::size_t kShortestPassword = 8;  // RFC 3414.

// net-snmp keeps its users and message numbers in globals. The lock is never held while a switch is silent.
std::unique_lock<std::mutex> lock_library() {
    static std::mutex mutex;
    static bool ready = false;
    std::unique_lock lock(mutex);
    if (!std::exchange(ready, true)) {
        // init_snmp would also read the host's snmp.conf and MIBs, and write under /var/lib/snmp.
        netsnmp_register_loghandler(NETSNMP_LOGHANDLER_NONE, LOG_DEBUG);
        netsnmp_ds_set_string(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_APPTYPE, "inquest");
        netsnmp_session unused;
        snmp_sess_init(&unused);
        netsnmp_container_init_list();
        init_callbacks();
        init_snmp_enum("inquest");
        init_snmpv3("inquest");
        snmp_call_callbacks(SNMP_CALLBACK_LIBRARY, SNMP_CALLBACK_POST_PREMIB_READ_CONFIG, nullptr);
        snmp_call_callbacks(SNMP_CALLBACK_LIBRARY, SNMP_CALLBACK_POST_READ_CONFIG, nullptr);
    }
    return lock;
}

bool becomes_readable(int fd) {
    pollfd wanted{.fd = fd, .events = POLLIN};
    return ::poll(&wanted, 1, kSliceMs) > 0;
}

// The library's own engine discovery waits inside the lock. So a v3 switch must first answer one of ours: a GET of
// nothing from nobody, to which every engine sends a report (RFC 3414, section 4).
bool answers_discovery(const addrinfo& peer, const std::atomic<bool>& cancelled) {
    static constexpr unsigned char kRequest[] = {
        0x30, 0x37, 0x02, 0x01, 0x03,                                                  // Version 3.
        0x30, 0x0d, 0x02, 0x01, 0x01, 0x02, 0x02, 0x05, 0xc0,                          // Message 1; 1472 bytes.
        0x04, 0x01, 0x04, 0x02, 0x01, 0x03,                                            // Reportable; USM.
        0x04, 0x10, 0x30, 0x0e, 0x04, 0x00, 0x02, 0x01, 0x00, 0x02, 0x01, 0x00,        // No engine, boots or time.
        0x04, 0x00, 0x04, 0x00, 0x04, 0x00,                                            // No user or keys.
        0x30, 0x11, 0x04, 0x00, 0x04, 0x00,                                            // No context.
        0xa0, 0x0b, 0x02, 0x01, 0x01, 0x02, 0x01, 0x00, 0x02, 0x01, 0x00, 0x30, 0x00,  // GET of nothing.
    };
    const Fd socket(::socket(peer.ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    for (int waited_ms = 0; waited_ms < kTries * kTimeoutMs && !cancelled; waited_ms += kSliceMs) {
        if (waited_ms % kTimeoutMs == 0 &&
            ::sendto(socket.get(), kRequest, sizeof kRequest, 0, peer.ai_addr, peer.ai_addrlen) < 0) {
            throw system_error("send to the switch");
        }
        if (becomes_readable(socket.get())) {
            return true;
        }
    }
    return false;
}

std::string peer_name(const addrinfo& peer, const std::string& port) {
    char host[NI_MAXHOST] = "";
    ::getnameinfo(peer.ai_addr, peer.ai_addrlen, host, sizeof host, nullptr, 0, NI_NUMERICHOST);
    return peer.ai_family == AF_INET6 ? fmt::format("udp6:[{}]:{}", host, port) : fmt::format("udp:{}:{}", host, port);
}

std::string read_password(const std::string& path) {
    auto password = path.empty() ? std::string() : read_secret(path);
    if (!path.empty() && password.size() < kShortestPassword) {
        throw bad_input(fmt::format("{}: an SNMPv3 password has at least {} characters", path, kShortestPassword));
    }
    return password;
}

void set_security(netsnmp_session& settings, const SnmpUser& user, const std::string& auth_password,
                  const std::string& privacy_password) {
    static const std::map<std::string, int> kinds{
        {"md5", NETSNMP_USMAUTH_HMACMD5},
        {"sha", NETSNMP_USMAUTH_HMACSHA1},
        {"sha-224", NETSNMP_USMAUTH_HMAC128SHA224},
        {"sha-256", NETSNMP_USMAUTH_HMAC192SHA256},
        {"sha-384", NETSNMP_USMAUTH_HMAC256SHA384},
        {"sha-512", NETSNMP_USMAUTH_HMAC384SHA512},
        {"des", USM_CREATE_USER_PRIV_DES},
        {"aes", USM_CREATE_USER_PRIV_AES},
        {"aes-192", USM_CREATE_USER_PRIV_AES192},
        {"aes-256", USM_CREATE_USER_PRIV_AES256},
        {"aes-192-cisco", USM_CREATE_USER_PRIV_AES192_CISCO},
        {"aes-256-cisco", USM_CREATE_USER_PRIV_AES256_CISCO},
    };
    const auto derive = [&](const std::string& password, u_char* key, std::size_t& size, std::size_t room) {
        size = room;
        if (generate_Ku(settings.securityAuthProto, settings.securityAuthProtoLen,
                        reinterpret_cast<const u_char*>(password.data()), password.size(), key,
                        &size) != SNMPERR_SUCCESS) {
            throw Error(fmt::format("cannot derive an SNMPv3 key with {}", user.auth));
        }
    };
    settings.version = SNMP_VERSION_3;
    settings.securityName = const_cast<char*>(user.name.c_str());
    settings.securityNameLen = user.name.size();
    settings.contextName = const_cast<char*>(user.context.c_str());
    settings.contextNameLen = user.context.size();
    settings.securityLevel = SNMP_SEC_LEVEL_NOAUTH;
    if (!auth_password.empty()) {
        settings.securityLevel = SNMP_SEC_LEVEL_AUTHNOPRIV;
        settings.securityAuthProto = sc_get_auth_oid(kinds.at(user.auth), &settings.securityAuthProtoLen);
        derive(auth_password, settings.securityAuthKey, settings.securityAuthKeyLen, sizeof settings.securityAuthKey);
    }
    if (!privacy_password.empty()) {
        settings.securityLevel = SNMP_SEC_LEVEL_AUTHPRIV;
        settings.securityPrivProto = sc_get_priv_oid(kinds.at(user.privacy), &settings.securityPrivProtoLen);
        derive(privacy_password, settings.securityPrivKey, settings.securityPrivKeyLen,
               sizeof settings.securityPrivKey);
    }
}

SnmpValue value_of(const netsnmp_variable_list& variable) {
    SnmpValue value{.name = Oid(variable.name, variable.name + variable.name_length)};
    switch (variable.type) {
        case ASN_COUNTER64:
            value.number = variable.val.counter64->high << 32 | (variable.val.counter64->low & UINT32_MAX);
            value.wide = true;
            break;
        case ASN_COUNTER:
        case ASN_GAUGE:
        case ASN_TIMETICKS:
        case ASN_INTEGER: value.number = static_cast<std::uint32_t>(*variable.val.integer); break;
        case ASN_OCTET_STR: value.text.emplace(variable.val.string, variable.val.string + variable.val_len); break;
        default: break;
    }
    return value;
}

struct Reply {
    bool arrived = false;
    int refusal = SNMPERR_SUCCESS;  // The library's code.
    long status = SNMP_ERR_NOERROR;
    std::vector<SnmpValue> values;
};

int take_reply(int event, netsnmp_session* /*session*/, int /*request*/, netsnmp_pdu* answer, void* target) try {
    auto& reply = *static_cast<Reply*>(target);
    if (reply.arrived || event == NETSNMP_CALLBACK_OP_RESEND || event == NETSNMP_CALLBACK_OP_CONNECT) {
        return 1;
    }
    if (answer != nullptr && answer->command == SNMP_MSG_REPORT) {
        reply.refusal = snmpv3_get_report_type(answer);
        // The library learns the engine's time from this report, and asks again.
        if (reply.refusal == SNMPERR_NOT_IN_TIME_WINDOW) {
            return 1;
        }
    } else if (event == NETSNMP_CALLBACK_OP_RECEIVED_MESSAGE && answer != nullptr) {
        reply.refusal = SNMPERR_SUCCESS;
        reply.status = answer->errstat;
        for (const auto* variable = answer->variables; variable != nullptr; variable = variable->next_variable) {
            reply.values.push_back(value_of(*variable));
        }
    } else if (reply.refusal == SNMPERR_SUCCESS) {
        reply.refusal = SNMPERR_TIMEOUT;
    }
    reply.arrived = true;
    return 1;
} catch (const std::exception&) {
    *static_cast<Reply*>(target) = {.arrived = true, .refusal = SNMPERR_MALLOC};
    return 1;
}

Error silence(const std::string& address, std::string advice) {
    return Error(fmt::format("{} does not answer", address), std::move(advice));
}

Error refusal(const std::string& address, int code, bool v3) {
    switch (code) {
        case SNMPERR_TIMEOUT:
            return silence(address, v3 ? "its SNMPv3 engine is up: check 'privacy' and its password"
                                       : "check the address and the community: a switch ignores a wrong community");
        case SNMPERR_UNKNOWN_USER_NAME: return Error(address + " does not know this SNMPv3 user", "check 'user'");
        case SNMPERR_AUTHENTICATION_FAILURE:
            return Error(address + " refuses the authentication", "check 'auth' and its password");
        case SNMPERR_DECRYPTION_ERR:
            return Error(address + " cannot decrypt the request", "check 'privacy' and its password");
        case SNMPERR_UNSUPPORTED_SEC_LEVEL:
            return Error(address + " refuses this security level", "give the passwords that this user has, no more");
        default: return Error(fmt::format("{}: {}", address, snmp_api_errstring(code)));
    }
}

}  // namespace

struct SnmpSession::Connection {
    void* handle = nullptr;
    Reply reply;  // Closing a session calls back for a request that is still open.

    ~Connection() {
        if (handle == nullptr) {
            return;
        }
        const auto lock = lock_library();
        // The library would go on using the old keys and the old engine time for a later session.
        if (auto* session = snmp_sess_session(handle); session->securityEngineIDLen > 0) {
            if (auto* user =
                    usm_get_user(session->securityEngineID, session->securityEngineIDLen, session->securityName);
                user != nullptr) {
                usm_remove_user(user);
                usm_free_user(user);
            }
            free_enginetime(session->securityEngineID, session->securityEngineIDLen);
        }
        snmp_sess_close(handle);
    }
};

SnmpSession::SnmpSession(const SwitchConfig& config)
    : address_(printable(config.address)), host_(config.address), user_(config.user) {
    const auto colon = host_.rfind(':');
    if (colon != std::string::npos && colon > 0 && (host_.find(':') == colon || host_[colon - 1] == ']')) {
        port_ = host_.substr(colon + 1);
        host_.resize(colon);
    }
    if (host_.starts_with('[') && host_.ends_with(']')) {
        host_ = host_.substr(1, host_.size() - 2);
    }
    if (parse_number<std::uint16_t>(port_).value_or(0) == 0) {
        throw bad_input(fmt::format("the switch '{}': '{}' is no address", config.name, address_),
                        "write HOST, HOST:PORT or [IPV6]:PORT");
    }
    if (user_) {
        auth_password_ = read_password(user_->auth_password_file);
        privacy_password_ = read_password(user_->privacy_password_file);
    } else if (config.community_file.empty()) {
        throw bad_input(fmt::format("the switch '{}' has no credentials", config.name),
                        "add 'community_file' for SNMP v2c, or 'user' for v3");
    } else {
        community_ = read_secret(config.community_file);
    }
}

SnmpSession::~SnmpSession() = default;

void SnmpSession::connect() {
    const addrinfo hints{.ai_socktype = SOCK_DGRAM};
    addrinfo* found = nullptr;
    if (const int code = ::getaddrinfo(host_.c_str(), port_.c_str(), &hints, &found); code != 0) {
        throw Error(fmt::format("cannot look up {}: {}", address_, ::gai_strerror(code)));
    }
    const Handle<addrinfo, ::freeaddrinfo> all(found);
    // UDP cannot tell which address works, and most agents listen on IPv4 alone.
    while (found->ai_family != AF_INET && found->ai_next != nullptr) {
        found = found->ai_next;
    }
    if (user_ && !answers_discovery(*found, cancelled_)) {
        throw silence(address_, "check the address, and that the switch lets this host use SNMPv3");
    }

    auto peer = peer_name(*found, port_);
    auto connection = std::make_unique<Connection>();
    const auto lock = lock_library();
    netsnmp_session settings;
    snmp_sess_init(&settings);
    settings.peername = peer.data();
    settings.timeout = kTimeoutMs * 1000L;
    settings.retries = kTries - 1;
    if (user_) {
        set_security(settings, *user_, auth_password_, privacy_password_);
    } else {
        settings.version = SNMP_VERSION_2c;
        settings.community = reinterpret_cast<u_char*>(community_.data());
        settings.community_len = community_.size();
    }
    connection->handle = snmp_sess_open(&settings);
    if (connection->handle == nullptr) {
        throw refusal(address_, settings.s_snmp_errno, user_.has_value());
    }
    connection_ = std::move(connection);
}

std::optional<std::vector<SnmpValue>> SnmpSession::exchange(int command, const std::vector<Oid>& names) {
    if (!connection_) {
        connect();
    }
    // It is put back only after a good answer.
    auto connection = std::move(connection_);
    auto& reply = connection->reply = {};
    auto lock = lock_library();
    auto* request = snmp_pdu_create(command);
    if (command == SNMP_MSG_GETBULK) {
        request->non_repeaters = 0;
        request->max_repetitions = static_cast<long>(rows_per_bulk_);
    }
    for (const auto& name : names) {
        snmp_add_null_var(request, std::vector<oid>(name.begin(), name.end()).data(), name.size());
    }
    if (snmp_sess_async_send(connection->handle, request, take_reply, &reply) == 0) {
        snmp_free_pdu(request);
        const auto* session = snmp_sess_session(connection->handle);
        if (session->s_snmp_errno == SNMPERR_BAD_SENDTO) {
            throw system_error("send to " + address_, session->s_errno);
        }
        throw refusal(address_, session->s_snmp_errno, user_.has_value());
    }

    const int socket = snmp_sess_transport(connection->handle)->sock;
    for (int slice = 0; !reply.arrived; ++slice) {
        lock.unlock();
        const bool readable = becomes_readable(socket);
        lock.lock();
        if (cancelled_ || slice > 2 * kTries * kTimeoutMs / kSliceMs) {
            throw refusal(address_, SNMPERR_TIMEOUT, user_.has_value());
        }
        if (readable) {
            netsnmp_large_fd_set sockets;
            netsnmp_large_fd_set_init(&sockets, socket + 1);
            NETSNMP_LARGE_FD_ZERO(&sockets);
            NETSNMP_LARGE_FD_SET(socket, &sockets);
            snmp_sess_read2(connection->handle, &sockets);
            netsnmp_large_fd_set_cleanup(&sockets);
        }
        snmp_sess_timeout(connection->handle);
    }
    if (reply.refusal != SNMPERR_SUCCESS) {
        throw refusal(address_, reply.refusal, user_.has_value());
    }
    if (auto& limit = command == SNMP_MSG_GETBULK ? rows_per_bulk_ : names_per_get_; reply.status == SNMP_ERR_TOOBIG) {
        if (const auto asked = command == SNMP_MSG_GETBULK ? limit : names.size(); asked > 1) {
            limit = asked / 2;
            connection_ = std::move(connection);
            return std::nullopt;
        }
    }
    if (reply.status != SNMP_ERR_NOERROR) {
        throw Error(fmt::format("{} answers: {}", address_, snmp_errstring(reply.status)),
                    reply.status == SNMP_ERR_AUTHORIZATIONERROR
                        ? "give every password that this user has, and let it read IF-MIB"
                        : "");
    }
    connection_ = std::move(connection);
    return std::move(reply.values);
}

std::vector<SnmpValue> SnmpSession::get(const std::vector<Oid>& names) {
    std::vector<SnmpValue> values;
    for (auto next = names.begin(); next != names.end();) {
        const auto count = std::min<std::size_t>(names_per_get_, names.end() - next);
        const auto end = next + static_cast<std::ptrdiff_t>(count);
        if (const auto part = exchange(SNMP_MSG_GET, {next, end})) {
            values.insert(values.end(), part->begin(), part->end());
            next = end;
        }
    }
    if (!std::equal(names.begin(), names.end(), values.begin(), values.end(),
                    [](const Oid& name, const SnmpValue& value) { return name == value.name; })) {
        throw Error(address_ + " answers with other objects than were asked for");
    }
    return values;
}

std::vector<SnmpValue> SnmpSession::walk(const Oid& root) {
    std::vector<SnmpValue> rows;
    for (Oid reached = root;;) {
        auto values = exchange(SNMP_MSG_GETBULK, {reached});
        if (!values) {
            continue;
        }
        for (auto& value : *values) {
            // The end of the whole tree repeats the last name.
            if (value.name <= reached || value.name.size() <= root.size() ||
                !std::equal(root.begin(), root.end(), value.name.begin())) {
                return rows;
            }
            reached = value.name;
            rows.push_back(std::move(value));
        }
        if (values->empty() || rows.size() > kMaxRows) {
            throw Error(fmt::format("{} does not list its interfaces to their end", address_));
        }
    }
}

}  // namespace inquest
