import { type ReactNode, useEffect } from "react";

export interface PageProps {
  /** The button that opens the sidebar, where that is a drawer. */
  menu: ReactNode;
}

/** The frame of every page but the chat. */
export function Page({
  title,
  menu,
  className,
  children,
}: PageProps & { title: string; className: string; children: ReactNode }) {
  useEffect(() => {
    document.title = `${title} · Sureloop`;
  }, [title]);
  return (
    <>
      <header className="bar">
        {menu}
        <h1>{title}</h1>
      </header>
      <div className="scroller">
        <div className={`${className} column`}>{children}</div>
      </div>
    </>
  );
}
