#pragma once

#include <optional>

#include "module/live_view.h"

namespace inquest {

// Keys beyond those that are letters, which stand for themselves.
enum SpecialKey : char32_t {
    kKeyUp = 0x110000,
    kKeyDown,
    kKeyPageUp,
    kKeyPageDown,
    kKeyEnter,
    kKeyBack,
    kKeyEscape,
    kKeyTab
};

struct ScreenLine {
    enum class Look { plain, strong, selected, faint };

    std::string text;
    Look look = Look::plain;
};

// What `top` shows and how it answers keys, apart from any terminal.
class Dashboard {
public:
    Dashboard(std::string place, Answers answers, std::vector<LiveView> views);

    // What is left empty keeps its default. An unknown view is bad input.
    void start_with(const std::string& view_name, const std::vector<std::string>& by, std::vector<Condition> where);

    // Asks again, unless paused. Throws if there is no answer.
    void update(const LiveClock& clock);
    void report(const std::exception& error) { problem_ = error.what(); }

    bool is_paused() const { return paused_; }

    // False once the user wants to quit.
    bool press(char32_t key);

    std::vector<ScreenLine> screen(std::size_t width, std::size_t height);

    // The first rows as plain text; all of them if `rows` is 0.
    std::string plain_text(std::size_t rows) const;

private:
    struct Level {
        std::vector<std::string> by;
        std::vector<Condition> where;
    };

    const LiveView& view() const { return views_[view_]; }
    void load();
    void arrange();
    void change(const std::function<void()>& edit);
    void open_selected_row();
    void press_in_prompt(char32_t key);
    void press_on_table(char32_t key);
    std::string heading() const;

    std::string place_;
    Answers answers_;
    std::vector<LiveView> views_;
    std::size_t view_ = 0;
    std::size_t grouping_ = 0;
    std::vector<Level> levels_;
    std::optional<LiveClock> clock_;
    Table loaded_;
    Table shown_;
    std::optional<std::size_t> sort_column_;
    bool reversed_ = false;
    std::string filter_;
    std::size_t selected_ = 0;
    std::optional<std::vector<Cell>> followed_;
    std::size_t first_shown_ = 0;
    bool paused_ = false;
    bool helping_ = false;
    char32_t prompt_ = 0;
    std::string typed_;
    std::string problem_;
};

}  // namespace inquest
