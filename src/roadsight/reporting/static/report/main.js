// The report's entry point and its router.
import { destroyCharts } from "common/charts.js";
import { createElement, getElement, setChildren } from "common/dom.js";
import { formatNumber } from "common/format.js";
import { createAssetView, createRepairList, loadBridgeView } from "report/assets.js";
import { assetList, assets, findingList, findings, getAssetUrl, getBridgeUrl, loadAssetFindings, report } from "report/data.js";
import { indexFindings, initializeFilters } from "report/filters.js";
import { createGallery, initializeDialog, setOverlaysVisible } from "report/findings.js";
import { FindingMap } from "report/map.js";
import { hasChainage, StripChart } from "report/strip.js";
import { renderTables } from "report/tables.js";

const PRINTED_ASSET_COUNT = 10;

async function loadView(hash) {
  const bridge = report.bridges.find((candidate) => getBridgeUrl(candidate) === hash);
  if (!hash.startsWith("#asset/")) return bridge && loadBridgeView(bridge);
  const findAsset = () => assets.find((candidate) => candidate && getAssetUrl(candidate) === hash);
  const asset = findAsset() ?? await assetList.loadFirst().then(findAsset);
  if (asset) await loadAssetFindings([asset]);
  return asset && createAssetView(asset);
}

async function renderRoute() {
  const { hash } = location;
  const view = await loadView(hash);
  if (hash !== location.hash) return;
  destroyCharts(getElement("detail"));
  getElement("overview").hidden = Boolean(view);
  getElement("detail").hidden = !view;
  setChildren(getElement("detail"), view && [createElement("p", { className: "screen-only" }, createElement("a", { href: "#attention" }, "← Repair list")), view]);
  if (view) scrollTo(0, 0);
  else getElement(location.hash.slice(1))?.scrollIntoView();
}

/** A printout has no links, so it ends with the first assets' views. They are built now, so that their images load in time. */
async function renderAppendix() {
  const printed = assets.filter((asset) => asset.rank && (asset.findings.length > 1 || asset.observations.length > 1)).slice(0, PRINTED_ASSET_COUNT);
  if (!printed.length) return;
  await loadAssetFindings(printed);
  setChildren(getElement("appendix"),
    createElement("h2", {}, "Asset details"),
    createElement("p", { className: "truncation" },
      `${printed.length} of ${formatNumber(report.repair_count)} assets on the repair list shown. report.html has a page for each.`),
    printed.map((asset) => createAssetView(asset, 4)));
}

/** Return a function that shows the overview again, after more of it has been loaded. */
function initializeOverview() {
  const hasMap = report.bounds.length > 0 || assets.some((asset) => asset.line);
  getElement("map-panel").hidden = !hasMap;
  getElement("strip-panel").hidden = !hasChainage;
  getElement("location").hidden = getElement("location-link").hidden = !hasMap && !hasChainage;
  const strip = hasChainage ? new StripChart((finding) => map?.highlightFinding(finding)) : null;
  const map = hasMap ? new FindingMap((isInView) => strip?.setViewPredicate(isInView)) : null;
  const applyFilter = initializeFilters((selection) => {
    getElement("count").textContent = `${formatNumber(selection.matches.length)} of ${formatNumber(findings.length)} results`;
    setChildren(getElement("gallery"), selection.matches.length ? createGallery(selection.matches, 20) : createElement("p", {}, "No result matches the filters."));
    map?.showSelection(selection);
    strip?.showSelection(selection);
  });
  getElement("show-overlays").addEventListener("change", (event) => setOverlaysVisible(event.target.checked));
  if (report.listed_repair_count) getElement("repairs").append(createRepairList());
  renderTables();
  return () => {
    indexFindings();
    map?.drawNetwork();
    applyFilter();
  };
}

/** Until this ends, a notice states that the map, the strip chart and the findings are incomplete. */
async function loadRemainingPieces(refreshOverview) {
  const pieceCount = assetList.pieceCount + findingList.pieceCount;
  let loadedCount = 0;
  const showProgress = () => { getElement("loaded-percentage").textContent = Math.floor(100 * ++loadedCount / pieceCount); };
  getElement("loading").hidden = false;
  for (const list of [assetList, findingList]) await list.loadFirst(Infinity, showProgress);
  refreshOverview();
  getElement("loading").hidden = true;
}

const refreshOverview = initializeOverview();
renderAppendix();
addEventListener("hashchange", renderRoute);
const initialRoute = renderRoute();
initializeDialog();
if (Math.max(assetList.pieceCount, findingList.pieceCount) > 1) loadRemainingPieces(refreshOverview);
await initialRoute;
document.body.dataset.state = "ready";
