// One question on the page: its answer drawn, its CSV, and the command that asks the same.
import {
  ask,
  commandLine,
  Failure,
  lacksField,
  type Query,
  type Range,
  recording,
  section,
  type Setup,
  type Table,
  token,
} from "./api";
import { dropDetachedCharts } from "./chart";
import { csvOf } from "./csv";
import { type Child, fill, h } from "./dom";
import { inLocalTime, utc } from "./format";
import { PAGE_ROWS, Pager } from "./pager";
import { fieldOf } from "./place";
import { caveats, type Order } from "./table";

export interface Drawing {
  order?: Order;
  also: Table[];
  setup: Setup;
}

export interface PanelSpec {
  id: string;
  title: string;
  query: Query;
  draw(table: Table, drawing: Drawing): Child[];
  empty?: string; // What to do if there are no rows. Without it, `draw` runs all the same.
  paged?: boolean;
  section?: string; // It shows this section of the answer, and is hidden without it.
  hiddenIfEmpty?: boolean;
  also?: Query[]; // More answers for `draw`.
  narrow?(range: Range): Promise<string[] | undefined>; // More conditions, or nothing if there is nothing to ask.
  range?(shown: Range, now: number): Range; // In place of the view's.
  isSlow?: boolean; // It is asked again only after minutes.
  csvParts?: string[];
  controls?: Child;
  half?: boolean;
  withoutCaveats?: boolean; // Where the panel beside it lists the same ones.
  withoutGaps?: boolean; // Where only its notes are its own.
  ownFilter?: boolean; // The reader typed no --where, so `empty` says enough about it.
}

const SLOW_PAUSE_MS = 300_000;
const NEEDS_TOKEN =
  "This needs a token. Unless the default configuration has it, add --config with a file that has read_token_file.";
const UNWATCHED =
  "Nothing was recorded here, but not all of this range was watched. If it should have been, run inquest doctor.";

export function failureNotice(error: unknown): HTMLElement {
  const { message, advice } = error instanceof Failure ? error : new Failure(String(error));
  return h(
    "div",
    { class: "failure", role: "alert" },
    h("strong", {}, message),
    advice && h("p", {}, `Try: ${advice}`),
  );
}

// Filters outlive a change of view, and not every query has every field.
export function applicable(query: Query): Query {
  return { ...query, where: query.where?.filter((text) => !lacksField(query.command, fieldOf(text))) };
}

export class Panel {
  readonly element: HTMLElement;
  private readonly body = h("div", { class: "body" }, h("p", { class: "state" }, "Loading…"));
  private readonly trouble = h("div");
  private readonly command = h("code");
  private readonly pager: Pager | undefined;
  private range: Range | undefined;
  private table: Table | undefined;
  private also: Table[] = [];
  private asked = 0;
  private askedAt = -Infinity;

  constructor(
    private readonly spec: PanelSpec,
    private readonly setup: Setup,
  ) {
    const askAgain = () => {
      this.element.setAttribute("aria-busy", "true");
      void (this.range && this.load(this.range, true));
    };
    const isPaged = (spec.paged || spec.section) && !recording;
    this.pager = isPaged ? new Pager(spec.title, spec.query.limit || PAGE_ROWS, askAgain) : undefined;
    const csv =
      !recording && h("button", { onclick: () => this.download(), "aria-label": `CSV: ${spec.title}` }, "CSV");
    const command = h(
      "details",
      { class: "command" },
      h("summary", {}, "Command"),
      this.command,
      token.get() && h("p", {}, NEEDS_TOKEN),
    );
    this.element = h(
      "section",
      {
        class: spec.half ? "panel half" : "panel",
        "data-panel": spec.id,
        "aria-busy": "true",
        hidden: Boolean(spec.section || spec.hiddenIfEmpty),
      },
      h("header", {}, h("h2", {}, spec.title), spec.controls, this.pager?.filter),
      this.trouble,
      this.body,
      h("footer", {}, command, this.pager?.pages, csv),
    );
  }

  async refresh(shown: Range, now: number): Promise<void> {
    if (!this.spec.isSlow || !this.table || performance.now() - this.askedAt > SLOW_PAUSE_MS) {
      await this.load(this.spec.range?.(shown, now) ?? shown, false);
    }
  }

  private async load(range: Range, isWanted: boolean): Promise<void> {
    const { spec, pager } = this;
    const mine = ++this.asked;
    this.askedAt = performance.now();
    try {
      const more = spec.narrow ? await spec.narrow(range) : [];
      const whole = applicable({ ...spec.query, where: [...(spec.query.where ?? []), ...(more ?? [])] });
      const query = {
        ...(pager?.applied(whole) ?? whole),
        section: spec.section,
        ...(spec.section && !pager?.isTouched && { sort: undefined }),
      };
      // The sections of one answer share it, until the reader turns the page of one.
      const shares = spec.section && !pager?.isTouched;
      const [answer, ...also] =
        more === undefined
          ? []
          : await Promise.all([
              ask(shares ? (pager?.applied(whole) ?? whole) : query, range),
              ...(spec.also ?? []).map((each) => ask(applicable(each), range)),
            ]);
      if (mine !== this.asked) {
        return;
      }
      const table = answer && shares ? section(answer, spec.section ?? "") : answer;
      const isEmpty =
        !table || (table.rows.length === 0 && !pager?.isTouched && !(spec.section && table.notes.length > 0));
      this.element.hidden = !table || (isEmpty && Boolean(spec.section || spec.hiddenIfEmpty));
      if (table && this.element.isConnected && (!this.table || isWanted || !this.inUse())) {
        this.show(table, also);
        this.range = range;
        this.also = also;
        const queries = [query, ...(spec.also ?? []).map(applicable)];
        fill(this.command, queries.map((each) => commandLine(each, range, this.setup)).join("\n"));
      }
      fill(this.trouble);
      this.body.classList.remove("stale");
    } catch (error) {
      if (mine !== this.asked) {
        return;
      }
      // The last answer stays, dimmed: when the link is full it may be all that the reader gets.
      fill(this.trouble, failureNotice(error));
      this.element.hidden &&= Boolean(spec.section);
      this.body.classList.add("stale");
      this.body.hidden = !this.table;
    }
    this.element.removeAttribute("aria-busy");
  }

  // A refresh must not take away what the reader is pointing at, dragging, stepping through or copying.
  private inUse(): boolean {
    const selection = getSelection();
    return (
      this.element.querySelector(".u-over:hover, :active, .plot:focus-visible, .body details[open]") !== null ||
      (selection !== null && !selection.isCollapsed && this.element.contains(selection.anchorNode))
    );
  }

  private show(table: Table, also: Table[]): void {
    const { spec, body, pager } = this;
    const focused = body.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
    const scrolled = body.querySelector(".scroll")?.scrollLeft ?? 0;
    const isEmpty = table.rows.length === 0 && spec.empty !== undefined;
    const isUnwatched = isEmpty && table.gaps.length > 0 && !pager?.isFiltered;
    const isAllFiltered = table.rows.length === 0 && pager?.isFiltered;
    const empty =
      !isAllFiltered && h("p", { class: isUnwatched ? "state gap" : "state" }, isUnwatched ? UNWATCHED : spec.empty);
    const order = pager?.order(spec.section ? undefined : spec.query.sort);
    const content = isEmpty ? [empty] : spec.draw(table, { order, also, setup: this.setup });
    body.hidden = false;
    const gaps = spec.withoutGaps && !isUnwatched ? [] : table.gaps;
    const notes = table.notes.filter((note) => !(spec.ownFilter && note.includes("--where")));
    const ignored = (spec.query.where ?? []).filter((text) => !applicable(spec.query).where?.includes(text));
    fill(
      body,
      ignored.length > 0 &&
        h("p", { class: "ignored" }, `This is not narrowed by ${ignored.join(" or ")}: it has no such field.`),
      spec.section &&
        table.title &&
        table.title !== spec.title &&
        h("p", { class: "headline" }, inLocalTime(table.title)),
      ...content,
      isAllFiltered && h("p", { class: "state" }, "No row has that text."),
      (!spec.withoutCaveats || isUnwatched) && caveats({ ...table, gaps, notes }),
    );
    pager?.show(table);
    dropDetachedCharts();
    body.querySelector(".scroll")?.scrollTo({ left: scrolled });
    if (focused) {
      body.querySelector<HTMLElement>(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    }
    this.table = table;
  }

  private download(): void {
    if (this.table && this.range) {
      const parts = [csvOf(this.table, this.spec.csvParts), ...this.also.map((each) => csvOf(each, each.sections))];
      const address = URL.createObjectURL(new Blob([parts.join("\n")], { type: "text/csv" }));
      const name = ["inquest", this.spec.query.command, this.spec.id, utc(this.range.since).replaceAll(":", "")].join(
        "-",
      );
      h("a", { href: address, download: `${name.replace(/[^\w-]/g, "_")}.csv` }).click();
      setTimeout(() => URL.revokeObjectURL(address), 60_000);
    }
  }
}
