#include "traffic/probe/topology.h"

#include <gmock/gmock.h>

#include "traffic/model/datasets.h"

namespace inquest {
namespace {

using testing::ElementsAre;

// A host's devices and routes, written as `ip` would show them.
class FakeHost {
public:
    FakeHost() {
        add("lo").is_loopback = true;
        sites_.add("chi", Prefix::parse("10.5.1.0/24"));
        sites_.add("ny", Prefix::parse("10.5.2.0/24"));
    }

    Device& add(const std::string& name, const std::string& kind = "", const std::string& master = "") {
        const int index = static_cast<int>(network_.devices.size()) + 1;
        return network_.devices[index] = {.index = index, .name = name, .kind = kind, .master = index_of(master)};
    }

    void address(const std::string& name, const std::string& text) {
        network_.devices.at(index_of(name)).addresses.push_back(Prefix::parse(text).address);
    }

    void route(const std::string& prefix, const std::string& name, bool has_gateway = false) {
        network_.routes.push_back({Prefix::parse(prefix), index_of(name), has_gateway});
    }

    int index_of(const std::string& name) const {
        for (const auto& [index, device] : network_.devices) {
            if (device.name == name) {
                return index;
            }
        }
        return 0;
    }

    Topology topology(const std::vector<std::string>& patterns = {}) const {
        return {network_, sites_, patterns, sees_stacked};
    }

    std::vector<std::string> uplinks(const std::vector<std::string>& patterns = {}) const {
        const auto found = topology(patterns);
        std::vector<std::string> names;
        names.reserve(found.uplinks().size());
        for (const int index : found.uplinks()) {
            names.push_back(network_.devices.at(index).name);
        }
        return names;
    }

    std::string site_of_peer(const std::string& text) const {
        return std::string(topology().site_of_peer(Prefix::parse(text).address));
    }

    bool sees_stacked = true;

private:
    HostNetwork network_;
    Sites sites_;
};

TEST(Topology, CountsAtThePortsOfABondAndNotAtTheVlanAboveIt) {
    FakeHost host;
    host.add("bond0", "bond");
    host.add("eno1", "", "bond0");
    host.add("eno2", "", "bond0");
    host.add("bond0.7", "vlan").lower = host.index_of("bond0");
    host.address("bond0.7", "10.5.1.10");
    host.route("0.0.0.0/0", "bond0.7", true);

    EXPECT_THAT(host.uplinks(), ElementsAre("eno1", "eno2"));
    EXPECT_EQ(host.topology().own_site(), "chi");
}

TEST(Topology, LeavesOutAVirtualFunctionWhosePacketsAlsoShowOnItsMaster) {
    FakeHost host;
    host.add("eth0");
    host.add("enP1s1", "", "eth0");
    host.route("0.0.0.0/0", "eth0", true);

    EXPECT_THAT(host.uplinks(), ElementsAre("eth0"));
}

TEST(Topology, KeepsAContainersBridgeOnTheHostEvenInsideASitesPrefix) {
    FakeHost host;
    host.add("eth0");
    host.add("docker0", "bridge");
    host.add("veth1", "veth", "docker0");
    host.address("eth0", "10.5.1.10");
    host.address("docker0", "10.5.1.129");
    host.route("0.0.0.0/0", "eth0", true);
    host.route("10.5.1.128/25", "docker0");

    EXPECT_THAT(host.uplinks(), ElementsAre("eth0"));
    EXPECT_EQ(host.site_of_peer("10.5.1.130"), traffic::kOnHostSite);
    EXPECT_EQ(host.site_of_peer("10.5.1.10"), traffic::kLoopbackSite);
    EXPECT_EQ(host.site_of_peer("10.5.1.11"), "chi");
    EXPECT_EQ(host.site_of_peer("10.5.2.11"), "ny");
    EXPECT_EQ(host.site_of_peer("192.0.2.1"), traffic::kNoSite);
}

TEST(Topology, CountsAVpnAtTheDeviceUnderItAndTellsItFromATap) {
    FakeHost host;
    host.add("eth0");
    host.add("tun0", "tun").is_ethernet = false;
    host.add("vnet0", "tun");
    host.route("0.0.0.0/0", "tun0");

    EXPECT_THAT(host.uplinks(), ElementsAre("eth0"));
    EXPECT_THAT(host.topology().taps(), ElementsAre(host.index_of("vnet0")));
}

TEST(Topology, FindsTheCardBehindAnOpenVSwitchBridge) {
    FakeHost host;
    host.add("ovs-system", "openvswitch");
    host.add("br-ex", "openvswitch");
    host.add("eno1", "", "ovs-system");
    host.add("pod1", "veth", "ovs-system");
    host.address("br-ex", "10.5.1.10");
    host.route("10.5.1.0/24", "br-ex");
    host.route("0.0.0.0/0", "br-ex", true);

    EXPECT_THAT(host.uplinks(), ElementsAre("eno1"));
    EXPECT_EQ(host.topology().own_site(), "chi");
    EXPECT_EQ(host.site_of_peer("10.5.1.11"), "chi");
}

TEST(Topology, CountsBelowAConfiguredVlanWhereNoHookSeesWhatThatReceives) {
    FakeHost host;
    host.add("eth0");
    host.add("eth0.7", "vlan").lower = host.index_of("eth0");

    EXPECT_THAT(host.uplinks({"eth0.7"}), ElementsAre("eth0.7"));
    host.sees_stacked = false;
    EXPECT_THAT(host.uplinks({"eth0.7"}), ElementsAre("eth0"));
}

TEST(Topology, FindsASecondWayOutByARouteToAnotherSite) {
    FakeHost host;
    host.add("lan", "veth");
    host.add("wan", "veth");
    host.address("lan", "10.5.1.10");
    host.route("0.0.0.0/0", "lan", true);
    host.route("10.5.2.0/24", "wan", true);

    EXPECT_THAT(host.uplinks(), ElementsAre("lan", "wan"));
}

TEST(Topology, TakesOnlyTheConfiguredUplinksIfThereAreAny) {
    FakeHost host;
    host.add("eth0");
    host.add("ib0", "ipoib");
    host.add("ib1", "ipoib");
    host.route("0.0.0.0/0", "eth0", true);

    EXPECT_THAT(host.uplinks({"ib*"}), ElementsAre("ib0", "ib1"));
}

}  // namespace
}  // namespace inquest
