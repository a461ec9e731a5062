// The strip chart: one row for each category, along the chainage of one route. Positions are percentages, so it needs no resizing.
import { createElement, createSvgElement, getElement, setChildren } from "common/dom.js";
import { formatNumber } from "common/format.js";
import { report } from "report/data.js";
import { selectFindings } from "report/filters.js";
import { describeLocation, openFinding } from "report/findings.js";

const BIN_COUNT = 300;
const MAX_PRINTED_ROUTE_COUNT = 30;
const SURVEYED_COLOR = "#aab4be";

const routes = report.routes.toSorted(new Intl.Collator("en", { numeric: true }).compare);
export const hasChainage = routes.length > 0;
const getRouteLabel = (route) => route || "Unnamed route";

function computeTicks(startM, endM) {
  const magnitude = 10 ** Math.floor(Math.log10((endM - startM) / 5));
  const stepM = magnitude * [1, 2, 5, 10].find((factor) => (endM - startM) / (factor * magnitude) <= 5);
  const firstIndex = Math.ceil(startM / stepM);
  return Array.from({ length: Math.floor(endM / stepM) - firstIndex + 1 }, (_, index) => (firstIndex + index) * stepM);
}

/** Return a mark for each defect that the finding reports. A further view of a defect has none. */
function listMarks(finding) {
  return (finding.defects ?? finding.categories.map((categoryIndex) => [categoryIndex]))
    .map(([categoryIndex, chainageM]) => ({ finding, categoryIndex, chainageM: chainageM ?? finding.chainageM }));
}

function createStrip(route, selection, isInView = () => true, onHover) {
  const isShown = (finding) => finding.chainageM != null && (finding.route ?? "") === route && isInView(finding);
  const [surveyed, matches] = [selection.surveyed.filter(isShown), selection.matches.filter(isShown)];
  if (!surveyed.length) return createElement("p", { className: "caption" }, "No surveyed part of this route is in the map view and the selected surveys.");
  const [frameMarks, defectMarks] = [surveyed.map((finding) => ({ finding, chainageM: finding.chainageM })), matches.flatMap(listMarks)];
  const allMarks = frameMarks.concat(defectMarks);
  const startM = allMarks.reduce((min, { chainageM }) => Math.min(min, chainageM), Infinity) - 2;
  const endM = allMarks.reduce((max, { chainageM }) => Math.max(max, chainageM), -Infinity) + 2;
  const getFraction = (chainageM) => (chainageM - startM) / (endM - startM);

  function createRow(label, color, rowMarks) {
    // The first mark of a bin is the most urgent one.
    const marksByBin = new Map(rowMarks.toReversed().map((mark) => [Math.floor(getFraction(mark.chainageM) * BIN_COUNT), mark]));
    const marks = [...marksByBin.values()].map(({ finding, chainageM }) => {
      const mark = createSvgElement("rect", { x: `${100 * getFraction(chainageM)}%`, y: 4, width: 7, height: 16, fill: color },
        createSvgElement("title", {}, `${finding.headline} · ${describeLocation(finding)}`));
      return Object.assign(mark, { onclick: () => openFinding(finding), onpointerenter: () => onHover?.(finding), onpointerleave: () => onHover?.(null) });
    });
    return [createElement("span", {}, `${label} (${formatNumber(rowMarks.length)})`), createSvgElement("svg", {}, marks)];
  }

  const categoryRows = report.categories
    .map(({ label, color }, index) => [label, color, (selection.categoryIndex ?? index) === index ? defectMarks.filter((mark) => mark.categoryIndex === index) : []])
    .filter(([, , rowMarks]) => rowMarks.length);
  const ticks = computeTicks(startM, endM).map((tickM) => createSvgElement("text", { x: `${100 * getFraction(tickM)}%`, y: 16 }, formatNumber(tickM)));
  return createElement("div", { className: "strip" },
    categoryRows.map((row) => createRow(...row)), createRow("Results", SURVEYED_COLOR, frameMarks),
    createElement("span", {}, "Chainage, m"), createSvgElement("svg", { class: "axis" }, ticks));
}

export class StripChart {
  #selection;
  #isInView;
  #onHover;

  constructor(onHover) {
    this.#onHover = onHover;
    getElement("route").append(...routes.map((route) => new Option(getRouteLabel(route), route)));
    getElement("route").addEventListener("change", () => this.#render());
    addEventListener("beforeprint", renderPrintedStrips);
  }

  showSelection(selection) {
    this.#selection = selection;
    this.#render();
  }

  setViewPredicate(isInView) {
    this.#isInView = isInView;
    this.#render();
  }

  #render() {
    if (this.#selection) setChildren(getElement("strip"), createStrip(getElement("route").value, this.#selection, this.#isInView, this.#onHover));
  }
}

function renderPrintedStrips() {
  const selection = selectFindings();
  setChildren(getElement("printed-strips"),
    routes.slice(0, MAX_PRINTED_ROUTE_COUNT).map((route) =>
      createElement("div", {}, createElement("h3", {}, `Along ${getRouteLabel(route)}`), createStrip(route, selection))),
    routes.length > MAX_PRINTED_ROUTE_COUNT &&
      createElement("p", { className: "truncation" }, `${MAX_PRINTED_ROUTE_COUNT} of ${formatNumber(routes.length)} routes shown. report.html holds them all.`));
}
