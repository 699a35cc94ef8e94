// The controls of a table that the server sorts, filters and cuts into pages.
import type { Query, Table } from "./api";
import { fill, h } from "./dom";
import type { Order } from "./table";

export const PAGE_ROWS = 20;
const TYPING_PAUSE_MS = 200;

export class Pager {
  readonly filter: HTMLElement;
  readonly pages: HTMLElement;
  private readonly position = h("span", { role: "status" });
  private readonly buttons: HTMLButtonElement[];
  private state: { sort?: string; find?: string; offset: number } = { offset: 0 };
  private total = 0;

  constructor(
    title: string,
    private readonly rows: number,
    private readonly changed: () => void,
  ) {
    let timer: number | undefined;
    const oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(() => this.change({ find: input.value.trim(), offset: 0 }), TYPING_PAUSE_MS);
    };
    const input = h("input", {
      type: "text",
      placeholder: "Filter rows",
      "aria-label": `Filter rows: ${title}`,
      oninput,
    });
    this.filter = input;
    const last = () => Math.max(Math.ceil(this.total / rows) - 1, 0) * rows;
    const button = (label: string, sign: string, offset: () => number) =>
      h(
        "button",
        {
          "aria-label": `${label} page`,
          title: `${label} page`,
          onclick: () => this.change({ offset: Math.min(Math.max(offset(), 0), last()) }),
        },
        sign,
      );
    this.buttons = [
      button("First", "«", () => 0),
      button("Previous", "‹", () => this.state.offset - rows),
      button("Next", "›", () => this.state.offset + rows),
      button("Last", "»", last),
    ];
    this.pages = h("div", { class: "pages" }, this.position, ...this.buttons);
    this.filter.hidden = this.pages.hidden = true;
  }

  get isFiltered(): boolean {
    return Boolean(this.state.find);
  }

  get isTouched(): boolean {
    return this.isFiltered || this.state.offset > 0 || this.state.sort !== undefined;
  }

  applied(query: Query): Query {
    return { ...query, ...this.state, limit: this.rows };
  }

  order(usual: string | undefined): Order {
    return { sort: this.state.sort ?? usual, choose: (sort) => this.change({ sort, offset: 0 }) };
  }

  show(table: Table): void {
    const { offset } = this.state;
    this.total = Number(table.summary?.rows ?? table.rows.length);
    // The range has moved on, and its rows are fewer.
    if (offset > 0 && table.rows.length === 0) {
      this.change({ offset: 0 });
    }
    this.filter.hidden = this.total < 2 && !this.isTouched && document.activeElement !== this.filter;
    this.pages.hidden = this.total <= this.rows;
    fill(this.position, `${offset + 1} to ${offset + table.rows.length} of ${this.total}`);
    this.buttons.forEach((button, place) =>
      button.setAttribute("aria-disabled", String(place < 2 ? offset === 0 : offset + this.rows >= this.total)),
    );
  }

  private change(change: Partial<Pager["state"]>): void {
    this.state = { ...this.state, ...change };
    this.changed();
  }
}
