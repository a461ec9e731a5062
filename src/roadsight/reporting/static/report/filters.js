// The filter bar. The map, the strip chart and the gallery all show its selection.
import { getElement } from "common/dom.js";
import { findings, getAsset, getBridge, report } from "report/data.js";

const DEFAULT_FILTER = { category: "", status: "", run: "current", search: "" };
const getPriority = (finding) => finding.categories[0] ?? report.categories.length;
let sortedFindings;
let searchTexts;

/** Sort the loaded findings by urgency, so that filtering needs no sort. */
export function indexFindings() {
  sortedFindings = findings.filter(Boolean).sort((a, b) => b.isCurrent - a.isCurrent || b.assetPoints - a.assetPoints || getPriority(a) - getPriority(b));
  searchTexts = new Array(findings.length);
}

function getSearchText(finding) {
  return searchTexts[finding.index] ??=
    [finding.image, finding.headline, finding.route, finding.bridgeId, getBridge(finding.bridgeId)?.name, getAsset(finding)?.title, finding.keywords]
      .filter(Boolean).join("\n").toLowerCase();
}

/** Return the frames of the selected runs as `surveyed`, and those of them that pass the other filters as `matches`. */
export function selectFindings({ category, status, run, search } = DEFAULT_FILTER) {
  const terms = search.toLowerCase().split(/\s+/).filter(Boolean);
  const matchesCategory = (finding) =>
    category === "all" || (category ? finding.categories.includes(Number(category)) : finding.categories.length > 0 || finding.status !== "ok");
  const matchesRun = (finding) => run === "all" || (run === "current" ? finding.isCurrent : finding.run === report.runs[run]);
  return {
    surveyed: findings.filter(matchesRun),
    matches: sortedFindings.filter((finding) => matchesRun(finding) && matchesCategory(finding) && (!status || finding.status === status) &&
      terms.every((term) => getSearchText(finding).includes(term))),
    categoryIndex: /^\d+$/.test(category) ? Number(category) : null,
  };
}

/** Call `onChange` with the selection now and after each change, and return the function that does so.
    A printout always has the default selection. */
export function initializeFilters(onChange) {
  const names = Object.keys(DEFAULT_FILTER);
  const applyFilter = () => onChange(selectFindings(Object.fromEntries(names.map((name) => [name, getElement(name).value]))));
  getElement("category").append(
    new Option("All findings", ""), ...report.categories.map((category, index) => new Option(category.label, index)), new Option("Every image", "all"));
  getElement("run").append(
    new Option("Current condition", "current"), new Option("All surveys", "all"), ...report.runs.map((run, index) => new Option(run.name, index)));
  getElement("run").hidden = report.runs.length < 2 && !report.superseded_count;
  for (const name of names) getElement(name).addEventListener("input", applyFilter);
  addEventListener("beforeprint", () => onChange(selectFindings()));
  addEventListener("afterprint", applyFilter);
  indexFindings();
  applyFilter();
  return applyFilter;
}
