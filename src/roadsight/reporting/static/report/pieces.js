// A list whose first piece is in the page. reporting/pieces.py writes the others as scripts, which a file URL may load.
import { createElement, getElement } from "common/dom.js";

const CONCURRENT_LOAD_COUNT = 4;

/** If the script fails, the page says so and the promise stays pending, so that nothing is shown as complete. */
function loadScriptItems(src) {
  const textContent = `${src} is missing or damaged. Copy the whole directory of the report.`;
  return new Promise((resolve) => {
    const script = createElement("script", {
      src,
      onload: () => (script.items ? resolve(script.items) : script.onerror()),
      onerror: () => Object.assign(getElement("load-error"), { textContent, hidden: false }),
    });
    for (const type of ["load", "error"]) script.addEventListener(type, () => script.remove());
    document.head.append(script);
  });
}

export class PieceList {
  /** A sparse array of the full length. An item that is not loaded is a hole. */
  items;
  #description;
  #convert;
  #loads = new Map([[0, Promise.resolve()]]);

  /** `convert` receives each stored item and its index. */
  constructor(description, convert = (item) => item) {
    [this.#description, this.#convert, this.items] = [description, convert, new Array(description.count)];
    this.pieceCount = Math.ceil(description.count / description.piece_size);
    JSON.parse(description.first_json).forEach((item, index) => this.setItem(index, item));
  }

  setItem(index, item) {
    this.items[index] ??= this.#convert(item, index);
  }

  /** Load the pieces that hold `indices`. Null indices are ignored. */
  loadItems(indices) {
    const missing = indices.filter((index) => index != null && !this.items[index]);
    return Promise.all(missing.map((index) => this.#loadPiece(Math.floor(index / this.#description.piece_size))));
  }

  /** Load the first `count` items in order, and call `onPiece` after each piece. */
  async loadFirst(count = Infinity, onPiece) {
    const pieceCount = Math.min(this.pieceCount, Math.ceil(count / this.#description.piece_size));
    let nextIndex = 0;
    await Promise.all(Array.from({ length: CONCURRENT_LOAD_COUNT }, async () => {
      while (nextIndex < pieceCount) await this.#loadPiece(nextIndex++).then(onPiece);
    }));
  }

  #loadPiece(pieceIndex) {
    const { prefix, piece_size: pieceSize } = this.#description;
    if (!this.#loads.has(pieceIndex)) {
      this.#loads.set(pieceIndex, loadScriptItems(`${prefix}-${pieceIndex}.js`).then((items) =>
        items.forEach((item, offset) => this.setItem(pieceIndex * pieceSize + offset, item))));
    }
    return this.#loads.get(pieceIndex);
  }
}
