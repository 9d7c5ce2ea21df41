/** Keeps a cut from falling inside a character as a reader sees it. An emoji is many code points. */

/** Returns a function that widens a span of `text` to whole characters. */
export function widenerOf(text: string): (start: number, end: number) => [number, number] {
  const characters = new Intl.Segmenter().segment(text);
  return (start, end) => {
    const last = characters.containing(end - 1);
    return [
      characters.containing(Math.max(start, 0))?.index ?? start,
      last ? last.index + last.segment.length : Math.min(end, text.length),
    ];
  };
}
