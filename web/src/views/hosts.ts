// The agents, those in trouble first.
import type { PanelSpec } from "../panel";
import { fieldOf, type Place } from "../place";
import { filterChips, tablePanel, type View } from "./view";

// `state` means something else to findings and connections.
export function hostPanels({ where }: Place): PanelSpec[] {
  const query = { command: "hosts", where: where.filter((text) => fieldOf(text) !== "state") };
  return [
    tablePanel({ id: "hosts", title: "Agents", query, empty: "No agent has reported." }),
    tablePanel({
      id: "losses",
      title: "What they could not count in full",
      query,
      section: "losses",
      withoutCaveats: true,
    }),
  ];
}

export const hostsView = (place: Place): View => ({
  title: "Hosts",
  above: filterChips(place),
  panels: hostPanels(place),
});
