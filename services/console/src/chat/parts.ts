/** A user message's content, to and from what the composer holds. */

import type { UserMessage } from "@ag-ui/client";
import { fileIdOf, type StoredFile } from "../api";
import type { Draft } from "./thread-state";

/** Each goes as a document. The server tells an image by its content, where a type such as SVG's misleads. */
export const partsOf = (files: StoredFile[]) =>
  files.map(({ id, mimeType, name }) => ({
    type: "document" as const,
    source: { type: "file" as const, value: id, mimeType },
    metadata: { name },
  }));

export function contentOf({ text, files, voice }: Draft): UserMessage["content"] {
  if (!files.length && !voice) return text;
  const content: Exclude<UserMessage["content"], string> = text ? [{ type: "text", text }] : [];
  content.push(...partsOf(files));
  // Inline, so that the outbox keeps the recording until the server has it.
  if (voice?.data)
    content.push({ type: "audio", source: { type: "data", value: voice.data, mimeType: voice.mimeType } });
  return content;
}

export function saidIn({ content, metadata }: UserMessage): Draft {
  if (typeof content === "string") return { text: content, files: [] };
  const said: Draft = { text: "", files: [] };
  const described: StoredFile[] = metadata?.files ?? [];
  for (const part of content) {
    if (part.type === "text") {
      said.text += part.text;
      continue;
    }
    const { type, value, mimeType = "" } = part.source;
    const id = type === "url" ? fileIdOf(value) : value;
    if (part.type === "audio") said.voice = type === "data" ? { mimeType, data: value } : { mimeType, id };
    else {
      const name = (part.metadata as { name?: string } | undefined)?.name;
      said.files.push(described.find((file) => file.id === id) ?? { id, mimeType, name });
    }
  }
  return said;
}

export function joined(first: string, second: string): string {
  // Chinese puts no space between sentences.
  const tight = !first || !second || /[\s\u3000-\u9fff\uff00-\uffef]$/.test(first);
  return first + (tight ? "" : " ") + second;
}

const ASSENT =
  /^(yes|yeah|yep|ok|okay|sure|approved?|confirm|goahead|doit|please|[好是对行嗯的吧啊]|可以|同意|批准|确认)+$/i;

/** Whether it says no more than "yes". As a message it would deny what its user meant to approve. */
export const isAssent = (text: string) => ASSENT.test(text.replace(/[\s\p{P}]/gu, ""));
