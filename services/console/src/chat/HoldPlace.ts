import { Component, type RefObject } from "react";

interface Props {
  scroller: RefObject<HTMLElement | null>;
  /** The id of the oldest message that is shown. */
  oldest?: string;
}

type Place = { element: Element; top: number } | null;

/**
 * Keeps the view still while older messages are put above it. Browsers do not, at the very top. It is a class,
 * since no hook can measure the page just before it changes.
 */
export class HoldPlace extends Component<Props> {
  override getSnapshotBeforeUpdate({ oldest }: Props): Place {
    if (oldest === this.props.oldest) return null;
    const element = this.props.scroller.current?.querySelector(".messages > :not(.earlier)");
    return element ? { element, top: element.getBoundingClientRect().top } : null;
  }

  override componentDidUpdate(_props: Props, _state: unknown, place: Place) {
    if (!place?.element.isConnected) return;
    this.props.scroller.current?.scrollBy(0, place.element.getBoundingClientRect().top - place.top);
  }

  override render() {
    return null;
  }
}
