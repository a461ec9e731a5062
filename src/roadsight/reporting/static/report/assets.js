// The repair list, and the detail view of an asset or a bridge.
import { buildAxis, buildReferenceLine, buildSeries, createChart } from "common/charts.js";
import { createBadge, createCaption, createElement, createSwatch, createTable } from "common/dom.js";
import { capitalize, formatNumber } from "common/format.js";
import {
  assetList, assets, findingList, findings, getAssetUrl, getBridge, getBridgeUrl, getMainFinding, getUrgency, listAssetFindingIndices, loadAssetFindings, report,
} from "report/data.js";
import { createFigure, createGallery, openFinding } from "report/findings.js";
import { createPagedList } from "report/pagination.js";

const MAX_PROFILE_COUNT = 6;
const convertToDecimalYear = (day) => 1970 + Date.parse(day) / 864e5 / 365.2425;
const getAssetBridge = (asset) => getBridge(getMainFinding(asset)?.bridgeId);
const createBridgeLink = (bridge) => bridge && createElement("a", { href: getBridgeUrl(bridge), className: "caption" }, bridge.name);
const createRating = (asset) => asset.rating && createElement("span", { className: "rating" }, createSwatch(asset.color, "line"), asset.rating);

function createAssetTable(selection) {
  return createTable("repairs", ["Rank", "", "Asset", "Reason", "Points"], selection.map((asset) => {
    const finding = getMainFinding(asset);
    return [
      asset.rank ?? "–",
      finding?.overlay ? createFigure(finding, { onclick: () => openFinding(finding) }) : "",
      [createElement("a", { href: getAssetUrl(asset) }, asset.title), createRating(asset) || createBridgeLink(getAssetBridge(asset))],
      [capitalize(asset.why), " ", asset.is_safety_item && [createBadge("urgent", "safety"), " "], finding?.status === "review" && createBadge("review", "review")],
      createBadge(asset.rank ? getUrgency(asset) : "", formatNumber(asset.points, 1)),
    ];
  }));
}

async function loadMainFindings(assetCount) {
  await assetList.loadFirst(assetCount);
  await findingList.loadItems(assets.slice(0, assetCount).map((asset) => asset.findings[0]));
}

export function createRepairList() {
  const counts = { pageSize: 10, printSize: 200, itemCount: report.listed_repair_count, totalCount: report.repair_count };
  return createPagedList(assets, createAssetTable, { ...counts, source: "repair_list.csv", loadFirst: loadMainFindings });
}

function createHistoryChart(asset) {
  const observations = asset.observations.filter(({ day, value }) => day && value != null);
  if (observations.length < 2) return null;
  const points = observations.map(({ day, value }) => [convertToDecimalYear(day), value]);
  const errorBars = observations.flatMap(({ value, sd }, index) =>
    sd ? buildSeries("", [-2, 2].map((factor) => [points[index][0], value + factor * sd]), 0, { showLine: true, pointRadius: 0 }) : []);
  const datasets = [buildSeries(asset.measure, points, 0, { pointRadius: 5 }), ...errorBars];
  if (asset.trend_per_year != null) {
    const [meanYear, meanValue] = [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);
    datasets.push(buildReferenceLine([points[0][0], points.at(-1)[0]].map((year) => [year, meanValue + asset.trend_per_year * (year - meanYear)])));
  }
  const yearRange = { min: Math.floor(points[0][0]), max: Math.ceil(points.at(-1)[0]), ticks: { precision: 0, callback: String } };
  return createChart(asset.trend ? `History: ${asset.trend}` : "History", buildAxis("Year", yearRange), buildAxis(asset.measure, { suggestedMin: 0 }), datasets);
}

function createProfileChart(asset) {
  const allProfiles = asset.observations.map((observation) => observation.profile).filter(Boolean);
  const profiles = allProfiles.slice(-MAX_PROFILE_COUNT);
  if (!profiles.length) return null;
  const datasets = profiles.map(({ label, values }, index) =>
    buildSeries(label, values.map((value, column) => [100 * column / (values.length - 1), value]), index, { showLine: true, pointRadius: 0 }));
  const title = profiles[0].title + (profiles.length < allProfiles.length ? ` (latest ${profiles.length} of ${allProfiles.length} surveys)` : "");
  return createChart(title, buildAxis("Across the image, %"), buildAxis(profiles[0].measure, { suggestedMin: 0 }), datasets);
}

/** The asset's findings must be loaded. */
export function createAssetView(asset, imageCount = 24) {
  const bridge = getAssetBridge(asset);
  const observations = asset.observations.toReversed();
  const assetFindings = listAssetFindingIndices(asset).map((index) => findings[index]);
  const rows = observations.map((observation) =>
    [observation.day ?? findings[observation.findings[0]]?.run.name, formatNumber(observation.value), capitalize(observation.why)]);
  return createElement("article", {},
    createElement("h2", {}, asset.title, " ", asset.rank && createBadge(getUrgency(asset), `Rank ${asset.rank} · ${formatNumber(asset.points, 1)} points`)),
    createElement("p", {}, createRating(asset), capitalize(asset.why)),
    createElement("p", {}, createBridgeLink(bridge), " ", createCaption(bridge?.description, " ", capitalize(asset.note))),
    createElement("div", { className: "columns" }, createHistoryChart(asset), createProfileChart(asset)),
    createTable("history", ["Surveyed", asset.measure, "State"], rows),
    createElement("h3", {}, "Images"),
    createGallery(assetFindings, imageCount));
}

export async function loadBridgeView(bridge) {
  await loadMainFindings(Infinity);
  const selection = assets.filter((asset) => getAssetBridge(asset) === bridge);
  await loadAssetFindings(selection);
  return createElement("div", {},
    createElement("h2", {}, bridge.name.includes(bridge.id) ? bridge.name : `${bridge.name} (${bridge.id})`),
    createAssetTable(selection),
    createPagedList(selection, (visible) => visible.map((asset) => createAssetView(asset, 4)), { pageSize: 12, source: "The table above" }));
}
