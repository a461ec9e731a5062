// The map, on the global L of vendor/leaflet.js.
import { createElement, createSwatch, getElement, setChildren } from "common/dom.js";
import { formatNumber } from "common/format.js";
import { assets, findings, getAsset, getAssetUrl, getBridge, getBridgeUrl, getMainFinding, getUrgency, hasPosition, report } from "report/data.js";
import { describeLocation, openFinding } from "report/findings.js";

const MAX_MARKER_COUNT = 1500;
const MAX_SECTION_COUNT = 2000;
const THINNING_CELL_PX = 14;
const MAX_BRIDGE_LABEL_COUNT = 25;
const RANK_MARKER_COUNT = 10;
const RANK_MARKER_PX = 22;
/** The offsets in pixels that a rank marker may have from its asset: a grid above the asset, nearest first. */
const RANK_OFFSETS = Array.from({ length: 45 }, (_, index) => [index % 9 - 4, -1 - Math.floor(index / 9)].map((step) => step * (RANK_MARKER_PX + 1)))
  .sort((a, b) => Math.hypot(...a) - Math.hypot(...b));
const MAX_TRACK_GAP_DEG = 0.0022; // About 200 m.
const NO_CATEGORY_COLOR = "#8894a0";

const getLatLng = (finding) => [finding.latitude, finding.longitude];
const getLineLatLngs = (asset) => asset.line.map(([longitude, latitude]) => [latitude, longitude]);

/** Return the driven track as polylines, split at each change of run or route and at each gap. */
function buildTrackLines(located) {
  const lines = [];
  located.forEach((finding, index) => {
    const previous = located[index - 1];
    const isContinuous = previous?.run === finding.run && previous.route === finding.route &&
      Math.hypot(finding.latitude - previous.latitude, finding.longitude - previous.longitude) <= MAX_TRACK_GAP_DEG;
    if (!isContinuous) lines.push([]);
    lines.at(-1).push(getLatLng(finding));
  });
  return lines.filter((line) => line.length > 1);
}

export class FindingMap {
  #map;
  #bounds;
  #sections = [];
  #backgroundLayer = L.layerGroup();
  #sectionLayer = L.layerGroup();
  #markerLayer = L.layerGroup();
  #rankLayer = L.layerGroup();
  #cursor = L.circleMarker([0, 0], { radius: 12, color: "#1b2530", weight: 3, fill: false, interactive: false });
  #matches = [];
  #categoryIndex = null;
  #isFitted = false;

  /** `onMove` receives a predicate that tells whether a finding is in view. */
  constructor(onMove) {
    this.#bounds = L.latLngBounds([...report.bounds, ...assets.filter((asset) => asset.line).flatMap(getLineLatLngs)]);
    this.#map = L.map("map", { preferCanvas: true, scrollWheelZoom: false, trackResize: false, zoomSnap: 0.25, maxZoom: 21, attributionControl: false });
    this.#fitBounds();
    if (report.map_tiles) L.tileLayer(report.map_tiles, { maxNativeZoom: 19, maxZoom: 21 }).addTo(this.#map);
    L.control.scale({ imperial: false }).addTo(this.#map);
    for (const layer of [this.#backgroundLayer, this.#sectionLayer, this.#markerLayer, this.#rankLayer]) layer.addTo(this.#map);
    this.drawNetwork();
    this.#map.on("moveend", () => {
      this.#drawSections();
      this.#drawMarkers();
      const view = this.#map.getBounds();
      onMove((finding) => !hasPosition(finding) || view.contains(getLatLng(finding)));
    });
    getElement("show-markers").addEventListener("change", () => this.#drawMarkers());
    new ResizeObserver(() => this.#resize()).observe(getElement("map"));
    matchMedia("print").addEventListener("change", () => this.#fitBounds());
    addEventListener("beforeprint", () => this.#setPrintSize(true));
    addEventListener("afterprint", () => this.#setPrintSize(false));
    this.#renderLegend();
  }

  /** Draw the track, the sections and the bridges that are loaded. */
  drawNetwork() {
    const located = findings.filter(hasPosition);
    const offSections = report.has_lines ? located.filter((finding) => !getAsset(finding)?.line && !finding.bridgeId) : located;
    this.#backgroundLayer.clearLayers();
    L.polyline(buildTrackLines(offSections), { color: "#c3ccd5", weight: 4, interactive: false }).addTo(this.#backgroundLayer);
    this.#addBridgeLabels(located);
    this.#sections = assets.filter((asset) => asset.line).reverse().map((asset) => ({ asset, bounds: L.latLngBounds(getLineLatLngs(asset)) }));
    for (const { bounds } of this.#sections) this.#bounds.extend(bounds);
    this.#drawSections();
  }

  showSelection({ matches, categoryIndex }) {
    this.#categoryIndex = categoryIndex;
    this.#matches = matches.filter(hasPosition).sort((a, b) => this.#getPriority(a) - this.#getPriority(b));
    this.#drawMarkers();
  }

  highlightFinding(finding) {
    if (hasPosition(finding)) this.#cursor.setLatLng(getLatLng(finding)).addTo(this.#map);
    else this.#cursor.remove();
  }

  /** Categories are in order of priority, so a frame takes the color of its most serious one. */
  #getPriority(finding) {
    return this.#categoryIndex ?? finding.categories[0] ?? report.categories.length;
  }

  #fitBounds() {
    this.#isFitted = getElement("map").clientWidth > 0;
    if (this.#isFitted) this.#map.invalidateSize({ animate: false }).fitBounds(this.#bounds, { padding: [50, 60], maxZoom: 19, animate: false });
    else this.#map.setView(this.#bounds.getCenter(), 10, { animate: false });
  }

  /** A hidden map has no size. It retains its view until it is visible again. */
  #resize() {
    if (!getElement("map").clientWidth) return;
    if (this.#isFitted) this.#map.invalidateSize({ animate: false });
    else this.#fitBounds();
  }

  #setPrintSize(isPrinting) {
    getElement("map").classList.toggle("print-size", isPrinting);
    this.#fitBounds();
  }

  /** Beyond MAX_SECTION_COUNT in view, the sections of one color are a single layer of chords, without tooltips. */
  #drawSections() {
    const view = this.#map.getBounds().pad(0.2);
    const inView = this.#sections.filter(({ bounds }) => view.intersects(bounds)).map(({ asset }) => asset);
    this.#sectionLayer.clearLayers();
    if (inView.length <= MAX_SECTION_COUNT) return inView.forEach((asset) => this.#addSection(asset));
    for (const { color } of [report.conditions.at(-1), ...report.conditions.slice(0, -1)]) {
      const chords = inView.filter((asset) => asset.color === color).map(({ line }) => getLineLatLngs({ line: [line[0], line.at(-1)] }));
      L.polyline(chords, { color, weight: 6, interactive: false }).addTo(this.#sectionLayer);
    }
  }

  #addSection(asset) {
    L.polyline(getLineLatLngs(asset), { color: asset.color, weight: 18, lineCap: "butt" })
      .bindTooltip(() => createElement("span", {}, asset.title, createElement("br"), asset.rating ?? "Not rated"), { sticky: true })
      .on("click", () => { location.hash = getAssetUrl(asset); })
      .addTo(this.#sectionLayer);
  }

  #addBridgeLabels(located) {
    const findingsByBridge = new Map(located.filter((finding) => getBridge(finding.bridgeId)).map((finding) => [getBridge(finding.bridgeId), finding]));
    if (findingsByBridge.size > MAX_BRIDGE_LABEL_COUNT) return;
    for (const [bridge, finding] of findingsByBridge) {
      L.tooltip(getLatLng(finding), { permanent: true, direction: "bottom", offset: [0, 8], interactive: true })
        .setContent(createElement("a", { href: getBridgeUrl(bridge) }, bridge.name)).addTo(this.#backgroundLayer);
    }
  }

  #drawMarkers() {
    const view = this.#map.getBounds();
    const [west, south, east, north] = [view.getWest(), view.getSouth(), view.getEast(), view.getNorth()];
    const inView = !getElement("show-markers").checked ? [] :
      this.#matches.filter(({ latitude, longitude }) => longitude > west && longitude < east && latitude > south && latitude < north);
    let drawn = inView;
    if (inView.length > MAX_MARKER_COUNT) {
      const [gridSize, occupiedCells] = [this.#map.getSize().divideBy(THINNING_CELL_PX), new Set()];
      drawn = inView.filter(({ latitude, longitude }) => {
        const cell = Math.floor((longitude - west) / (east - west) * gridSize.x) * 4096 + Math.floor((latitude - south) / (north - south) * gridSize.y);
        return !occupiedCells.has(cell) && occupiedCells.add(cell);
      });
    }
    this.#markerLayer.clearLayers();
    for (const finding of drawn.toReversed()) {
      const fillColor = report.categories[this.#getPriority(finding)]?.color ?? NO_CATEGORY_COLOR;
      L.circleMarker(getLatLng(finding), { radius: 4, color: "#1b2530", weight: 0.75, fillColor, fillOpacity: 1 })
        .bindTooltip(() => createElement("span", {}, finding.headline, createElement("br"), describeLocation(finding)))
        .on("click", () => openFinding(finding))
        .addTo(this.#markerLayer);
    }
    getElement("map-count").textContent = drawn.length < inView.length
      ? `${formatNumber(drawn.length)} of ${formatNumber(inView.length)} findings in view are drawn, the most serious at each position. Zoom in for the rest.`
      : `Findings in view: ${formatNumber(inView.length)}.`;
    this.#drawRankMarkers();
  }

  /** A marker that would overlap a higher-ranked one takes the nearest clear offset. */
  #drawRankMarkers() {
    this.#rankLayer.clearLayers();
    const centers = [];
    for (const asset of assets.slice(0, RANK_MARKER_COUNT).filter((asset) => asset.rank && hasPosition(getMainFinding(asset)))) {
      const latLng = getLatLng(getMainFinding(asset));
      const point = this.#map.project(latLng);
      const offset = RANK_OFFSETS.find((candidate) => centers.every((center) => center.distanceTo(point.add(candidate)) >= RANK_MARKER_PX));
      centers.push(point.add(offset));
      const icon = L.divIcon({
        html: createElement("span", {}, asset.rank), className: `rank badge ${getUrgency(asset)}`,
        iconSize: [RANK_MARKER_PX, RANK_MARKER_PX], iconAnchor: offset.map((value) => RANK_MARKER_PX / 2 - value),
      });
      L.marker(latLng, { icon, title: asset.title, zIndexOffset: -1000 * asset.rank, autoPanOnFocus: false })
        .on("click", () => { location.hash = getAssetUrl(asset); }).addTo(this.#rankLayer);
    }
  }

  #renderLegend() {
    const createEntries = (entries, className) => entries.map(({ label, color }) => createElement("span", {}, createSwatch(color, className), label));
    setChildren(getElement("legend"),
      createElement("p", { className: "legend" }, createElement("b", {}, "Findings"), createEntries(report.categories)),
      report.has_lines && createElement("p", { className: "legend" }, createElement("b", {}, "Sections"), createEntries(report.conditions, "line")));
  }
}
