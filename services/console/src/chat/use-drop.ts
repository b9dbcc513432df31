import { useEffect, useState } from "react";
import type { Conversation } from "./conversation";
import { attach } from "./drafting";

/** Attaches files that are dropped anywhere on the page. True while some are being dragged over it. */
export function useDrop(conversation: Conversation): boolean {
  const [dragging, setDragging] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    const onFiles = (type: "dragover" | "dragleave" | "drop", act: (event: DragEvent) => void) => {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        act(event);
      };
      addEventListener(type, listener, { signal: listening.signal });
    };
    onFiles("dragover", () => setDragging(true));
    onFiles("dragleave", ({ relatedTarget }) => setDragging(relatedTarget !== null));
    onFiles("drop", ({ dataTransfer }) => {
      setDragging(false);
      attach(conversation, [...(dataTransfer?.files ?? [])]);
    });
    return () => listening.abort();
  }, [conversation]);
  return dragging;
}
