// One finding as a thumbnail, a card or a dialog.
import { createBadge, createCaption, createElement, createPropertyTable, createSvgElement, getElement, setChildren } from "common/dom.js";
import { formatNumber } from "common/format.js";
import { assetList, findingList, findings, getAsset, getAssetUrl, getBridge, tableRowList } from "report/data.js";
import { createPagedList } from "report/pagination.js";

const findingsByImage = new WeakMap();

function getImageUrl(finding) {
  // The overlay file shows the model's answer. A corrected finding is drawn over the preview instead.
  const directory = getElement("show-overlays").checked && !finding.annotation ? "overlays" : "previews";
  return `${finding.run.image_prefix}${directory}/${finding.overlay.split("/").map(encodeURIComponent).join("/")}`;
}

function createAnnotation({ width_px: widthPx, height_px: heightPx, boxes }) {
  return createSvgElement("svg", { viewBox: `0 0 ${widthPx} ${heightPx}` }, boxes.map(([color, [left, top, right, bottom]]) =>
    createSvgElement("rect", { x: left, y: top, width: right - left, height: bottom - top, stroke: color })));
}

export function createFigure(finding, properties) {
  const image = createElement("img", { alt: finding.headline, src: getImageUrl(finding) });
  findingsByImage.set(image, finding);
  return createElement("span", { className: "figure", ...properties }, image, finding.annotation && createAnnotation(finding.annotation));
}

export function setOverlaysVisible(isVisible) {
  getElement("show-overlays").checked = isVisible;
  document.body.classList.toggle("without-overlays", !isVisible);
  for (const image of document.images) if (findingsByImage.has(image)) image.src = getImageUrl(findingsByImage.get(image));
}

function describePosition(finding) {
  const chainage = finding.chainageM != null && [finding.route, `${formatNumber(finding.chainageM, 0)}\u00a0m`].filter(Boolean).join(", ");
  return [getBridge(finding.bridgeId)?.name, chainage].filter(Boolean).join(" · ") || finding.image;
}

export const describeLocation = (finding) => [describePosition(finding), finding.day].filter(Boolean).join(" · ");

function createBadges(finding) {
  return [
    finding.alert && createBadge("urgent", finding.alert),
    finding.status === "review" && createBadge("review", "review"),
    finding.isReviewed && createBadge("", "checked"),
    !finding.isCurrent && createBadge("", "superseded"),
  ].filter(Boolean).map((badge) => [" ", badge]);
}

function createCard(finding) {
  return createElement("button", { className: "card", onclick: () => openFinding(finding) },
    finding.overlay ? createFigure(finding) : createElement("span", { className: "figure placeholder" }, "No image stored"),
    createElement("b", {}, finding.headline, createBadges(finding)), createCaption(describePosition(finding)), finding.day && createCaption(finding.day));
}

export function createGallery(selection, pageSize) {
  return createPagedList(selection, (visible) => createElement("div", { className: "gallery" }, visible.map(createCard)), { pageSize, source: "results.csv" });
}

/** Shorten an ISO 8601 time to seconds, and space out a list. */
function formatCell(value) {
  const [, day, time, offset] = /^(\d{4}-\d\d-\d\d)T(\d\d:\d\d:\d\d)(?:\.\d+)?([+-]\d\d:\d\d)?$/.exec(value) ?? [];
  if (day) return `${day} ${time}${offset ? ` UTC${offset.replace("+00:00", "")}` : ""}`;
  return String(value).replace(/;(?=\S)/g, "; ");
}

function renderDialog(finding) {
  const [cells, asset] = [tableRowList.items[finding.index], getAsset(finding)];
  const properties = finding.run.columns
    .map(([label, unit], index) => [label, cells[index], unit])
    .filter(([, value]) => value != null && value !== "")
    .map(([label, value, unit]) => [label, `${formatCell(value)} ${unit}`.trim()]);
  const onchange = (event) => setOverlaysVisible(event.target.checked);
  setChildren(getElement("finding"), createElement("div", {},
    createElement("div", { className: "controls" },
      createElement("h3", {}, finding.headline, createBadges(finding)),
      asset && createElement("a", { href: getAssetUrl(asset) }, asset.title),
      finding.overlay && createElement("label", {}, createElement("input", { type: "checkbox", checked: getElement("show-overlays").checked, onchange }), " Overlay"),
      createElement("button", { onclick: () => getElement("finding").close(), autofocus: true }, "Close")),
    createElement("div", { className: "split" },
      createElement("div", {}, finding.overlay && createFigure(finding)),
      createPropertyTable([["Run", finding.run.name], ...properties]))));
}

/** The open dialog is a history entry, so that the browser's Back button closes it. */
async function synchronizeDialog() {
  const index = history.state?.findingIndex;
  if (index < findings.length) {
    await Promise.all([findingList.loadItems([index]), tableRowList.loadItems([index])]);
    await assetList.loadItems([findings[index].assetIndex]);
    if (index !== history.state?.findingIndex) return;
  }
  const [dialog, finding] = [getElement("finding"), findings[index]];
  if (finding) renderDialog(finding);
  if (finding && !dialog.open) dialog.showModal();
  if (!finding) dialog.close();
}

export function openFinding(finding) {
  history.pushState({ findingIndex: finding.index }, "");
  synchronizeDialog();
}

export function initializeDialog() {
  const dialog = getElement("finding");
  dialog.addEventListener("click", (event) => { if (event.target === dialog) dialog.close(); });
  dialog.addEventListener("close", () => { if (!dialog.open && history.state?.findingIndex != null) history.back(); });
  addEventListener("popstate", synchronizeDialog);
  synchronizeDialog();
}
