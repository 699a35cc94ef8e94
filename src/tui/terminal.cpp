#include "tui/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <clocale>
#include <cstdlib>

#include "base/error.h"
#include "base/log.h"
#include "format/table/text.h"

#define NCURSES_NOMACROS
#include <curses.h>

namespace inquest {

bool Terminal::is_there() {
    const char* kind = std::getenv("TERM");
    return ::isatty(STDIN_FILENO) != 0 && ::isatty(STDOUT_FILENO) != 0 && kind != nullptr &&
           std::string_view(kind) != "dumb";
}

Terminal::Terminal() {
    // Names are UTF-8 whatever the locale, which sudo and ssh often leave as C.
    std::setlocale(LC_CTYPE, "C.UTF-8");
    screen_ = ::newterm(nullptr, stdout, stdin);
    screen_ = screen_ != nullptr ? screen_ : ::newterm("xterm", stdout, stdin);
    if (screen_ == nullptr) {
        throw Error("cannot draw on this terminal", "set TERM, or pipe the output through cat for plain tables");
    }
    set_log_muted(true);
    ::cbreak();
    ::noecho();
    ::curs_set(0);
    ::set_escdelay(25);
    ::keypad(stdscr, true);
    ::nodelay(stdscr, true);
}

Terminal::~Terminal() {
    ::endwin();
    ::delscreen(screen_);
    set_log_muted(false);
}

std::optional<char32_t> Terminal::read_key() {
    wint_t key = 0;
    const int kind = ::wget_wch(stdscr, &key);
    if (kind == ERR) {
        return std::nullopt;
    }
    if (kind == KEY_CODE_YES) {
        switch (key) {
            case KEY_UP: return kKeyUp;
            case KEY_DOWN: return kKeyDown;
            case KEY_PPAGE: return kKeyPageUp;
            case KEY_NPAGE: return kKeyPageDown;
            case KEY_RIGHT:
            case KEY_ENTER: return kKeyEnter;
            case KEY_LEFT:
            case KEY_BACKSPACE: return kKeyBack;
            default: return read_key();
        }
    }
    switch (key) {
        case '\n':
        case '\r': return kKeyEnter;
        case '\b':
        case 0x7f: return kKeyBack;
        case 0x1b: return kKeyEscape;
        case '\t': return kKeyTab;
        default: return key;
    }
}

void Terminal::draw(Dashboard& dashboard) {
    // The signal of a resize may have gone to another thread.
    if (winsize size{}; ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 &&
                        ::is_term_resized(size.ws_row, size.ws_col)) {
        ::resizeterm(size.ws_row, size.ws_col);
    }
    const int width = ::getmaxx(stdscr);
    const int height = ::getmaxy(stdscr);
    const auto lines = dashboard.screen(width, height);
    ::werase(stdscr);
    for (int row = 0; row < std::min<int>(height, lines.size()); ++row) {
        using enum ScreenLine::Look;
        const auto& [text, look] = lines[row];
        ::wattrset(stdscr, look == strong ? A_BOLD : look == selected ? A_REVERSE : look == faint ? A_DIM : A_NORMAL);
        ::mvwaddstr(stdscr, row, 0, std::string(fitted(text, width)).c_str());
    }
    ::wrefresh(stdscr);
}

}  // namespace inquest
