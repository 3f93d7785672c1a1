// The large view lies over the page, so the page keeps its place, and the arrows step through its list.
import { fetchPage } from "./news.js";

const dialog = document.getElementById("large");
let shown = null;

export const isLargeOpen = () => Boolean(dialog?.open);

// A tile, or at the end of a page of keyframes the link to the next page.
function neighbour(tile, step) {
  const list = tile.closest("section");
  const tiles = [...list.querySelectorAll("a.tile")].filter((each) => each.href || each === tile);
  return tiles[tiles.indexOf(tile) + step] ?? list.querySelector(`a[rel=${step < 0 ? "prev" : "next"}]`);
}

async function show(tile) {
  shown = tile;
  const page = await fetchPage(tile.pathname + tile.search).catch(() => null);
  if (shown !== tile) return;
  if (!page) return leave();
  const pressed = dialog.contains(document.activeElement) && document.activeElement.dataset.step;
  dialog.replaceChildren(page.querySelector("main"));
  for (const arrow of dialog.querySelectorAll("[data-step]")) {
    const next = neighbour(tile, Number(arrow.dataset.step));
    if (next) arrow.href = next.href;
    else arrow.removeAttribute("href");
  }
  if (!dialog.open) dialog.showModal();
  (dialog.querySelector(`[href][data-step="${pressed}"]`) ?? dialog).focus();
}

function step(by) {
  const next = neighbour(shown, by);
  if (next?.matches(".tile")) {
    history.replaceState(history.state, "", `#large=${next.id}`);
    show(next);
  } else if (next) {
    // The last page overlaps the one before, so it is told which picture to go on from.
    location.replace(`${next.pathname}${next.search}#large=${shown.id}&step=${by}`);
  }
}

function leave() {
  if (history.state?.isOverList) return history.back();
  history.replaceState(null, "", location.pathname + location.search);
  follow();
}

// Opens or closes as the address says, so that Back closes the large view and a reload keeps it.
function follow() {
  const wanted = new URLSearchParams(location.hash.slice(1));
  let tile = document.getElementById(wanted.get("large"));
  if (wanted.has("step")) {
    const by = Number(wanted.get("step"));
    tile = tile ? neighbour(tile, by) : [...document.querySelectorAll("#keyframes .tile")].at(by < 0 ? -1 : 0);
  }
  if (tile?.matches(".tile[href]")) return show(tile);
  const last = shown;
  shown = null;
  dialog.close();
  // After the browser has put back the scroll position. It moves on only if that picture is out of sight.
  setTimeout(() => last?.focus());
}

function onClick(event) {
  const link = event.target.closest("a[href]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (link.matches(".tile")) {
    // A double click must not take two steps back to undo.
    if (!shown) history.pushState({ isOverList: true }, "", `#large=${link.id}`);
    follow();
  } else if (link.dataset.step) {
    step(Number(link.dataset.step));
  } else if (link.dataset.key === "Escape") {
    leave();
  } else {
    return;
  }
  event.preventDefault();
}

if (dialog) {
  document.addEventListener("click", onClick);
  dialog.addEventListener("close", () => shown && !dialog.open && leave());
  addEventListener("popstate", follow);
  follow();
}
