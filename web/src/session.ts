// Signing in, and knowing whether the server is still there.
import { askSetup, Failure, type Setup, token } from "./api";
import { h } from "./dom";

const HEARTBEAT_MS = 3_000;

// Agents pause between tries when their hub is away.
const AGENTS_RETURN_MS = 30_000;

let latest: { setup: Setup; at: number } | undefined;
let lostAt = -Infinity;

// By the server's clock: the reader's may be wrong.
export const serverTime = () =>
  Math.floor(latest ? latest.setup.now + (Date.now() - latest.at) / 1000 : Date.now() / 1000);

export const wasJustLost = () => performance.now() - lostAt < AGENTS_RETURN_MS;
export const isRefusal = (error: unknown) => error instanceof Failure && (error.status === 401 || error.status === 403);

export async function currentSetup(): Promise<Setup> {
  try {
    latest = { setup: await askSetup(), at: Date.now() };
    return latest.setup;
  } catch (error) {
    lostAt = isRefusal(error) ? lostAt : performance.now();
    throw error;
  }
}

export async function rest(ms: number): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, ms));
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

// A query may take long, so the server is asked apart from them. `report` gets the failure, or nothing.
export async function watchServer(isWanted: () => boolean, report: (error?: unknown) => void): Promise<never> {
  for (;;) {
    await rest(HEARTBEAT_MS);
    if (isWanted()) {
      // One late answer is no outage.
      await currentSetup()
        .catch(currentSetup)
        .then(() => report(), report);
    }
  }
}

export function signInForm(refusal: unknown, onSignedIn: () => void): HTMLElement {
  const wasWrong = token.get() !== null;
  token.set(null);
  const input = h("input", {
    type: "password",
    id: "token",
    required: true,
    pattern: "\\s*[!-~]+\\s*",
    autocomplete: "current-password",
  });
  const onsubmit = (event: Event) => {
    event.preventDefault();
    token.set(input.value.trim());
    onSignedIn();
  };
  const advice = refusal instanceof Failure && refusal.status === 403 && `${refusal.message}. Try: ${refusal.advice}`;
  return h(
    "form",
    { class: "panel sign-in", onsubmit },
    h("h1", {}, "Sign in"),
    (wasWrong || advice) && h("p", { class: "failure", role: "alert" }, wasWrong ? "That token was refused." : advice),
    h("label", { for: "token" }, "Token"),
    input,
    h("p", { class: "when" }, "Use the hub's read token, or your team's. It is kept until you close this tab."),
    h("button", {}, "Sign in"),
  );
}
