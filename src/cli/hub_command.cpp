#include <unistd.h>

#include <algorithm>
#include <atomic>

#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/daemon.h"
#include "cli/options.h"
#include "core/query_kind.h"
#include "daemon/api/receiver.h"
#include "daemon/api/retiring.h"
#include "daemon/api/routes.h"
#include "daemon/frame_writer.h"
#include "daemon/hub_store.h"
#include "daemon/listener.h"
#include "daemon/maintenance.h"
#include "daemon/metrics/metrics.h"
#include "daemon/rule_evaluator.h"
#include "daemon/summarizing.h"
#include "people/limited_history.h"
#include "web/page.h"

namespace inquest {
namespace {

constexpr const char* kDefaultHubAddress = "127.0.0.1:9470";

// SQLite has one writer. ClickHouse takes what waits together in one insert, about twice a second.
constexpr std::ptrdiff_t kBacklogInOneInsert = 16;

class Hub {
public:
    Hub(const Arguments& arguments, const Config& config)
        : config_(std::make_shared<const Config>(config)),
          listener_(config.get<HubConfig>(), arguments.value("listen", listen_address(config)),
                    Access::Serves::readers_and_agents),
          store_(open_hub_store(config.get<StoreConfig>(), product().catalog(),
                                arguments.value("data", kDefaultHubDirectory), lease_name(arguments, config))),
          evaluator_(*store_.store, product().rules, config, {.leads = store_.leads, .reader = store_.reader}),
          metrics_(
              product(), [this](const auto& look) { look(*store_.reader(), *config_.load()); }, Sight::everything,
              [this](MetricsWriter& out) { evaluator_.write_metrics(out); }),
          summarizing_(product(), *store_.store, config_, store_.leads),
          maintenance_(*store_.store, config.get<StoreConfig>().retention, store_.leads),
          receiver_(
              *store_.store, product().catalog(),
              {.on_arrival = [this](const auto& host, const Frame& frame) { evaluator_.take_reports(host, frame); },
               .on_stored =
                   [this](const auto& host, const Frame& frame) {
                       metrics_.count(host, frame, *config_.load());
                       summarizing_.note(frame);
                   }},
              store_.is_shared ? kBacklogInOneInsert : 1),
          sources_(product().source_makers(config, {.remote = true})) {}

    // Handlers use the other members.
    ~Hub() { listener_.stop(); }

    void run(Signals& signals, const Arguments& arguments) {
        listener_.start(routes());
        OwnFrames own_frames(*store_.store, poller_name(arguments));
        FrameWriter writer([&](std::vector<Frame>& frames) { own_frames.write(frames); });
        const Periodic reporter("storing the agents' reports", std::chrono::seconds(2),
                                [this] { receiver_.store_reports(); });
        log_info(fmt::format("ready: listening on {}, keeping history in {}", listener_.url(), store_.place));

        const auto take_frames = [&](std::vector<Frame> frames) {
            metrics_.count(frames, *config_.load());
            writer.add(std::move(frames));
        };
        run_until_stopped(
            signals, arguments, sources_,
            {take_frames, [&](const Config& next) { reconfigure(next); }, [&] { return evaluator_.is_stuck(); }});
        // The last writes need the store more.
        summarizing_.stop();
        metrics_.stop();
        take_frames(sources_.tick(true));
        listener_.stop();
        evaluator_.finish();
        writer.flush();
        receiver_.store_reports();
    }

private:
    static std::string listen_address(const Config& config) {
        return config.get<HubConfig>().listen.empty() ? kDefaultHubAddress : config.get<HubConfig>().listen;
    }

    // The same at each start, unless the kernel chooses the port.
    static std::string lease_name(const Arguments& arguments, const Config& config) {
        const auto address = ListenAddress::parse(arguments.value("listen", listen_address(config)));
        return fmt::format("{} {} {}", host_from(arguments), address.text(), address.port == 0 ? ::getpid() : 0);
    }

    // Queries tell pollers apart by name, so two hubs of one store must differ even on one machine.
    std::string poller_name(const Arguments& arguments) const {
        return fmt::format("hub:{}{}", host_from(arguments), store_.is_shared ? ":" + listener_.port() : "");
    }

    Answers answers() const {
        return [this](const Query& query) {
            return answer_for_reader(product().queries, query, *store_.reader(), *config_.load());
        };
    }

    std::vector<Route> routes() {
        auto all = query_routes(product().queries, answers(), listener_.readers(), listener_.limited_readers());
        std::ranges::move(page_routes([this] { return page_setup(*config_.load()); }, listener_.limited_readers()),
                          std::back_inserter(all));
        all.push_back(metrics_.route(listener_.readers()));
        all.push_back(receiver_.route(listener_.agents()));
        all.push_back(retire_route(*store_.store, listener_.agents()));
        return all;
    }

    void reconfigure(const Config& next) {
        const auto old = config_.load();
        auto access = listener_.check(next.get<HubConfig>());
        evaluator_.check(next);
        sources_.reconfigure(next, product().source_makers(next, {.remote = true}));
        if (next.get<StoreConfig>().clickhouse != old->get<StoreConfig>().clickhouse ||
            next.get<HubConfig>().listen != old->get<HubConfig>().listen) {
            log_warning("another store or another address to listen on takes a restart");
        }
        maintenance_.use(next.get<StoreConfig>().retention);
        config_ = std::make_shared<const Config>(next);
        evaluator_.use(next);
        listener_.use(std::move(access));
    }

    std::atomic<std::shared_ptr<const Config>> config_;
    Listener listener_;
    HubStore store_;
    RuleEvaluator evaluator_;
    Metrics metrics_;
    Summarizing summarizing_;
    Maintenance maintenance_;
    Receiver receiver_;
    Ticker sources_;
};

int run_hub(const Arguments& arguments) {
    Signals signals;
    std::signal(SIGPIPE, SIG_IGN);
    Hub(arguments, config_from(arguments)).run(signals, arguments);
    return 0;
}

}  // namespace

Command hub_command() {
    return {.name = "hub",
            .summary = "Receive from agents, poll switches, and serve queries, the web page and /metrics",
            .options = {config_option(),
                        {"data", "DIR", fmt::format("The directory of the history (default {})", kDefaultHubDirectory)},
                        {"listen", "ADDR:PORT", fmt::format("Default: [hub] listen, or {}", kDefaultHubAddress)},
                        {"host", "NAME", "This hub's name as a poller of switches (default: its host name)"}},
            .footer = "It needs no privileges. SIGHUP reloads the configuration; a bad one keeps the old.",
            .run = run_hub};
}

}  // namespace inquest
