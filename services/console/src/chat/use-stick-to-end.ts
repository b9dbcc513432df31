import { useCallback, useEffect, useRef, useState } from "react";

const NEAR_END = 60;

/** Keeps the end of growing content in view, unless the user has scrolled up or opened something. */
export function useStickToEnd() {
  const scroller = useRef<HTMLElement>(null);
  const content = useRef<HTMLDivElement>(null);
  const stuck = useRef(true);
  const [away, setAway] = useState(false);

  const toEnd = useCallback(() => {
    stuck.current = true;
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }, []);

  useEffect(() => {
    const box = scroller.current as HTMLElement;
    const atEnd = () => box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END;
    let top = box.scrollTop;
    box.onscroll = () => {
      stuck.current = atEnd() || (stuck.current && box.scrollTop >= top);
      top = box.scrollTop;
      setAway(!stuck.current);
    };
    box.onclick = ({ target }) => {
      if ((target as Element).closest("summary, .more, .earlier, .edit")) stuck.current = false;
    };
    const observer = new ResizeObserver(() => {
      stuck.current ||= atEnd();
      if (stuck.current) toEnd();
      setAway(!stuck.current);
    });
    for (const element of [box, content.current as HTMLElement]) observer.observe(element);
    return () => observer.disconnect();
  }, [toEnd]);

  return { scroller, content, away, toEnd };
}
