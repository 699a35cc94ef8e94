#pragma once

#include <future>
#include <list>
#include <optional>
#include <set>
#include <string>

#include "alerting/notify/payload.h"
#include "core/checkup.h"
#include "http/client.h"

namespace inquest {

// Talks to one receiver of alerts. No message repeats the path or the arguments of its URL, which hold its secret.
class ReceiverClient {
public:
    // A bad URL, or a secret that cannot be read or would travel in clear, is bad input.
    explicit ReceiverClient(AlertConfig receiver);

    // Every member of a cluster is sent it, and one that takes it is enough. Throws if none answers.
    // A member that has not answered an earlier alert yet is passed over.
    Fetched post(const Alert& alert, Seconds now);

    // The names of an Alertmanager's members, as far as it knows them. Nothing while it is still looking for them.
    std::optional<std::set<std::string>> cluster_members();

    // Tries each member, without raising an alert.
    Checks check();

    // From any thread.
    void cancel();

private:
    struct Member {
        Fetch request;
        HttpClient client;
        std::future<Fetched> posting;  // Until its answer is taken, the client is in use.
        bool has_failed = false;

        Fetched fetch(std::optional<std::string> body);
    };

    Fetched post_to_cluster(const std::string& body);
    Check check(Member& member) const;

    AlertConfig receiver_;
    std::string routing_key_;
    std::list<Member> members_;
};

}  // namespace inquest
