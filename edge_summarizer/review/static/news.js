// Tells of what is new, takes away what was erased, and swaps the small parts that are marked data-live.

const POLL_MS = 2000;
const LOST = "This page has lost its server, and may be out of date.";
const REFUSALS = {
  401: "The password has changed, so this page is out of date. Reload it to log in.",
  403: "The server was restarted, so this page is out of date. Open the new link that it printed.",
  429: "This page is out of date, after too many wrong passwords. Reload it in a minute to log in.",
};
const shown = document.body.dataset;
let refusal = null;
let isForgetting = false;

function setTrouble(text) {
  const banner = document.getElementById("trouble");
  if (banner.textContent !== text) banner.textContent = text;
  // Showing it anew puts it above a large view that was opened since.
  banner.togglePopover(false);
  banner.togglePopover(Boolean(text));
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
  const added = Number(fresh.added);
  const textContent = `${added} new picture${added === 1 ? ". Show it" : "s. Show them"}`;
  Object.assign(document.getElementById("more"), { textContent, hidden: added <= 0 });
  document.getElementById("new-day").hidden = fresh.latestDay <= shown.latestDay;
  document.getElementById("new-camera").hidden = fresh.cameras === shown.cameras;
  if (fresh.cameras === shown.cameras) swapLiveParts(page);
}

function swapLiveParts(page) {
  for (const part of page.querySelectorAll("[data-live]")) {
    const old = document.getElementById(part.id);
    if (old && !old.contains(document.activeElement) && !old.isEqualNode(part)) old.replaceWith(part);
  }
}

// A tile keeps its size, so nothing moves.
function takeAway(element) {
  element.querySelector(".frame").replaceChildren("No longer kept");
  element.querySelector(".frame").className = "frame missing";
  element.querySelectorAll(".flags, .facts, [data-key=s], [data-key=v]").forEach((part) => part.remove());
  element.querySelectorAll(".label *").forEach((part) => part.childElementCount || (part.textContent = "\u00a0"));
  element.querySelectorAll("[data-story]").forEach((part) => delete part.dataset.story);
  element.classList.remove("marked");
  element.removeAttribute("href");
  delete element.dataset.shows;
  // It drops what the browser holds of the film. One that was never played need not be made.
  const film = document.querySelector("#film video");
  if (film?.networkState === HTMLMediaElement.NETWORK_LOADING || film?.readyState) film.load();
  document.getElementById("changed")?.removeAttribute("hidden");
}

async function checkPictures() {
  const parts = [...document.querySelectorAll("[data-shows], [data-story]")];
  if (!parts.length) return;
  const keys = new Set(parts.map((part) => part.dataset.shows ?? part.dataset.story));
  const stories = JSON.parse(await fetchText(`${shown.storiesUrl}?of=${[...keys].join()}`));
  for (const part of parts) {
    const story = stories[part.dataset.story];
    if (part.dataset.shows && !(part.dataset.shows in stories)) takeAway(part);
    else if (story !== undefined && story !== part.textContent.trim()) part.textContent = story;
  }
}

async function checkVisit(main) {
  const fresh = await fetchPage(main.dataset.visit);
  // A reload would cancel the request that is erasing this visit, and hide its answer.
  if (!fresh.getElementById("visit")) return isForgetting || location.reload();
  swapLiveParts(fresh);
  const count = (page) => page.querySelectorAll("#pictures .tile, video").length;
  if (!fresh.querySelector("video")) document.querySelector("video")?.remove();
  if (count(fresh) !== count(document)) document.getElementById("changed").hidden = false;
}

async function look() {
  const stamp = await fetchText(shown.stampUrl);
  if (stamp === shown.stamp) return;
  await checkPictures();
  if (document.getElementById("visit")) {
    await checkVisit(document.getElementById("visit"));
  } else if (shown.address) {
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
document.querySelector("#forget form")?.addEventListener("submit", () => (isForgetting = true));
// A page that the Back button brings out of memory, or a tab that was hidden, may hold erased pictures.
addEventListener("pagehide", () => document.querySelectorAll(".frame, video").forEach((each) => each.remove()));
addEventListener("pageshow", (event) => event.persisted && location.reload());
document.addEventListener("visibilitychange", () => document.hidden || refusal || look().catch(() => {}));
