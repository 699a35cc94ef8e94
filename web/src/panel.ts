// One question on the page: its answer drawn, its CSV, and the command that asks the same.
import { ask, askCsv, commandLine, Failure, type Query, type Range, recording, type Setup, type Table } from "./api";
import { dropDetachedCharts } from "./chart";
import { type Child, fill, h } from "./dom";
import { utc } from "./format";
import { caveats } from "./table";

export interface PanelSpec {
  id: string;
  title: string;
  query: Query;
  draw(table: Table): Child[];
  empty?: string; // What to do if there are no rows. Without it, `draw` runs all the same.
  controls?: Child;
  half?: boolean;
  withoutCaveats?: boolean; // Where the panel beside it lists the same ones.
  withoutGaps?: boolean; // Where only its notes are its own.
  ownFilter?: boolean; // The reader typed no --where, so `empty` says enough about it.
}

export function failureNotice(error: unknown): HTMLElement {
  const { message, advice } = error instanceof Failure ? error : new Failure(String(error));
  return h(
    "div",
    { class: "failure", role: "alert" },
    h("strong", {}, message),
    advice && h("p", {}, `Try: ${advice}`),
  );
}

export class Panel {
  readonly element: HTMLElement;
  private readonly body = h("div", { class: "body" }, h("p", { class: "state" }, "Loading…"));
  private readonly trouble = h("div");
  private readonly command = h("code");
  private range: Range | undefined;

  constructor(
    private readonly spec: PanelSpec,
    private readonly setup: Setup,
  ) {
    const csv = !recording && h("button", { onclick: () => void this.download() }, "CSV");
    const command = h("details", { class: "command" }, h("summary", {}, "Command"), this.command);
    this.element = h(
      "section",
      { class: spec.half ? "panel half" : "panel", "data-panel": spec.id, "aria-busy": "true" },
      h("header", {}, h("h2", {}, spec.title), spec.controls),
      this.trouble,
      this.body,
      h("footer", {}, command, csv),
    );
  }

  async refresh(range: Range): Promise<void> {
    try {
      const table = await ask(this.spec.query, range);
      if (this.element.isConnected && (!this.range || !this.inUse())) {
        this.show(table, range);
      }
      fill(this.trouble);
      this.body.classList.remove("stale");
    } catch (error) {
      // The last answer stays, dimmed: when the link is full it may be all that the reader gets.
      fill(this.trouble, failureNotice(error));
      this.body.classList.add("stale");
      this.body.hidden = !this.range;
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

  private show(table: Table, range: Range): void {
    const { spec, body } = this;
    const focused = body.contains(document.activeElement) && document.activeElement?.getAttribute("data-key");
    const scrolled = body.querySelector(".scroll")?.scrollLeft ?? 0;
    const content = table.rows.length === 0 && spec.empty ? [h("p", { class: "state" }, spec.empty)] : spec.draw(table);
    body.hidden = false;
    const gaps = spec.withoutGaps ? [] : table.gaps;
    const notes = table.notes.filter((note) => !(spec.ownFilter && note.includes("--where")));
    fill(body, ...content, !spec.withoutCaveats && caveats({ ...table, gaps, notes }));
    dropDetachedCharts();
    body.querySelector(".scroll")?.scrollTo({ left: scrolled });
    if (focused) {
      body.querySelector<HTMLElement>(`[data-key="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    }
    this.range = range;
    fill(this.command, commandLine(spec.query, range, this.setup));
  }

  private async download(): Promise<void> {
    if (!this.range) {
      return;
    }
    try {
      const address = URL.createObjectURL(await askCsv(this.spec.query, this.range));
      const name = `inquest-${this.spec.query.command}-${utc(this.range.since).replaceAll(":", "")}.csv`;
      h("a", { href: address, download: name }).click();
      setTimeout(() => URL.revokeObjectURL(address), 60_000);
    } catch (error) {
      fill(this.trouble, failureNotice(error));
    }
  }
}
