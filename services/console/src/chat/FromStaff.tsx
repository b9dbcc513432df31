import type { AssistantMessage } from "@ag-ui/client";
import { Headset } from "lucide-react";
import { unmask } from "../format";
import { useWords } from "../words";

/** A person typed it, so it is not taken for Markdown. */
export function FromStaff({ message }: { message: AssistantMessage }) {
  const t = useWords();
  return (
    <article className="from-staff" aria-label={t.memberOfStaff}>
      <small>
        <Headset />
        {t.memberOfStaff}
      </small>
      <p dir="auto">{unmask(message.content ?? "")}</p>
    </article>
  );
}
