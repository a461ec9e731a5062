// The view model that reporting/view_model.py embeds in the page.
import { getElement } from "common/dom.js";
import { PieceList } from "report/pieces.js";

export const report = JSON.parse(getElement("data").textContent);

/** One object for each row of results.csv. The field order is that of FindingView. */
export const findingList = new PieceList(report.findings,
  ([runIndex, image, headline, categories, status, isReviewed, alert, overlay, latitude, longitude, route, chainageM, day, bridgeId, assetIndex, isCurrent, keywords, assetPoints, annotation, defects], index) => ({
    index, run: report.runs[runIndex], image, headline, categories, status, isReviewed, alert, overlay, latitude, longitude,
    route, chainageM, day, bridgeId, assetIndex, isCurrent, keywords, assetPoints, annotation, defects,
  }));
for (const [index, item] of Object.entries(report.urgent_findings)) findingList.setItem(Number(index), item);
/** Most urgent first, so the repair list is its start. */
export const assetList = new PieceList(report.assets);
/** The cells of each finding in results.csv. They are loaded only for the dialog. */
export const tableRowList = new PieceList(report.table_rows);
export const [findings, assets] = [findingList.items, assetList.items];

export const getAsset = (finding) => assets[finding.assetIndex];
export const listAssetFindingIndices = (asset) =>
  [...new Set([...asset.findings, ...asset.observations.toReversed().flatMap((observation) => observation.findings)])];
export const loadAssetFindings = (selection) => findingList.loadItems(selection.flatMap(listAssetFindingIndices));

const bridges = new Map(report.bridges.map((bridge) => [bridge.id, bridge]));
export const getBridge = (id) => bridges.get(id);
export const getMainFinding = (asset) => findings[asset.findings[0]];
export const hasPosition = (finding) => finding?.latitude != null;
export const getAssetUrl = (asset) => `#asset/${encodeURIComponent(asset.id)}`;
export const getBridgeUrl = (bridge) => `#bridge/${encodeURIComponent(bridge.id)}`;
export const getUrgency = (asset) => (asset.points >= 60 ? "urgent" : asset.points >= 25 ? "soon" : "monitor");
