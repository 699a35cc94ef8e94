#pragma once

#include <atomic>
#include <list>
#include <map>
#include <mutex>

#include "base/error.h"
#include "core/catalog.h"
#include "http/client.h"
#include "store/clickhouse/settings.h"
#include "store/clickhouse/wire.h"

namespace inquest::clickhouse {

// A server's refusal, with ClickHouse's number for it.
class Refusal : public Error {
public:
    Refusal(const std::string& what, int code) : Error(what), code_(code) {}

    int code() const { return code_; }
    bool is_about_login() const;

private:
    int code_;
};

// How long a statement may take before the next server is tried.
constexpr std::chrono::seconds kBrief{20};
constexpr std::chrono::seconds kLong{300};

// Runs statements on whichever server answers, from any thread. Every statement must be safe to run twice.
class Client {
public:
    Client(ClickHouseConfig config, Catalog catalog);

    const ClickHouseConfig& config() const { return config_; }
    // The datasets that the tables have room for.
    const Catalog& catalog() const { return catalog_; }

    // A table across the shards, and the part of it that each server holds. Without a cluster they are the same.
    std::string table(std::string_view name) const;
    std::string local_table(std::string_view name) const;
    std::string local_name(std::string_view name) const;

    // Fails unless every shard has a replica that is up to date.
    Answer select(const std::string& sql, std::chrono::seconds timeout = kLong);

    // Returns once a second replica has the rows. If none takes them in time, one is enough.
    void insert(std::string_view name, const std::vector<Column>& columns, std::size_t rows);

    // INSERT ... SELECT. Since the next statement relies on it, one replica is enough only if no other is alive.
    void derive(const std::string& sql);

    // Changes the schema. Servers of a cluster follow in their own time, also those that are down now.
    void alter(const std::string& before_cluster, const std::string& after_cluster);

    // Whether every shard has a second replica.
    bool is_replicated() const { return replicated_; }
    void set_replicated(bool replicated) { replicated_ = replicated; }

    // Statements in progress, and later ones, fail at once.
    void cancel();

private:
    struct Statement {
        std::string body;
        NamedValues settings;
        std::chrono::seconds timeout;
    };

    Fetched fetch(const Fetch& request);
    std::string run(Fetch& request, const NamedValues& settings);
    NamedValues pinned_settings(const std::string& url);
    void kill(const std::string& url, const std::string& query_id);
    void write(Statement statement, bool may_hurry);
    Seconds tolerable_delay();
    Fetch request_for(std::string body, std::chrono::seconds timeout) const;

    ClickHouseConfig config_;
    Catalog catalog_;
    NamedValues login_;
    std::atomic<std::size_t> current_ = 0;
    std::atomic<bool> replicated_ = false;
    std::atomic<std::int64_t> alone_until_ns_ = 0;
    std::atomic<std::int64_t> written_ns_ = 0;

    std::mutex mutex_;
    std::list<HttpClient> idle_;
    std::list<HttpClient> busy_;
    bool cancelled_ = false;
    std::map<std::string, std::pair<std::int64_t, NamedValues>> pinned_;  // By server, with the time they hold until.
};

}  // namespace inquest::clickhouse
