import { useState } from "react";
import { spentColumns } from "../account/UsageView";
import { type AuditedCall, api, type GivenFeedback, type Spent } from "../api";
import { DownloadButton } from "../cards/Files";
import { Value } from "../cards/Value";
import { day, moment, unmask } from "../format";
import { useSession } from "../session";
import { Notice, Segments } from "../shell/controls";
import { Page, type PageProps } from "../shell/Page";
import { named, useWords, type Words } from "../words";
import { type Filter, Filters, type Query, Report } from "./Report";
import { UserPanel } from "./UserPanel";

type View = keyof Words["adminViews"];
type Group = keyof Words["groups"];

export function AdminPage({ menu }: PageProps) {
  const t = useWords();
  const isAdmin = useSession(({ status }) => status?.admin);
  return (
    <Page title={t.pages.admin} menu={menu} className="page admin">
      {isAdmin ? <Views /> : <Notice tone="bad">{t.notAdmin}</Notice>}
    </Page>
  );
}

function Views() {
  const t = useWords();
  const [view, setView] = useState<View>("usage");
  const [queries, setQueries] = useState<Record<View, Query>>({
    usage: { by: "user" },
    feedback: {},
    audit: {},
    user: {},
  });
  const query = queries[view];
  const ask = (which: View, asked: Query) => {
    setQueries({ ...queries, [which]: asked });
    setView(which);
  };
  const user = (id?: string | null) =>
    id ? (
      <button type="button" className="link" onClick={() => ask("user", { id })}>
        <bdi>{unmask(id)}</bdi>
      </button>
    ) : (
      text(null)
    );
  const by = (query.by ?? "user") as Group;
  const label = t.adminViews[view];

  return (
    <>
      <div className="row">
        <Segments names={t.adminViews} chosen={view} onChoose={setView} />
      </div>
      <Filters key={view} filters={filtersOf(t)[view]} query={query} onChange={(asked) => ask(view, asked)} />
      {view === "usage" && (
        <Report<Spent & Record<Group, string | null>>
          label={label}
          name={view}
          query={query}
          columns={[
            {
              name: t.groups[by],
              cell: (it) => (by === "user" ? user(it.user) : by === "day" ? day(it.day ?? "") : text(it[by])),
            },
            ...spentColumns(t),
          ]}
        />
      )}
      {view === "feedback" && (
        <Report<GivenFeedback>
          label={label}
          name={view}
          query={query}
          columns={[
            { name: t.when, cell: (it) => moment(it.at) },
            {
              name: t.rating,
              cell: (it) => (
                <span className={it.rating === "up" ? "tag completed" : "tag failed"}>
                  {t.ratingNames[it.rating]}
                </span>
              ),
            },
            { name: t.user, cell: (it) => user(it.user) },
            { name: t.agent, cell: (it) => text(it.agent) },
            { name: t.commentColumn, cell: (it) => text(it.comment) },
            {
              name: t.caseColumn,
              cell: (it) => (
                <DownloadButton
                  read={() => api.admin.testCase(it.user, it.threadId)}
                  name={`${it.threadId}.yaml`}
                  label={t.saveCase}
                  explains
                />
              ),
            },
          ]}
        />
      )}
      {view === "feedback" && <p className="faint">{t.caseHelp}</p>}
      {view === "audit" && (
        <Report<AuditedCall>
          label={label}
          name={view}
          query={query}
          columns={[
            { name: t.when, cell: (it) => moment(it.at) },
            { name: t.toolCall, cell: (it) => text(it.tool) },
            { name: t.askedBy, cell: (it) => user(it.requestedBy) },
            { name: t.decider, cell: (it) => user(it.approvedBy ?? it.deniedBy) },
            { name: t.outcome, cell: (it) => <Outcome code={it.outcome} /> },
            { name: t.given, cell: (it) => <Value value={it.arguments} depth={1} /> },
          ]}
        />
      )}
      {view === "user" && query.id && <UserPanel key={query.id} id={query.id} />}
    </>
  );
}

const text = (value: string | null) => <Value value={value} depth={1} />;

function Outcome({ code }: { code: string }) {
  const t = useWords();
  const tone = named(
    { ok: "completed", running: "running", waiting: "waiting", pending: "waiting" },
    code,
    "",
  );
  return <span className={`tag ${tone}`}>{named(t.outcomes, code)}</span>;
}

function filtersOf(t: Words): Record<View, Filter[]> {
  const since: Filter = { key: "since", name: t.since, type: "date" };
  return {
    usage: [
      { key: "by", name: t.groupBy, choices: t.groups },
      since,
      { key: "until", name: t.until, type: "date" },
    ],
    feedback: [{ key: "rating", name: t.rating, choices: { "": t.any, ...t.ratingNames } }],
    audit: [{ key: "user", name: t.user }, { key: "tool", name: t.toolCall }, since],
    user: [{ key: "id", name: t.userId }],
  };
}
