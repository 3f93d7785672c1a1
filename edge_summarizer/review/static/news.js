// Tells of what is new, and moves nothing. Only parts of a fixed size, marked data-live, are swapped.

const POLL_MS = 2000;
const LOST = "This page has lost its server, and may be out of date.";
const REFUSALS = {
  401: "The password has changed, so this page is out of date. Reload it to log in.",
  403: "The server was restarted, so this page is out of date. Open the new link that it printed.",
  429: "This page is out of date, after too many wrong passwords. Reload it in a minute to log in.",
};
const shown = document.body.dataset;
let refusal = null;

function setTrouble(text) {
  Object.assign(document.getElementById("trouble"), { textContent: text, hidden: !text });
}

async function fetchText(address) {
  try {
    // Built from the origin, because fetch refuses a base address that holds a password.
    const options = { headers: { "X-Background": "1" }, signal: AbortSignal.timeout(15000) };
    const response = await fetch(location.origin + address, options);
    refusal = REFUSALS[response.status];
    if (refusal || response.status >= 500) throw new Error(response.statusText);
    setTrouble("");
    return await response.text();
  } catch (error) {
    setTrouble(refusal ?? LOST);
    throw error;
  }
}

export async function fetchPage(address) {
  return new DOMParser().parseFromString(await fetchText(address), "text/html");
}

function announce(page) {
  const fresh = page.body.dataset;
  if (!fresh.address) return;
  const added = fresh.total - shown.total;
  const textContent = `${added} new picture${added === 1 ? ". Show it" : "s. Show them"}`;
  Object.assign(document.getElementById("more"), { textContent, hidden: added <= 0 });
  document.getElementById("new-day").hidden = fresh.latestDay <= shown.latestDay;
  document.getElementById("new-camera").hidden = fresh.cameras === shown.cameras;
  if (fresh.cameras !== shown.cameras) return;
  for (const part of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(part.id);
    if (old && !old.contains(document.activeElement) && !old.isEqualNode(part)) old.replaceWith(part);
  }
}

async function look() {
  const stamp = await fetchText(shown.stampUrl);
  if (stamp === shown.stamp) return;
  if (shown.address) {
    announce(await fetchPage(shown.address));
  } else if (document.getElementById("notice")) {
    // There is no place to lose here, so the page may fill by itself.
    if (!(await fetchPage(location.pathname + location.search)).getElementById("notice")) location.reload();
  }
  shown.stamp = stamp;
}

async function poll() {
  const start = performance.now();
  if (!document.hidden) await look().catch(() => {});
  // An open page is to cost a small box little, however busy the site is.
  const pause = Math.min(Math.max(POLL_MS, 20 * (performance.now() - start)), 10 * POLL_MS);
  // Asking on with an old password would count as guessing. A new token may come from another tab.
  if (!refusal || refusal === REFUSALS[403]) setTimeout(poll, pause);
}

setTimeout(poll, POLL_MS);
