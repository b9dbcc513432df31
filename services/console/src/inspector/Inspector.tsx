import { X } from "lucide-react";
import { useState } from "react";
import type { Conversation } from "../chat/conversation";
import { IconButton, Segments } from "../shell/controls";
import { useWords } from "../words";
import { Catalog } from "./Catalog";
import { Timeline } from "./Timeline";

export function Inspector({ conversation, onClose }: { conversation: Conversation; onClose: () => void }) {
  const t = useWords();
  const [view, setView] = useState<"timeline" | "tools">("timeline");
  return (
    <aside className="inspector" aria-label={t.inspector}>
      <div className="bar">
        <Segments names={{ timeline: t.timeline, tools: t.tools }} chosen={view} onChoose={setView} />
        <IconButton label={t.close} onClick={onClose}>
          <X />
        </IconButton>
      </div>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <section className="scroller" tabIndex={0} aria-label={t[view]}>
        {view === "timeline" ? <Timeline key={conversation.id} conversation={conversation} /> : <Catalog />}
      </section>
    </aside>
  );
}
