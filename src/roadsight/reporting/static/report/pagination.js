// Every list of the report goes through this module, so that a truncated list always states that it is.
import { createElement, setChildren } from "common/dom.js";
import { formatNumber } from "common/format.js";

/**
 * Return an element that shows `items` a page at a time.
 * `itemCount` limits `items`, and `totalCount` may exceed it. `source` names the file that holds them all. `printSize` is the minimum printed.
 * `loadFirst(count)` fills in `items` where it is sparse. The first `printSize` items must be there already.
 */
export function createPagedList(items, renderItems, { pageSize, printSize = pageSize, itemCount = items.length, totalCount = itemCount, source, loadFirst }) {
  const container = createElement("div", { className: "paged" });
  let visibleCount = pageSize;

  function render(count) {
    const visibleItems = items.slice(0, Math.min(count, itemCount));
    const showMore = async () => {
      const nextCount = visibleCount + Math.max(pageSize, 40);
      await loadFirst?.(nextCount);
      render(visibleCount = nextCount);
    };
    setChildren(container, renderItems(visibleItems), visibleItems.length < totalCount && createElement("p", { className: "truncation" },
      count < itemCount && createElement("button", { className: "more", onclick: showMore }, "Show more"),
      `${formatNumber(visibleItems.length)} of ${formatNumber(totalCount)} shown. ${source} holds them all.`));
  }

  if (printSize > pageSize) {
    addEventListener("beforeprint", () => render(Math.max(visibleCount, printSize)));
    addEventListener("afterprint", () => render(visibleCount));
  }
  render(visibleCount);
  return container;
}
