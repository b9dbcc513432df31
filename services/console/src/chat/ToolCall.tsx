import type { ToolMessage } from "@ag-ui/client";
import { type Failure, readCard, readFailure } from "@sureloop/client";
import { Ban, Check, ChevronRight, Clock, LoaderCircle, TriangleAlert } from "lucide-react";
import { useMemo, useState } from "react";
import { api, fileIdOf, type StoredFile } from "../api";
import { CardView } from "../cards/CardView";
import { DownloadButton, ToolFiles } from "../cards/Files";
import { labelsOf, Value } from "../cards/Value";
import { isRecord, parseJson, size, unmask } from "../format";
import { explain, named, useWords, type Words } from "../words";
import type { Progress } from "./thread-state";

interface Props {
  name: string;
  args: string;
  result?: ToolMessage;
  progress?: Progress;
  running: boolean;
}

const BY_CHOICE = ["denied", "cancelled", "approval_expired"];
/** A result of more characters than this is easier to read as a file. */
const LONG = 8000;
const GIST = 160;

export function ToolCall({ name, args, result, progress, running }: Props) {
  const t = useWords();
  const [open, setOpen] = useState(false);
  const [whole, setWhole] = useState<string>();
  const content = whole ?? (typeof result?.content === "string" ? result.content : "");
  const metadata = result?.metadata ?? {};
  // Only the server's word makes a card. A fetched page that looks like one is just data.
  const isCard = Boolean(metadata.ui_schema);
  const card = useMemo(() => (isCard ? readCard(parseJson(content).value) : null), [isCard, content]);
  const failure = useMemo(() => readFailure(content), [content]);
  const partial = metadata.truncated && whole === undefined;

  const tone = !result ? "pending" : !failure ? "ok" : BY_CHOICE.includes(failure.code) ? "off" : "bad";
  const Icon = { pending: running ? LoaderCircle : Clock, ok: Check, off: Ban, bad: TriangleAlert }[tone];
  const outcome = named(t.outcomes, failure?.code ?? (result ? "ok" : running ? "running" : "waiting"));
  const remark = result ? failure && outcome : running ? progress?.message : outcome;
  // A call that has not run has no card, so nothing else tells it from its neighbours.
  const unrun = tone === "off" || (tone === "pending" && !running);
  const reason = reasonIn(failure);
  const readStored = () => api.download(fileIdOf(metadata.url));
  // A scanned page's result names its document again, which is nothing new to download.
  const files: StoredFile[] = metadata.files ?? [];
  const made = files.filter(({ id }) => name !== "read_file" || !args.includes(id));

  return (
    <div className="call">
      <details className={`step ${tone}`} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
        <summary>
          <Icon className={tone === "pending" && running ? "sign spin" : "sign"} />
          <span className="step-name">{named(t.toolNames, name)}</span>
          <span className={remark ? "remark" : "unseen"}>{remark || outcome}</span>
          {!result && typeof progress?.fraction === "number" && (
            <progress value={progress.fraction} aria-label={outcome} />
          )}
          <ChevronRight className="chevron" />
        </summary>
        {open && (
          <div className="step-body">
            <Section title={t.given} json={args} labelled />
            {result && !card && failure?.code !== "denied" && (
              <Section title={t.result} json={failure ? failure.message : content} />
            )}
            {metadata.lateResult && <Section title={t.lateResult} json={metadata.lateResult} />}
          </div>
        )}
      </details>
      {unrun && (
        <div className="unrun">
          <p>{unmask(metadata.question ?? gist(args, t))}</p>
          {reason && <p>{t.yourReason(reason)}</p>}
        </div>
      )}
      {card && <CardView card={card} />}
      {(metadata.truncated || content.length > LONG) && (
        <div className="row">
          {partial && <LoadAll read={readStored} bytes={metadata.payload_bytes} onLoad={setWhole} />}
          <DownloadButton
            read={partial ? readStored : async () => new Blob([content])}
            name={`${name}.${/^[[{]/.test(content) ? "json" : "txt"}`}
            label={t.downloadResult}
          />
        </div>
      )}
      {whole !== undefined && !card && !open && (
        <div className="card padded">
          <Section title={t.result} json={whole} />
        </div>
      )}
      <ToolFiles files={made} undelivered={metadata.undelivered ?? []} />
    </div>
  );
}

export const reasonIn = (failure: Failure | null) =>
  failure?.code === "denied" && failure.message.match(/ Their reason: (.*)/s)?.[1];

/** A call's arguments on one line. */
function gist(args: string, t: Words): string {
  const { value } = parseJson(args);
  if (!isRecord(value)) return "";
  const labels = labelsOf(Object.keys(value), t);
  const line = Object.values(value)
    .map((item, at) => `${labels[at]}: ${typeof item === "string" ? item : JSON.stringify(item)}`)
    .join(" · ");
  return line.length > GIST ? `${line.slice(0, GIST)}…` : line;
}

export function Section({ title, json, labelled }: { title: string; json: string; labelled?: boolean }) {
  const value = useMemo(() => parseJson(json).value, [json]);
  return (
    <div>
      <p className="eyebrow">{title}</p>
      <Value value={value} labelled={labelled} />
    </div>
  );
}

function LoadAll({
  read,
  bytes,
  onLoad,
}: {
  read: () => Promise<Blob>;
  bytes: number;
  onLoad: (text: string) => void;
}) {
  const t = useWords();
  const [state, setState] = useState<{ loading?: boolean; error?: string }>({});
  const load = async () => {
    setState({ loading: true });
    try {
      onLoad(await (await read()).text());
    } catch (error) {
      setState({ error: explain(error) });
    }
  };
  return (
    <>
      <button type="button" className="button more" disabled={state.loading} onClick={load}>
        {state.loading ? t.loading : t.loadAll(size(bytes))}
      </button>
      {state.error && <span role="alert">{state.error}</span>}
    </>
  );
}
