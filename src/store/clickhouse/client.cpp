#include "store/clickhouse/client.h"

#include <algorithm>
#include <random>
#include <thread>

#include <fmt/core.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/identifier.h"
#include "base/log.h"
#include "base/text.h"
#include "base/workload.h"
#include "http/access.h"

namespace inquest::clickhouse {
namespace {

enum Code {
    took_too_long = 159,
    unknown_user = 192,
    wrong_password = 193,
    required_password = 194,
    address_not_allowed = 195,
    out_of_memory = 241,
    too_few_live_replicas = 285,
    earlier_quorum_pending = 286,
    quorum_timed_out = 319,
    all_replicas_stale = 369,
    authentication_failed = 516,
};

constexpr std::size_t kMaxAnswerBytes = 1'000'000'000;
constexpr std::int64_t kQuorumTimeoutMs = 3000;
constexpr std::int64_t kQuorumTimeoutNs = kQuorumTimeoutMs * 1'000'000;
constexpr std::int64_t kWriteAloneForNs = 5 * kNsPerSecond;
constexpr std::int64_t kWaitForFreshReplicaNs = 5 * kNsPerSecond;

// Whatever the user's profile says, an answer is whole or an error, and an insert is stored before it is confirmed.
const NamedValues& common_settings() {
    static const NamedValues settings{
        {"wait_end_of_query", "1"},
        {"buffer_size", "67108864"},
        {"skip_unavailable_shards", "0"},
        {"fallback_to_stale_replicas_for_distributed_queries", "0"},
        {"load_balancing", "in_order"},  // Reads go where the writes went.
        {"insert_distributed_sync", "1"},
        {"insert_deduplicate", "0"},  // It would drop the retry of an insert that its quorum later takes back.
        {"max_block_size", "256"},    // A row holds up to thousands of entries.
        {"max_query_size", "16000000"},
        {"max_ast_elements", "1000000"},
    };
    return settings;
}

// A server that passes on another's refusal puts its own number first.
int code_in(std::string_view message) {
    constexpr std::string_view kLabel = "Code: ";
    const auto at = message.find(kLabel);
    const auto rest = at == std::string_view::npos ? "" : message.substr(at + kLabel.size());
    return parse_number<int>(rest.substr(0, rest.find_first_not_of("0123456789"))).value_or(0);
}

bool is_about_quorum(int code) {
    return code == too_few_live_replicas || code == earlier_quorum_pending || code == quorum_timed_out;
}

void pause_briefly() {
    thread_local std::minstd_rand noise(std::random_device{}());
    std::this_thread::sleep_for(std::chrono::milliseconds(20 + noise() % 100));
}

}  // namespace

bool Refusal::is_about_login() const {
    return (code_ >= unknown_user && code_ <= address_not_allowed) || code_ == authentication_failed;
}

Client::Client(ClickHouseConfig config, Catalog catalog) : config_(std::move(config)), catalog_(std::move(catalog)) {
    for (const auto& text : config_.urls) {
        if (const auto url = Url::parse(text); !config_.password_file.empty() || url.has_credentials) {
            require_encryption(url, config_.allow_plaintext);
        }
    }
    if (!config_.user.empty() || !config_.password_file.empty()) {
        login_.emplace_back("X-ClickHouse-User", config_.user.empty() ? "default" : config_.user);
    }
    if (!config_.password_file.empty()) {
        login_.emplace_back("X-ClickHouse-Key", read_secret(config_.password_file));
    }
}

std::string Client::table(std::string_view name) const {
    return fmt::format("`{}`.{}", config_.database, name);
}

std::string Client::local_name(std::string_view name) const {
    return fmt::format("{}{}", name, config_.cluster.empty() ? "" : "_local");
}

std::string Client::local_table(std::string_view name) const {
    return table(local_name(name));
}

Fetch Client::request_for(std::string body, std::chrono::seconds timeout) const {
    return {.body = std::move(body),
            .headers = login_,
            .ca_file = config_.ca_file,
            .timeout = timeout + std::chrono::seconds(2),  // The server's own refusal says more.
            .max_bytes = kMaxAnswerBytes};
}

Fetched Client::fetch(const Fetch& request) {
    std::unique_lock lock(mutex_);
    if (cancelled_) {
        throw Error("stopping");
    }
    if (idle_.empty()) {
        idle_.emplace_back();
    }
    const auto http = idle_.begin();
    busy_.splice(busy_.begin(), idle_, http);
    lock.unlock();
    const auto give_back = [&] {
        lock.lock();
        idle_.splice(idle_.begin(), busy_, http);
    };
    try {
        auto answer = http->fetch(request);
        give_back();
        return answer;
    } catch (const std::exception&) {
        give_back();
        throw;
    }
}

void Client::cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    for (auto& http : busy_) {
        http.cancel();
    }
}

// Current servers have changed what an insert promises. Older ones refuse a setting that they do not know, and a server
// may be upgraded at any time, so each is asked now and then.
NamedValues Client::pinned_settings(const std::string& url) {
    static const std::map<std::string_view, std::string_view> wanted{
        {"async_insert", "0"}, {"wait_for_async_insert", "1"}, {"deduplicate_insert", "disable"}};
    std::unique_lock lock(mutex_);
    if (const auto& [until_ns, settings] = pinned_[url]; monotonic_ns() < until_ns) {
        return settings;
    }
    lock.unlock();
    auto request = request_for(
        "SELECT name, value FROM system.settings WHERE name LIKE '%_insert' OR name = 'cloud_mode' FORMAT RowBinary",
        kBrief);
    request.url = url_below(url, "/");
    auto fetched = fetch(request);
    NamedValues settings;
    if (!fetched.ok()) {
        throw Refusal(fmt::format("ClickHouse at {}: {}", Url::parse(url).shown, fetched.describe()),
                      code_in(fetched.body));
    }
    for (Answer answer(std::move(fetched.body)); answer.has_more();) {
        const auto name = answer.text();
        const auto value = answer.text();
        if (const auto found = wanted.find(name); found != wanted.end()) {
            settings.emplace_back(name, found->second);
        } else if (name == "cloud_mode" && value == "1") {
            settings.emplace_back("select_sequential_consistency", "1");
        }
    }
    lock.lock();
    pinned_[url] = {monotonic_ns() + kMinute * kNsPerSecond, settings};
    return settings;
}

// A server goes on with a statement whose client has gone.
void Client::kill(const std::string& url, const std::string& query_id) {
    const WorkingFor nobody(nullptr);
    auto request = request_for(fmt::format("KILL QUERY WHERE query_id = {} ASYNC", literal(query_id)), {});
    request.url = url_below(url, "/");
    try {
        fetch(request);
    } catch (const Error& error) {
        log_debug(error.what());
    }
}

std::string Client::run(Fetch& request, const NamedValues& settings) {
    checkpoint();
    const std::size_t first = current_;
    std::optional<Refusal> refusal;
    std::vector<std::string> silences;
    for (std::size_t tried = 0; tried < config_.urls.size(); ++tried) {
        const auto index = (first + tried) % config_.urls.size();
        const auto& url = config_.urls[index];
        const auto query_id = random_id();
        Fetched answer;
        try {
            auto all = pinned_settings(url);
            all.insert(all.end(), common_settings().begin(), common_settings().end());
            all.insert(all.end(), settings.begin(), settings.end());
            if (WorkingFor::current() != nullptr) {
                all.emplace_back("query_id", query_id);
            }
            request.url = url_below(url, "/?" + encode_arguments(all));
            answer = fetch(request);
        } catch (const Refusal& refused) {
            refusal = refusal.value_or(refused);
            continue;
        } catch (const Error& error) {
            if (is_cancelled()) {
                kill(url, query_id);
                checkpoint();
            }
            silences.emplace_back(error.what());
            const std::lock_guard lock(mutex_);
            pinned_.erase(url);
            continue;
        }
        const int code = answer.ok() ? 0 : code_in(answer.body);
        // Another server would say the same, perhaps after the same work.
        const bool is_final = is_about_quorum(code) || code == took_too_long || code == out_of_memory;
        if (answer.ok() || is_final) {
            current_ = index;
        }
        if (answer.ok()) {
            return std::move(answer.body);
        }
        log_debug(answer.body);
        if (!refusal || is_final) {
            refusal.emplace(fmt::format("ClickHouse at {}: {}", Url::parse(request.url).shown, answer.describe()),
                            code);
        }
        if (is_final) {
            break;
        }
    }
    if (refusal) {
        throw Refusal(*refusal);
    }
    throw Error("cannot reach ClickHouse: " + join(silences, "; "));
}

Answer Client::select(const std::string& sql, std::chrono::seconds timeout) {
    auto request = request_for(sql + " FORMAT RowBinary", timeout);
    Seconds delay = 1;
    for (const auto deadline_ns = monotonic_ns() + kWaitForFreshReplicaNs;; pause_briefly()) {
        try {
            auto bytes = run(request, {{"max_execution_time", std::to_string(timeout.count())},
                                       {"max_replica_delay_for_distributed_queries", std::to_string(delay)}});
            // A server that is starting looks cut off for a moment, and may then be truly behind.
            if (delay == 1 || tolerable_delay() > 1) {
                return Answer(std::move(bytes));
            }
        } catch (const Refusal& refusal) {
            if (refusal.code() != all_replicas_stale || monotonic_ns() > deadline_ns) {
                throw;
            }
        }
        delay = tolerable_delay();
    }
}

// Without ZooKeeper every replica counts as falling behind, but none can have missed a write since the last one.
Seconds Client::tolerable_delay() {
    auto request = request_for(fmt::format("SELECT toUInt64(min(is_session_expired)) FROM system.replicas "
                                           "WHERE database = {} FORMAT RowBinary",
                                           literal(config_.database)),
                               kBrief);
    const bool is_cut_off = written_ns_ != 0 && Answer(run(request, {})).count() == 1;
    return is_cut_off ? (monotonic_ns() - written_ns_) / kNsPerSecond + 3 : 1;
}

void Client::write(Statement statement, bool may_hurry) {
    auto request = request_for(std::move(statement.body), statement.timeout);
    const auto with_quorum = [&](const char* replicas) {
        auto settings = statement.settings;
        settings.emplace_back("insert_quorum", replicas);
        settings.emplace_back("insert_quorum_timeout", std::to_string(kQuorumTimeoutMs * (may_hurry ? 1 : 10)));
        settings.emplace_back("max_replica_delay_for_distributed_queries", "1");
        const auto began_ns = monotonic_ns();
        run(request, settings);
        written_ns_ = began_ns;
    };
    const auto deadline_ns = monotonic_ns() + kQuorumTimeoutNs * (may_hurry ? 1 : 10);
    while (replicated_ && (!may_hurry || monotonic_ns() >= alone_until_ns_)) {
        try {
            with_quorum("2");
            return;
        } catch (const Refusal& refusal) {
            // Old servers take one such insert at a time.
            const bool passes = refusal.code() == earlier_quorum_pending || refusal.code() == all_replicas_stale;
            if (passes && monotonic_ns() < deadline_ns) {
                pause_briefly();
                continue;
            }
            if (may_hurry ? !is_about_quorum(refusal.code()) : refusal.code() != too_few_live_replicas) {
                throw;
            }
            alone_until_ns_ = monotonic_ns() + kWriteAloneForNs;
            break;
        }
    }
    with_quorum("0");
}

void Client::insert(std::string_view name, const std::vector<Column>& columns, std::size_t rows) {
    if (rows == 0) {
        return;
    }
    std::vector<std::string> names;
    std::ranges::transform(columns, std::back_inserter(names), &Column::name);
    const auto sql = fmt::format("INSERT INTO {} ({}) FORMAT Native", table(name), join(names, ", "));
    write({native_block(columns, rows), {{"query", sql}}, kBrief}, true);
}

void Client::derive(const std::string& sql) {
    write({sql, {}, kLong}, false);
}

void Client::alter(const std::string& before_cluster, const std::string& after_cluster) {
    const auto cluster = config_.cluster.empty() ? "" : fmt::format("ON CLUSTER `{}`", config_.cluster);
    auto request = request_for(fmt::format("{} {} {}", before_cluster, cluster, after_cluster), kBrief);
    run(request, {{"distributed_ddl_task_timeout", "0"}});
}

}  // namespace inquest::clickhouse
