#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/error.h"
#include "base/file.h"
#include "daemon/config/hub_config.h"
#include "daemon/config/store_config.h"
#include "links/model/settings.h"
#include "product/modules.h"

namespace inquest {
namespace {

std::string sample_text() {
    return read_file("src/product/config_seeds/everything.toml", 10'000);
}

Config sample_config(const std::string& text = sample_text()) {
    return parse_config(product().sections, text, "/etc/inquest/a.toml");
}

// The message and its advice.
std::string complaint_about(const std::string& text) {
    try {
        parse_config(product().sections, text, "a.toml");
    } catch (const Error& error) {
        EXPECT_TRUE(error.is_bad_input());
        return std::string(error.what()) + " | " + error.advice();
    }
    return "accepted";
}

std::string with_replaced(std::string text, std::string_view old, std::string_view with) {
    for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size())) {
        text.replace(at, old.size(), with);
    }
    return text;
}

TEST(Configuration, GivesEachValueInItsUnit) {
    const auto config = sample_config();
    EXPECT_EQ(config.get<Network>().sites.site_of(*Address::parse("10.5.2.127")), "ny");
    EXPECT_EQ(config.get<Network>().sites.site_of(*Address::parse("10.5.2.128")), "ny-dmz");
    EXPECT_EQ(config.get<Network>().sites.site_of(*Address::parse("fd00:5:1::9")), "chi");
    EXPECT_EQ(config.get<Network>().sites.site_of(*Address::parse("10.5.3.1")), "");
    EXPECT_EQ(config.get<HubConfig>().token_file, "/etc/inquest/token");
    EXPECT_EQ(config.get<HubConfig>().resolution, 10);
    EXPECT_EQ(config.get<StoreConfig>().retention.seconds, 7200);
    EXPECT_EQ(config.get<StoreConfig>().retention.max_bytes, 1'500'000'000U);
    EXPECT_EQ(config.get<Network>().links.at(0).capacity_bits_per_second, 80e6);
    EXPECT_EQ(config.get<Network>().links.at(0).carries, (std::vector<SitePair>{{"ny", "chi"}}));
    EXPECT_TRUE(config.get<Network>().services.at(0).match.accepts([](const std::string&) { return "5101"; }));
}

TEST(Configuration, ReadsALinksClassesAndGroupsAsPeopleWriteThem) {
    const std::string link =
        "[sites]\nny = '10.5.2.0/24'\nchi = '10.5.1.0/24'\n[[link]]\nname = 'ny:chi'\ncapacity = '1 Gbit/s'\n";
    const auto config =
        parse_config(product().sections, link + "classes = [{ name = 'bulk', dscp = ['CS1', 10, '5'] }]", "a.toml");
    EXPECT_THAT(config.get<Network>().links.at(0).classes.at(0).dscp, testing::ElementsAre("cs1", "af11", "5"));
    for (const auto& [line, complaint] :
         {std::pair{"classes = [{ name = 'a', dscp = [184] }]", "a.toml:7: '184' is not a DSCP"},
          {"classes = [{ name = 'a' }]", "a.toml:7: the class 'a' has no DSCP"},
          {"classes = [{ name = 'a', dscp = 'ef' }, { name = 'b', dscp = 46 }]", "is in the class 'a' already"},
          {"classes = [{ name = 'a', dscp = 'ef', capacity = '2 Gbit/s' }]", "more capacity than its link"},
          {"groups = ['10.1.0.0/16']", "a.toml:7: '10.1.0.0/16' is not a multicast group"}}) {
        EXPECT_THAT(complaint_about(link + line), testing::HasSubstr(complaint));
    }
}

TEST(Configuration, ReadsTheSameWithABomAndCrlf) {
    EXPECT_EQ(sample_config("\xef\xbb\xbf" + with_replaced(sample_text(), "\n", "\r\n")).fingerprints,
              sample_config().fingerprints);
    EXPECT_THAT(complaint_about("\xef\xbb\xbf[hub]\r\n\r\nspred = true\r\n"), testing::StartsWith("a.toml:3: "));
}

TEST(Configuration, HasAFingerprintThatChangesWithItsOwnSectionAlone) {
    const auto before = sample_config().fingerprints;
    const auto after = sample_config(with_replaced(sample_text(), "= 14", "= 18")).fingerprints;
    for (const auto& [section, fingerprint] : before) {
        EXPECT_EQ(after.at(section) != fingerprint, section == "link") << section;
    }
}

TEST(Configuration, FitsTheDefaultRetentionToWhatItSays) {
    const auto kept = [](const std::string& line) {
        const auto retention = sample_config("[store]\n" + line).get<StoreConfig>().retention;
        return std::array{retention.seconds / kHour, retention.minutes / kHour, retention.hours / kHour};
    };
    EXPECT_THAT(kept(""), testing::ElementsAre(24, 720, 9600));
    EXPECT_THAT(kept("keep_hours = '100h'"), testing::ElementsAre(24, 100, 100));
    EXPECT_THAT(kept("keep_minutes = '2h'"), testing::ElementsAre(2, 2, 9600));
    EXPECT_THAT(kept("keep_seconds = '1000h'"), testing::ElementsAre(1000, 1000, 9600));
}

TEST(Configuration, IsRefusedWithFileLineCauseAndAdvice) {
    const std::string sites = "[sites]\nny = '10.5.2.0/24'\nchi = '10.5.1.0/24'\n";
    const std::vector<std::pair<std::string, std::string>> cases{
        {"\n[site]", "a.toml:2: unknown key 'site' | did you mean 'sites'?"},
        {"[store]\nmax_sise = '1 GB'", "a.toml:2: unknown key 'max_sise' in [store] | did you mean 'max_size'?"},
        {"[store]\nmax_size = 1000", "a.toml:2: 'max_size' must be a size with its unit"},
        {"[store]\nkeep_seconds = '2d'\nkeep_hours = '1d'", "a.toml:3: 'keep_hours' must be at least as long"},
        {"[hub]\nspread = 'true'", "a.toml:2: 'spread' must be true or false"},
        {"[hub]\nresolution = '7s'", "a.toml:2: 'resolution' must be whole seconds that divide a minute"},
        {"[hub]\ntoken_file = \"dir\\token\"", "a.toml:2: 'token_file' has a control character"},
        {"[[alert]]\nwebhook = 'http://a'\nwebhook_file = 'b'", "a.toml:2: an [[alert]] has one receiver"},
        {"[[alert]]\nwebhook_file = 'a'\npassword_file = 'b'", "a.toml:3: 'user' and 'password_file' go together"},
        {"[[alert]]\nwebhook_file = 'a'\nuser = 'b'\npassword_file = 'c'\ntoken_file = 'd'",
         "a.toml:5: 'token_file' has no meaning beside 'password_file'"},
        {"[hub]\n[hub]", "a.toml:2: "},
        {"[[hub]]", "a.toml:1: 'hub' must be a table | write [hub] above its keys"},
        {"[link]", "a.toml:1: 'link' must be a list of tables | write [[link]] above each"},
        {"[sites]\nny = [\n'10.5.2.0/24',\n'10.5.300.0/24']", "a.toml:4: '10.5.300.0/24' is not an address prefix"},
        {sites + "oslo = '10.5.2.0/24'", "a.toml:4: the prefix 10.5.2.0/24 is in two sites, 'ny' and 'oslo'"},
        {"[sites]\n'a:b' = '10.5.2.0/24'", "a.toml:2: 'a:b' cannot be the name of a site"},
        {sites + "[[link]]\nname = 'ny:chj'", "a.toml:5: 'chj' is not a site of [sites] | did you mean 'chi'?"},
        {sites + "[[link]]\nname = 'x'\ncarries = []", "a.toml:6: 'carries' is an empty list"},
        {sites + "[[link]]\nname = 'ny:chi'\n[[link]]\nname = 'ny:chi'", "a.toml:7: the name 'ny:chi' is used twice"},
        {"\n[[tenant]]\nmatch = { uid = 1 }", "a.toml:2: [[tenant]] needs 'name'"},
        {"[[tenant]]\nname = 'a'\nmatch = { uid = [] }", "a.toml:3: 'uid' is an empty list"},
        {std::string("\xff\xfe\n\0x\0=\0001\0", 10), "a.toml:2: "},
        {std::string("\xff\xfe\n\0[", 5), "a.toml: line 2: the UTF-16 text is damaged"},
    };
    for (const auto& [text, complaint] : cases) {
        EXPECT_THAT(complaint_about(text), testing::StartsWith(complaint));
    }
}

const std::string kOneLink =
    "sites = { ny = '10.5.2.0/24', chi = '10.5.1.0/24', oslo = '10.5.3.0/24' }\n"
    "switch = [{ name = 'edge', address = '10.5.2.1', community_file = 'c' }]\n"
    "[[link]]\nname = 'ny:chi'\n";

TEST(Configuration, DescribesBothDirectionsOfABundleThatCarriesAGlob) {
    const auto config = sample_config(
        kOneLink +
        "reverse = 'back'\ncarries = ['*:chi', 'ny:chi']\n"
        "members = [{ switch = 'edge', interface = 'a' }, { switch = 'edge', interface = 'b', direction = 'in' }]");
    const auto& links = config.get<Network>().links;
    ASSERT_EQ(links.size(), 2);
    EXPECT_EQ(links[0].carries, (std::vector<SitePair>{{"ny", "chi"}, {"oslo", "chi"}}));
    EXPECT_EQ(links[1].carries, (std::vector<SitePair>{{"chi", "ny"}, {"chi", "oslo"}}));
    EXPECT_EQ(links[1].ends, (SitePair{"chi", "ny"}));
    EXPECT_FALSE(links[1].members.at(0).outbound);
    EXPECT_TRUE(links[1].members.at(1).outbound);
}

TEST(Configuration, RefusesALinkThatCannotBeBuilt) {
    const std::string member = "{ switch = 'edge', interface = 'a' }";
    const std::vector<std::pair<std::string, std::string>> cases{
        {"members = [" + member + "]\nswitch = 'edge'", "a link has 'members', or 'switch' and 'interface', but not"},
        {"members = [" + member + ", " + member + "]", "'a' is a member twice"},
        {"members = []", "'members' is an empty list"},
        {"members = ['a', 'b']", "'members' must be a list of tables"},
        {"members = [{ interface = 'a' }]", "needs 'switch'"},
        {"members = [{ switch = 'egde', interface = 'a' }]", "did you mean 'edge'?"},
        {"reverse = 'ny:chi'", "there is a link 'ny:chi' already"},
        {"reverse = true", "'reverse' must be"},
        {"carries = ['x*:chi']", "'x*' is not a site of [sites]"},
        {"carries = ['c*:chi']", "'carries' has no two sites"},
        {"carries = ['*']", "'*' is not a pair of sites"},
        {"hop = 0", "'hop' must be"},
    };
    for (const auto& [text, complaint] : cases) {
        EXPECT_THAT(complaint_about(kOneLink + text),
                    testing::AllOf(testing::StartsWith("a.toml:5: "), testing::HasSubstr(complaint)));
    }
}

TEST(Configuration, CopiedFromAPageIsReadOrToldWhatToRetype) {
    EXPECT_EQ(sample_config("store.max_size = '1.5\u00a0GB'").get<StoreConfig>().retention.max_bytes, 1'500'000'000U);
    EXPECT_THAT(complaint_about("[hub]\nspread\u00a0= true"), testing::HasSubstr("no-break spaces"));
    EXPECT_THAT(complaint_about("[hub]\nlisten = \u201ca\u201d"), testing::HasSubstr("straight quotes"));
    EXPECT_THAT(complaint_about("```toml\n[hub]"), testing::HasSubstr("Markdown"));
    EXPECT_THAT(complaint_about("[hub]\rspread = true\r"), testing::HasSubstr("LF or CRLF"));
}

TEST(Configuration, HasNoKeyTooDeepToParseWhateverStandsBeforeIt) {
    std::string deep;
    for (int part = 0; part < 32; ++part) {
        deep += "k . ";
    }
    for (const char* text : {R"("\"")", R"('\')", "'''\n'''", R"("""a"b""")", R"(""""a""""")", R"("#")", "''"}) {
        EXPECT_THAT(complaint_about(std::string("x = { a = ") + text + ", " + deep + "k = 1 }"),
                    testing::HasSubstr("32 parts"))
            << text;
    }
    EXPECT_EQ(complaint_about("# " + deep + "\n[hub]\nlisten = '''\n" + deep + "'''"), "accepted");
}

TEST(Configuration, ThatThePackageShipsIsSoundWithAllItsExamples) {
    std::string text;
    const auto shipped = read_file("packaging/inquest.toml", 100'000);
    for (const auto line : split(shipped, '\n')) {
        text.append(line.substr(line.starts_with('#') && !line.starts_with("# ") ? 1 : 0)).append("\n");
    }
    EXPECT_FALSE(sample_config(text).get<Network>().links.empty());
}

}  // namespace
}  // namespace inquest
