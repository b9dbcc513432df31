/** Small pieces that every part of the console uses. */

import { Info, TriangleAlert, X } from "lucide-react";
import {
  Component,
  type ComponentProps,
  type ReactNode,
  useEffect,
  useLayoutEffect,
  useRef,
  useState,
} from "react";
import { useWords } from "../words";

/** A tick, tied in a loop. */
export function Mark({ busy = false }) {
  return (
    <svg className={busy ? "mark spin" : "mark"} viewBox="0 0 24 24" aria-hidden="true">
      <path
        d={
          busy
            ? "M21.5 12A9.5 9.5 0 1 1 15.4 3.13"
            : "M2.8 10.2C7.6 10.8 13 14.2 13 18a3 3 0 0 1-6 0C7 12.6 13.6 6.4 21.2 3.2"
        }
      />
    </svg>
  );
}

export function IconButton({ label, className = "", ...rest }: { label: string } & ComponentProps<"button">) {
  return <button type="button" className={`icon ${className}`} aria-label={label} title={label} {...rest} />;
}

export function Notice({
  tone,
  onClose,
  children,
}: {
  tone: "bad" | "wait";
  onClose?: () => void;
  children: ReactNode;
}) {
  const t = useWords();
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      {tone === "bad" ? <TriangleAlert /> : <Info />}
      <div className="grow">{children}</div>
      {onClose && (
        <IconButton label={t.close} onClick={onClose}>
          <X />
        </IconButton>
      )}
    </div>
  );
}

/** In the place of what has yet to load, or has failed to. */
export function Loading({ error, onRetry }: { error?: string; onRetry: () => void }) {
  const t = useWords();
  if (!error)
    return (
      <p className="blank" role="status">
        {t.loading}
      </p>
    );
  return (
    <Notice tone="bad">
      {error}{" "}
      <button type="button" className="link" onClick={onRetry}>
        {t.tryAgain}
      </button>
    </Notice>
  );
}

export function Segments<Name extends string>({
  names,
  chosen,
  onChoose,
}: {
  names: Record<Name, string>;
  chosen: Name | null;
  onChoose: (name: Name) => void;
}) {
  return (
    <div className="segments">
      {(Object.keys(names) as Name[]).map((name) => (
        <button key={name} type="button" aria-pressed={chosen === name} onClick={() => onChoose(name)}>
          {names[name]}
        </button>
      ))}
    </div>
  );
}

interface DialogProps {
  label: string;
  className: string;
  onClose: () => void;
  children: ReactNode;
}

/** The browser's own modal, which traps the focus, closes on Escape and gives the focus back. */
export function Dialog({ label, className, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  // Selecting text in a field may end on the backdrop, which also counts as a click there.
  const pressed = useRef<EventTarget>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, []);
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: Escape is the keyboard's click on the backdrop
    <dialog
      ref={dialog}
      className={className}
      aria-label={label}
      onClose={({ target }) => target === dialog.current && onClose()}
      onPointerDown={({ target }) => {
        pressed.current = target;
      }}
      onClick={({ target }) => target === dialog.current && pressed.current === target && onClose()}
    >
      {children}
    </dialog>
  );
}

/** Shows `instead` if its children cannot be drawn. */
export class Fallback extends Component<{ instead: ReactNode; children: ReactNode }> {
  override state = { failed: false };
  static getDerivedStateFromError = () => ({ failed: true });

  override render() {
    return this.state.failed ? this.props.instead : this.props.children;
  }
}

export function useNow(everyMs?: number): number {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    if (!everyMs) return;
    const timer = setInterval(() => setNow(Date.now()), everyMs);
    return () => clearInterval(timer);
  }, [everyMs]);
  return now;
}

/** Not for an Escape that is meant for a dialog, a form or the search box. */
export function useEscape(action: () => void): void {
  useEffect(() => {
    const listener = ({ key, isComposing, repeat, target }: KeyboardEvent) => {
      const taken = document.querySelector("dialog[open]") || (target as Element).closest("form, input");
      if (key === "Escape" && !isComposing && !repeat && !taken) action();
    };
    // Before the others, which may remove what had the focus.
    addEventListener("keydown", listener, true);
    return () => removeEventListener("keydown", listener, true);
  }, [action]);
}

export function useMedia(query: string): boolean {
  const [matches, setMatches] = useState(() => matchMedia(query).matches);
  useEffect(() => {
    const media = matchMedia(query);
    const listener = () => setMatches(media.matches);
    media.addEventListener("change", listener);
    return () => media.removeEventListener("change", listener);
  }, [query]);
  return matches;
}
