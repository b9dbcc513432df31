/** Where a page has a quote, whose case, spaces and hyphens may differ from the page's. */

// PDFium writes U+0002 or U+FFFE for a hyphen at the end of a line.
const LAYOUT = /[\s\p{Cc}\u00ad\u2010\ufffe-]/gu;

const plain = (character: string) =>
  character.normalize("NFKD").toUpperCase().replace(LAYOUT, "").replace(/[‘’]/, "'").replace(/[“”]/, '"');

/** The text without its layout, and the span in `text` that each of its code units came from. */
function bare(text: string): { letters: string; starts: number[]; ends: number[] } {
  const [starts, ends]: [number[], number[]] = [[], []];
  let [letters, at] = ["", 0];
  for (const character of text) {
    letters += plain(character);
    while (starts.length < letters.length) {
      starts.push(at);
      ends.push(at + character.length);
    }
    at += character.length;
  }
  return { letters, starts, ends };
}

/** The start and end of each quote that is found, in order. Those that overlap are joined. */
export function spansOf(quotes: string[], text: string): [number, number][] {
  if (!quotes.length) return [];
  const { letters, starts, ends } = bare(text);
  const splitsNumber = (at: number) =>
    /\d[.,]?\|\d|\d\|[.,]\d/.test(`${text.slice(Math.max(0, at - 2), at)}|${text.slice(at, at + 2)}`);
  const find = (quote: string): [number, number][] => {
    for (let at = letters.indexOf(quote); quote && at >= 0; at = letters.indexOf(quote, at + 1)) {
      const span = [starts[at], ends[at + quote.length - 1]] as [number, number];
      if (!span.some(splitsNumber)) return [span];
    }
    return [];
  };
  const spans: [number, number][] = [];
  for (const span of quotes.flatMap((quote) => find(bare(quote).letters)).sort(([a], [b]) => a - b)) {
    const last = spans.at(-1);
    if (last && span[0] < last[1]) last[1] = Math.max(last[1], span[1]);
    else spans.push(span);
  }
  return spans;
}
