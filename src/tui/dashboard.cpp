#include "tui/dashboard.h"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "format/table/text.h"

namespace inquest {
namespace {

constexpr std::size_t kPageRows = 10;
constexpr std::size_t kMaxRemarks = 3;
constexpr std::string_view kKeyHints =
    "enter open  backspace back  g group  s sort  / filter  p pause  tab view  ? help  q quit";

constexpr auto kHelp = std::to_array<std::string_view>({
    "up, down, j, k    choose a row",
    "enter, right      open it: from a user to programs, then to peers",
    "backspace, left   go back",
    "g                 group by the next set of fields",
    "b                 type the fields to group by, such as user,site",
    "s, r              sort by the next column; reverse the order",
    "/                 filter by any text, or by FIELD=VALUE; escape clears it",
    "p, space          pause the screen; counting goes on",
    "tab               the next view: traffic, storage, and a hub's links",
    "q                 quit",
    "",
    "Rates are of the last few seconds, totals since top began. Both are IP bytes as on the wire.",
    "(unattributed) crossed an interface with no owner; (kernel) is the kernel's own.",
    "",
    "Press any key.",
});

std::string as_utf8(char32_t letter) {
    if (letter < 0x80) {
        return {static_cast<char>(letter)};
    }
    const int more = letter < 0x800 ? 1 : letter < 0x10000 ? 2 : 3;
    std::string text{static_cast<char>(0xff80 >> more | letter >> 6 * more)};
    for (int i = more - 1; i >= 0; --i) {
        text += static_cast<char>(0x80 | (letter >> 6 * i & 0x3f));
    }
    return text;
}

}  // namespace

Dashboard::Dashboard(std::string place, Answers answers, std::vector<LiveView> views)
    : place_(std::move(place)),
      answers_(std::move(answers)),
      views_(std::move(views)),
      levels_{{view().groupings[0]}} {}

void Dashboard::start_with(const std::string& view_name, const std::vector<std::string>& by,
                           std::vector<Condition> where) {
    std::vector<std::string> passed;
    for (; !view_name.empty() && view().name != view_name; ++view_) {
        passed.push_back(view().name);
        if (passed.size() == views_.size()) {
            throw bad_input(fmt::format("there is no view '{}'", view_name), suggest(view_name, passed));
        }
    }
    levels_ = {{by.empty() ? view().groupings[0] : by, std::move(where)}};
}

void Dashboard::update(const LiveClock& clock) {
    if (!paused_) {
        clock_ = clock;
        load();
    }
}

void Dashboard::load() {
    if (levels_.back().by == std::vector<std::string>{"none"}) {
        throw bad_input("top needs a field to group by", "group by host for one row");
    }
    if (clock_) {
        const Level& level = levels_.back();
        loaded_ =
            view().load(answers_, {.now = clock_->now, .by = level.by, .where = level.where, .limit = 0}, *clock_);
        problem_.clear();
        arrange();
    }
}

void Dashboard::arrange() {
    const auto keys = std::min(levels_.back().by.size(), loaded_.columns.size());
    shown_ = loaded_;
    std::erase_if(shown_.rows, [&, wanted = lowercase(filter_)](const std::vector<Cell>& row) {
        for (std::size_t i = 0; i < keys; ++i) {
            if (lowercase(cell_text(shown_.columns[i], row[i])).find(wanted) != std::string::npos) {
                return false;
            }
        }
        return true;
    });

    // Unless the user chose a column, the busiest row is first, whichever way its bytes go.
    const auto load_of = [&](const std::vector<Cell>& row) {
        double sum = 0;
        for (std::size_t i = keys; i < row.size(); ++i) {
            sum += shown_.columns[i].kind == Column::Kind::bits_per_second ? number_of(row[i]).value_or(0) : 0;
        }
        return sum;
    };
    std::stable_sort(shown_.rows.begin(), shown_.rows.end(), [&](const auto& a, const auto& b) {
        if (!sort_column_ || *sort_column_ >= a.size()) {
            return load_of(a) > load_of(b);
        }
        return *sort_column_ < keys ? a[*sort_column_] < b[*sort_column_]
                                    : number_of(a[*sort_column_]) > number_of(b[*sort_column_]);
    });
    if (reversed_) {
        std::reverse(shown_.rows.begin(), shown_.rows.end());
    }

    // The row that the user chose stays chosen when it moves.
    for (std::size_t row = 0; followed_ && row < shown_.rows.size(); ++row) {
        selected_ = std::equal(followed_->begin(), followed_->end(), shown_.rows[row].begin()) ? row : selected_;
    }
    selected_ = std::min(selected_, std::max<std::size_t>(shown_.rows.size(), 1) - 1);
}

// A change that cannot be answered is taken back, and says why.
void Dashboard::change(const std::function<void()>& edit) {
    const auto before = std::pair(view_, levels_);
    try {
        edit();
        sort_column_.reset();
        followed_.reset();
        selected_ = 0;
        load();
    } catch (const std::exception& error) {
        std::tie(view_, levels_) = before;
        report(error);
    }
}

void Dashboard::open_selected_row() {
    if (shown_.rows.empty()) {
        return;
    }
    Level next{.where = levels_.back().where};
    for (std::size_t i = 0; i < levels_.back().by.size(); ++i) {
        const Cell& cell = shown_.rows[selected_][i];
        // Beside other values of its field, the row's would be one more alternative.
        std::erase_if(next.where,
                      [&](const Condition& c) { return c.field == levels_.back().by[i] && c.names_values(); });
        next.where.push_back({levels_.back().by[i], cell == Cell{} ? "" : cell_text(shown_.columns[i], cell)});
    }
    for (const auto& step : view().drill_steps) {
        next.by = step;
        std::erase_if(next.by, [&](const std::string& field) {
            return std::any_of(next.where.begin(), next.where.end(),
                               [&](const Condition& c) { return c.field == field && !c.negated; });
        });
        if (!next.by.empty()) {
            filter_.clear();
            change([&] { levels_.push_back(next); });
            return;
        }
    }
}

void Dashboard::press_in_prompt(char32_t key) {
    if (key == kKeyBack) {
        while (!typed_.empty() && (typed_.back() & 0xc0) == 0x80) {
            typed_.pop_back();
        }
        typed_.resize(std::max<std::size_t>(typed_.size(), 1) - 1);
    } else if (key >= ' ' && key < kKeyUp) {
        typed_ += as_utf8(key);
    } else if (key == kKeyEnter && prompt_ == 'b' && !typed_.empty()) {
        change([&] { levels_.back().by = parse_query("", {{"by", typed_}}, 0).by; });
    } else if (key == kKeyEnter && typed_.find('=') != std::string::npos) {
        change([&] {
            levels_.push_back(levels_.back());
            add_condition(levels_.back().where, Condition::parse(typed_));
        });
    } else if (key == kKeyEnter) {
        filter_ = typed_;
    }
    prompt_ = key == kKeyEnter || key == kKeyEscape ? 0 : prompt_;
}

void Dashboard::press_on_table(char32_t key) {
    const auto move = [&](std::ptrdiff_t rows) {
        if (!shown_.rows.empty()) {
            selected_ = std::clamp<std::ptrdiff_t>(selected_ + rows, 0, shown_.rows.size() - 1);
            followed_.emplace(shown_.rows[selected_].begin(),
                              shown_.rows[selected_].begin() + levels_.back().by.size());
        }
    };
    switch (key) {
        case 'k':
        case kKeyUp: return move(-1);
        case 'j':
        case kKeyDown: return move(1);
        case kKeyPageUp: return move(-std::ptrdiff_t{kPageRows});
        case kKeyPageDown: return move(kPageRows);
        case kKeyEnter: return open_selected_row();
        case kKeyEscape:
        case kKeyBack:
            if (!std::exchange(filter_, "").empty() || levels_.size() == 1) {
                return;
            }
            return change([&] { levels_.pop_back(); });
        case 'g': return change([&] { levels_.back().by = view().groupings[++grouping_ % view().groupings.size()]; });
        case kKeyTab:
            return change([&] {
                view_ = (view_ + 1) % views_.size();
                grouping_ = 0;
                levels_ = {{view().groupings[0]}};
            });
        case 's':
            for (std::size_t tried = 0; tried < shown_.columns.size(); ++tried) {
                sort_column_ = (sort_column_ ? *sort_column_ + 1 : levels_.back().by.size()) % shown_.columns.size();
                if (!shown_.columns[*sort_column_].detail) {
                    break;
                }
            }
            return;
        case 'r': reversed_ = !reversed_; return;
        case ' ':
        case 'p': paused_ = !paused_; return;
        case 'h':
        case '?': helping_ = true; return;
        case 'b':
        case '/':
            prompt_ = key;
            typed_.clear();
            return;
        default: return;
    }
}

bool Dashboard::press(char32_t key) {
    if (prompt_ != 0) {
        press_in_prompt(key);
    } else if (key == 'q') {
        return false;
    } else if (!std::exchange(helping_, false)) {
        press_on_table(key);
    }
    arrange();
    return true;
}

std::string Dashboard::heading() const {
    auto text = fmt::format("inquest top: {} on {}", view().name, place_);
    if (clock_) {
        text += "  " + format_local_time(clock_->now);
    }
    text += paused_ ? "  PAUSED" : "";
    return printable(text);
}

std::vector<ScreenLine> Dashboard::screen(std::size_t width, std::size_t height) {
    using enum ScreenLine::Look;
    std::vector<ScreenLine> lines{{heading(), strong}};
    if (helping_) {
        lines.emplace_back();
        for (const auto line : kHelp) {
            lines.push_back({std::string(line)});
        }
        return lines;
    }

    std::string choices = "by " + join(levels_.back().by, ",");
    for (const auto& condition : levels_.back().where) {
        choices += "  " + condition.text();
    }
    choices += filter_.empty() ? "" : "  filter: " + filter_;
    choices += "  sorted by " +
               (sort_column_ && *sort_column_ < shown_.columns.size() ? shown_.columns[*sort_column_].name : "load");
    lines.push_back({printable(choices) + (reversed_ ? ", reversed" : ""), faint});

    std::vector<ScreenLine> footer;
    for (auto& remark : remarks(shown_)) {
        if (footer.size() < kMaxRemarks) {
            footer.push_back({std::move(remark), faint});
        }
    }
    footer.push_back({printable(problem_.empty() ? shown_.title : "error: " + problem_), strong});
    footer.push_back(prompt_ != 0 ? ScreenLine{(prompt_ == 'b' ? "group by: " : "filter: ") + printable(typed_) + "_"}
                                  : ScreenLine{std::string(kKeyHints), faint});

    const std::size_t room = std::max(height, footer.size() + 4) - footer.size() - 3;
    first_shown_ = std::clamp(first_shown_, selected_ < room ? 0 : selected_ - room + 1, selected_);
    Table page{.columns = shown_.columns};
    page.rows.assign(shown_.rows.begin() + std::min(first_shown_, shown_.rows.size()),
                     shown_.rows.begin() + std::min(first_shown_ + room, shown_.rows.size()));
    const auto rows = aligned_lines(page, width);
    for (std::size_t i = 0; i < rows.size(); ++i) {
        lines.push_back({rows[i], i == 0 ? strong : first_shown_ + i - 1 == selected_ ? selected : plain});
    }
    if (page.rows.empty()) {
        lines.push_back({clock_ ? "Nothing here yet." : "Counting...", faint});
    }
    lines.resize(room + 3);
    lines.insert(lines.end(), footer.begin(), footer.end());
    return lines;
}

std::string Dashboard::plain_text(std::size_t rows) const {
    Table page{.columns = shown_.columns, .rows = shown_.rows};
    page.rows.resize(rows == 0 ? page.rows.size() : std::min(rows, page.rows.size()));
    auto lines = aligned_lines(page);
    lines.insert(lines.begin(), heading());
    if (page.rows.size() < shown_.rows.size()) {
        lines.push_back(fmt::format("and {} more rows", shown_.rows.size() - page.rows.size()));
    }
    for (auto& remark : remarks(shown_)) {
        lines.push_back(std::move(remark));
    }
    return join(lines, "\n") + "\n" + printable(shown_.title) + "\n\n";
}

}  // namespace inquest
