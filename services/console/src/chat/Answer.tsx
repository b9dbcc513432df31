import { useMemo } from "react";
import { Value } from "../cards/Value";
import { parseJson, unmask } from "../format";
import { useWords } from "../words";
import { Markdown } from "./Markdown";

/** A typed answer is JSON, whose underscores, stars and backslashes Markdown would take for its own. */
export function Answer({ text }: { text: string }) {
  const t = useWords();
  const { value } = useMemo(() => parseJson(text), [text]);
  return (
    <article className="answer" aria-label={t.assistant}>
      {value === text ? (
        <Markdown text={text} />
      ) : value && typeof value === "object" ? (
        <div className="card padded">
          <Value value={value} />
        </div>
      ) : (
        <p className="prose text">{unmask(text)}</p>
      )}
    </article>
  );
}
